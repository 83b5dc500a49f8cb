"""Result tables as CSV, TSV, xlsx, Parquet or JSON Lines, written piece by piece.

Text stays text in a spreadsheet. Lists and dicts stay what they are, or become JSON where a cell holds only text.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from gridlm._common import InputError, atomic_path

AddRows = Callable[[pd.DataFrame], None]

SHEET_ROWS = 1_048_576  # Excel's limit, the header included
CELL_CHARACTERS = 32_767  # Excel's limit
FORMULA_START = r"^([=+\-@\t\r])"


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value).removesuffix(" 00:00:00")


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _flattened(rows: pd.DataFrame) -> pd.DataFrame:
    def flat(cell: object) -> object:
        return _as_json(cell) if isinstance(cell, list | tuple | dict | np.ndarray) else cell

    return rows.assign(**{name: column.map(flat) for name, column in rows.items() if column.dtype == object})


def _cells(rows: pd.DataFrame) -> Iterator[tuple]:
    return rows.astype(object).where(rows.notna(), None).itertuples(index=False, name=None)


@contextmanager
def _json_table(path: Path) -> Iterator[AddRows]:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        yield lambda rows: file.writelines(
            _as_json(dict(zip(rows.columns, cells, strict=True))) + "\n" for cells in _cells(rows)
        )


@contextmanager
def _text_table(path: Path, separator: str) -> Iterator[AddRows]:
    # Excel takes a file for UTF-8 only if it starts with a byte order mark.
    with path.open("w", encoding="utf-8-sig", newline="") as file:

        def add(rows: pd.DataFrame) -> None:
            texts = _flattened(rows.select_dtypes(["str", "object"])).astype("str")
            quoted = {name: texts[name].str.replace(FORMULA_START, r"'\1", regex=True) for name in texts}
            rows.assign(**quoted).to_csv(
                file, sep=separator, header=not file.tell(), index=False, lineterminator="\r\n"
            )

        yield add


@contextmanager
def _parquet_table(path: Path) -> Iterator[AddRows]:
    with ExitStack() as stack:
        writer = None

        def add(rows: pd.DataFrame) -> None:
            nonlocal writer
            table = pa.Table.from_pandas(rows, preserve_index=False)
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema))
            writer.write_table(table.cast(writer.schema))

        yield add


def _write_text(sheet: Any, row: int, column: int, text: str, *_: Any) -> int:
    if len(text) > CELL_CHARACTERS:  # xlsxwriter would cut it short
        raise InputError(
            f"Row {row + 1} has a text of {len(text):,} characters ({text[:20]!r}...), and a workbook's cell holds "
            f"{CELL_CHARACTERS:,}. Write .jsonl or .csv instead."
        )
    if text.startswith("<r>"):  # xlsxwriter would copy it into the sheet as rich-text markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text) if text else 0


@contextmanager
def _workbook_table(path: Path) -> Iterator[AddRows]:
    book = xlsxwriter.Workbook(
        path, {"constant_memory": True, "tmpdir": path.parent, "default_date_format": "yyyy-mm-dd"}
    )
    line = SHEET_ROWS

    def start_sheet(columns: pd.Index) -> None:
        nonlocal line
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text)
        sheet.set_column(0, len(columns) - 1, 16)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, columns)
        line = 1

    def add(rows: pd.DataFrame) -> None:
        nonlocal line
        if not book.worksheets():
            start_sheet(rows.columns)
        for cells in _cells(_flattened(rows)):
            if line == SHEET_ROWS:
                start_sheet(rows.columns)
            book.worksheets()[-1].write_row(line, 0, cells)
            line += 1

    yield add
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError that says why, such as a full disk


FORMATS: dict[str, Callable[[Path], AbstractContextManager[AddRows]]] = {
    ".csv": partial(_text_table, separator=","),
    ".tsv": partial(_text_table, separator="\t"),
    ".xlsx": _workbook_table,
    ".parquet": _parquet_table,
    ".jsonl": _json_table,
}


def check_table_name(path: Path) -> None:
    """Refuse a name that does not say which format to write."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path}: the name does not say which format to write. End it in {', '.join(FORMATS)}.")


def open_table(path: Path) -> AbstractContextManager[AddRows]:
    """A context that gives a function to add rows to the table at `path`, in the format that its ending names."""
    check_table_name(path)
    return FORMATS[path.suffix.lower()](path)


def write_table(rows: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a whole table. The file appears complete or not at all."""
    check_table_name(Path(path))
    with atomic_path(path) as scratch, open_table(scratch) as add:
        add(rows)
