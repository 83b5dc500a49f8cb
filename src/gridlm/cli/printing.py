"""Terminal output. Users' text is printed as it is, never read as Rich markup."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN = 12

_out = Console(markup=False, emoji=False, highlight=False)
_err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str) -> None:
    _out.print(text, soft_wrap=True)


def warn(text: str) -> None:
    _err.print(text, style="yellow", soft_wrap=True)


def show_remarks(remarks: Sequence[str]) -> None:
    for remark in remarks[:ROWS_SHOWN]:
        warn(remark)
    if len(remarks) > ROWS_SHOWN:
        warn(f"... and {len(remarks) - ROWS_SHOWN:,} more.")


def show_table(rows: "pd.DataFrame", most: int = ROWS_SHOWN) -> None:
    columns = [Column(str(name), justify="right" if rows[name].dtype.kind in "if" else "left") for name in rows]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for cells in rows.head(most).astype("str").fillna("").itertuples(index=False):
        table.add_row(*cells)
    _out.print(table)
    if len(rows) > most:
        say(f" ... and {len(rows) - most:,} more")


def show_confusion(confusion: "pd.DataFrame", corner: str) -> None:
    show_table(confusion.reset_index(names=corner), most=len(confusion))


def show_written(*paths: Path | None) -> None:
    if written := [str(path) for path in paths if path is not None]:
        say(f"Wrote {', '.join(written)}.")
