"""Drafting from a file of faults to a table of drafts and a page."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import track

from gridlm._common import InputError, atomic_path
from gridlm.datasets_scripts.case_sets import Cases, Place, read_faults
from gridlm.drafting.draft import Draft
from gridlm.drafting.drafter import Method, StrategyDrafter
from gridlm.modeling.case_store import CASES_FILE
from gridlm.outputs import check_outputs, write_result
from gridlm.report import Language
from gridlm.report.drafts import attributed_lines, draft_phrases, source_lines, write_drafts_page


def drafts_table(drafts: Sequence[Draft], say: dict[str, Any], nested: bool) -> pd.DataFrame:
    """With `nested`, sentences, sources and notes are lists, for programs. Otherwise they are lines, for people."""
    rows = [asdict(draft) for draft in drafts]
    for row, draft in zip(rows, drafts, strict=True):
        if nested:
            for source in row["sources"]:
                del source["fault"], source["strategy"]
        else:
            parts = {
                "sentences": attributed_lines(draft, say),
                "sources": source_lines(draft, say),
                "notes": draft.notes,
            }
            row |= {name: "\n".join(lines) for name, lines in parts.items()}
    return pd.DataFrame(rows, columns=[field.name for field in fields(Draft)])


def draft_file(
    drafter: StrategyDrafter,
    faults: Cases,
    out: Place | None = None,
    *,
    report: Place | None = None,
    method: Method | None = None,
    seed: int = 0,
    lang: Language | None = None,
    encoding: str | None = None,
    progress: bool = False,
) -> list[Draft]:
    """Draft for each row of a table of faults. `out` gets a row for each, and `report` a page with their sources."""
    index = drafter.folder / CASES_FILE if drafter.folder else None
    check_outputs([faults if isinstance(faults, str | Path) else None, index], [out], report)
    say = draft_phrases(lang or drafter.language)
    if not (rows := read_faults(faults, encoding)):
        raise InputError("There is no fault to draft for. Give a table with a fault (故障现象) in each row.")
    console = Console(stderr=True)
    quiet = not (progress and console.is_terminal)
    coming = drafter.draft_rows(rows, method=method, seed=seed, lang=lang)
    drafts = list(track(coming, "Drafting", len(rows), console=console, transient=True, disable=quiet))
    if out is not None:
        write_result(drafts_table(drafts, say, Path(out).suffix.lower() in (".jsonl", ".parquet")), out)
    if report is not None:
        with atomic_path(report) as scratch:
            write_drafts_page(scratch, drafts, say)
    return drafts
