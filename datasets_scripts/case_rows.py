"""Rows of faults, strategies or whole reports, from JSON Lines, CSV, workbooks and Parquet."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from pyarrow import ArrowException

from gridlm._common import InputError
from gridlm.datasets_scripts.case_columns import Row, header_score, make_row
from gridlm.datasets_scripts.cells import clean
from gridlm.datasets_scripts.decoding import decode_text
from gridlm.datasets_scripts.grids import TOP_ROWS, first_bytes, read_grids
from gridlm.datasets_scripts.read_errors import listed
from gridlm.datasets_scripts.tables import from_parquet, is_parquet
from gridlm.datasets_scripts.workbook_text import shown_text_bytes
from gridlm.datasets_scripts.workbooks import MAX_WORKBOOK_BYTES

MAX_TEXT_BYTES = 2**27
MAX_ROWS = 500_000
MAX_COLUMNS = 1_000
JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
ROW_ENDINGS = (*JSON_ENDINGS, ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".et", ".ods", ".parquet")

_SEPARATORS = ",\t;|，"


def _refuse_size(place: Path | str, rows: int = 0, columns: int = 0, text: int = 0) -> None:
    for count, limit, said in (
        (rows, MAX_ROWS, f"{MAX_ROWS:,} rows"),
        (columns, MAX_COLUMNS, f"{MAX_COLUMNS:,} columns"),
        (text, MAX_TEXT_BYTES, f"{MAX_TEXT_BYTES >> 20} MiB for text"),
    ):
        if count > limit:
            raise InputError(f"{place} is over the limit of {said}. Split it.")


def read_text(path: Path, encoding: str | None = None) -> str:
    _refuse_size(path, text=path.stat().st_size)
    return decode_text(path, encoding)[0].decode().removeprefix("\ufeff")


def _json_row(place: str, value: object) -> Row:
    if isinstance(value, dict):
        return make_row(place, list(value), value.values())
    return Row(place, {}, problem='not an object such as {"fault": ..., "strategy": ...}')


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    if re.match(r"\s*(\[|\{\s*\n)", text):
        try:
            whole = json.loads(text, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is damaged or cut short ({error}). Export it again.") from None
        values = whole if isinstance(whole, list) else [whole]
        _refuse_size(path, rows=len(values))
        yield from (_json_row(f"{path}, item {number}", value) for number, value in enumerate(values, 1))
        return
    lines = list(islice(io.StringIO(text, newline=None), MAX_ROWS + 1))
    _refuse_size(path, rows=len(lines))
    if not any(line.lstrip("\ufeff \t").startswith("{") for line in lines):
        raise InputError(f"{path} is not JSON Lines: no line starts with {{. If it is a table, end its name in .csv.")
    for number, line in enumerate(lines, 1):
        try:
            if line := line.strip("\ufeff\x00\x1a \t\n"):
                yield _json_row(f"{path}, line {number}", json.loads(line, strict=False))
        except (ValueError, RecursionError):
            yield Row(f"{path}, line {number}", {}, problem="not valid JSON")


def _filled(cells: Sequence[str]) -> list[str]:
    return list(filter(None, map(clean, filter(None, cells))))


def _table_rows(place: str, rows: Sequence[Sequence[str]], is_text: bool = False) -> Iterator[Row]:
    scores = [header_score(cells) for cells in rows[:TOP_ROWS]]
    if not any(scores):
        first = next(filter(None, map(_filled, rows)), [])
        problem = f"no column is named as fault (故障现象), strategy (处理措施) or text (正文); found {listed(first)}"
        yield Row(place, {}, problem=problem if first else "empty")
        return
    top = scores.index(max(scores))
    header = rows[top]
    width = max(index for index, name in enumerate(header, 1) if clean(name))
    # A header comes again where its cells are merged downwards, and where tables were joined.
    body = [
        (number, cells)
        for number, cells in enumerate(rows[top + 1 :], top + 2)
        if _filled(cells[:width]) != _filled(header) and _filled(cells)
    ]
    if not body:
        yield Row(place, {}, problem="has a header and no rows")
    for number, cells in body:
        if is_text and _filled(cells[width:]):
            yield Row(f"{place}, row {number}", {}, problem="more cells than the header has names; quote the text")
        else:
            yield make_row(f"{place}, row {number}", header, cells)


def _unguarded(cell: str) -> str:
    """Without the marks that keep a spreadsheet from taking a cell for a formula or a number."""
    return clean(cell) if cell.startswith(("'", '="')) else cell


def _split(path: Path, text: str) -> list[list[str]]:
    """Prose is full of commas and semicolons, so the header alone shows which separates the cells."""
    top = [line[:10_000] for line in islice(io.StringIO(text, newline=None), TOP_ROWS)]

    def score(separator: str) -> int:
        return max((header_score(next(csv.reader([line], delimiter=separator), [])) for line in top), default=0)

    csv.field_size_limit(MAX_TEXT_BYTES)
    separator = max(_SEPARATORS, key=score)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[list[str]] = []
    try:
        for cells in reader:
            _refuse_size(path, len(rows), len(cells))
            rows.append(list(map(_unguarded, cells)))
    except csv.Error:
        raise InputError(
            f"{path}, row {len(rows) + 1}: a quote is not closed, or the file is cut short. Close it, or export again."
        ) from None
    return rows


def _holds_notes(rows: Sequence[Sequence[str]]) -> bool:
    return not any(map(header_score, rows[:TOP_ROWS])) and all(len(_filled(cells)) < 2 for cells in rows)


def _sheet_rows(path: Path) -> Iterator[Row]:
    _refuse_size(path, text=shown_text_bytes(path, MAX_WORKBOOK_BYTES))
    grids = [grid for grid in read_grids(path) if grid.cells.num_rows]
    if not grids:
        raise InputError(f"{path} is empty.")
    for grid in grids:
        _refuse_size(grid.place, grid.cells.num_rows - 1, grid.cells.num_columns)
    sheets = {
        grid.place: list(zip(*(column.to_pylist() for column in grid.cells.columns), strict=True)) for grid in grids
    }
    tables = {place: rows for place, rows in sheets.items() if not _holds_notes(rows)}
    for place, rows in (tables or sheets).items():
        yield from _table_rows(place, rows)


def _parquet_rows(path: Path) -> list[Row]:
    table, rows, size = from_parquet(path), [], 0
    _refuse_size(path, columns=len(table.names))
    for start, columns in table.scan():
        _refuse_size(path, rows=start + len(columns[0]))
        # Row by row, since a small file may repeat one long text without end.
        for number, cells in enumerate(zip(*columns.values(), strict=True), start + 1):
            rows.append(make_row(f"{path}, row {number}", table.names, (cell.as_py() for cell in cells)))
            size += sum(map(len, rows[-1].fields.values()))
            _refuse_size(path, text=size)
    return rows


def read_rows(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """Every row that is not blank. One that cannot be read has a `problem`, and the rest go on."""
    if is_parquet(path) or first_bytes(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        try:
            yield from _parquet_rows(path) if is_parquet(path) else _sheet_rows(path)
        except (ArrowException, UnicodeError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError):
            raise InputError(f"{path} is damaged or cut short. Export or copy it again.") from None
    elif not (text := read_text(path, encoding)).strip():
        raise InputError(f"{path} is empty.")
    elif path.suffix.lower() in JSON_ENDINGS:
        yield from _json_rows(path, text)
    else:
        yield from _table_rows(str(path), _split(path, text), is_text=True)
