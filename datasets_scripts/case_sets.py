"""The inputs of drafting: tables of cases, tables of new faults, and a corpus."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gridlm._common import InputError
from gridlm.datasets_scripts.archive import Document, Skipped, list_files, read_archive
from gridlm.datasets_scripts.case_columns import Row, make_row
from gridlm.datasets_scripts.case_rows import ROW_ENDINGS, read_rows
from gridlm.datasets_scripts.cases import Case, as_dataset, make_case
from gridlm.datasets_scripts.read_errors import listed
from gridlm.datasets_scripts.report_words import FAULT, STRATEGY

Place = str | os.PathLike[str]
# Files or folders of tables; or rows in memory, such as a DataFrame, a Dataset or a list of dicts.
Cases = Place | Iterable[Place] | Iterable[Mapping[str, Any]]

MAX_CASES = 100_000
MAX_FIELD_CHARACTERS = 50_000


def _files(places: Sequence[Place]) -> list[Path]:
    files = list_files([Path(place) for place in places])
    if not files:
        raise InputError(f"There are no files in {listed([str(place) for place in places])}.")
    return files


def _rows(source: Any, encoding: str | None) -> Iterable[Row]:
    if hasattr(source, "to_dict") and hasattr(source, "columns"):
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    items: list[Any] = [source] if isinstance(source, str | os.PathLike | Mapping) else list(source)
    if not items or not isinstance(items[0], str | os.PathLike):
        for number, item in enumerate(items, 1):
            if not isinstance(item, Mapping):
                raise InputError(f"Row {number} is {type(item).__name__}. Give dicts, as in {{'fault': ...}}.")
            yield make_row(f"row {number}", list(map(str, item)), item.values())
        return
    for path in _files(items):
        if path.suffix.lower() not in ROW_ENDINGS:
            raise InputError(f"{path} is not JSON Lines or a spreadsheet. `gridlm extract` makes a table of reports.")
        yield from read_rows(path, encoding)


def _checked_rows(source: Cases, encoding: str | None) -> list[Row]:
    """Every row. A bad one stops the job, since going on without it would lose it unnoticed."""
    rows = []
    for row in _rows(source, encoding):
        if row.problem:
            raise InputError(f"{row.place}: {row.problem}.")
        if not row.fields.get(FAULT):
            others = f" Columns that were not read: {listed(row.unread)}." if row.unread else ""
            raise InputError(f"{row.place} has no fault (故障现象). Fill it in, or remove the row.{others}")
        for name in (FAULT, STRATEGY):
            if len(row.fields.get(name, "")) > MAX_FIELD_CHARACTERS:
                raise InputError(f"{row.place}: its {name} is over the limit of {MAX_FIELD_CHARACTERS:,} characters.")
        rows.append(row)
        if len(rows) > MAX_CASES:
            raise InputError(f"{row.place} is past the limit of {MAX_CASES:,} rows. Split the table.")
    return rows


def read_cases(source: Cases, encoding: str | None = None) -> list[Case]:
    """Past cases, with unique ids. Some may have no strategy, but not all."""
    rows = _checked_rows(source, encoding)
    if not any(row.fields.get(STRATEGY) for row in rows):
        raise InputError("No case has a strategy (处理措施). Give a table with a fault and a strategy in each row.")
    # A source is shown with each draft, where the folders above the file would only be noise.
    cases = [make_case(row.fields | {"source": row.fields.get("source") or Path(row.place).name}) for row in rows]
    return as_dataset(cases).to_list()


def read_faults(source: Cases, encoding: str | None = None) -> list[Case]:
    """New faults, with their equipment and voltage class where they can be told. An id is kept only if given."""
    return [make_case(row.fields) | {"id": row.fields.get("id", "")} for row in _checked_rows(source, encoding)]


def read_corpus(places: Sequence[Place], encoding: str | None = None) -> tuple[list[str], list[Skipped]]:
    """The text of each document or row, and what could not be read."""
    texts, skipped = [], []
    for item in read_archive(_files(places) if places else [], encoding):
        if isinstance(item, Document):
            texts.append("\n".join(paragraph.text for paragraph in item.paragraphs if not paragraph.aside))
        elif isinstance(item, Row):
            texts.append(item.fields.get("text") or f"{item.fields[FAULT]}\n{item.fields[STRATEGY]}")
        else:
            skipped.append(item)
    if places and not any(texts):
        cause = f"{skipped[0].source}: {skipped[0].reason}" if skipped else "its files are blank"
        raise InputError(f"No text was found in the corpus. {cause}")
    return list(filter(None, texts)), skipped
