"""Rows of faults, strategies or whole reports, from JSON Lines, CSV, workbooks and Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import as_text, clean
from gridlm.datasets_scripts.grids import TOP_ROWS, decode_text, first_bytes, read_grids
from gridlm.datasets_scripts.read_errors import listed
from gridlm.datasets_scripts.report_words import CAUSE, FAULT, FINDINGS, MIXED, ROLES, STRATEGY, standard_role
from gridlm.datasets_scripts.tables import from_parquet, is_parquet
from gridlm.datasets_scripts.vocabulary import fold

MAX_TEXT_BYTES = 2**27
JSON_ENDINGS = (".jsonl", ".ndjson", ".json")
ROW_ENDINGS = (*JSON_ENDINGS, ".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".et", ".ods", ".parquet")

_COLUMNS = {
    "id": "id|caseid|(案例|缺陷|故障|工单)?编号",
    "title": "title|标题|题目|(案例|故障|缺陷)名称",
    "equipment": "equipment(type)?|设备(类[型别]|种类)?",
    "equipment_name": "equipmentname|(故障)?设备名称|故障设备",
    "voltage_kv": "voltage(class|level)?(kv)?|电压(等级)?(kv)?",
    "date": "(fault)?date|(故障|发生|发现)?(日期|时间)",
    "text": "text|content|正文|全文|内容",
    "report": "report",
    "source": "source|来源",
    "labelled_by": "labelledby",
}
_SEPARATORS = ",\t;|，"


class Row(NamedTuple):
    place: str  # for messages
    fields: dict[str, str]  # by the names of a case's fields
    unread: tuple[str, ...] = ()  # the names of its other columns
    problem: str = ""  # why it has no fields


def read_text(path: Path, encoding: str | None = None) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MiB for text. Split it.")
    return decode_text(path, encoding)[0].decode().removeprefix("\ufeff")


@lru_cache(maxsize=1 << 12)
def _field(column: str) -> str | None:
    name = fold(column[:100]).replace(" ", "")
    if named := next((field for field, names in _COLUMNS.items() if re.fullmatch(names, name)), None):
        return named
    if name.endswith(("信息", "概况")) or name in ("天气", "环境"):
        return None
    role = standard_role(re.sub(r"[_*-]|[(（](必填|选填)[)）]", " ", column[:100]))
    return STRATEGY if role == MIXED else role


def _cell(value: object) -> str:
    lines = value if isinstance(value, list) else as_text(value).replace("_x000D_", "").splitlines()
    return "\n".join(filter(None, (clean(as_text(line)).replace("\xa0", " ") for line in lines)))


def _row(place: str, cells: Iterable[tuple[str, object]]) -> Row:
    fields: dict[str, str] = {}
    unread = []
    for column, value in cells:
        field, text = _field(column), _cell(value)
        if field is None or (field in fields and field not in ROLES):
            unread += [column] * bool(text)
        else:  # 处理情况 and 预防措施 are both strategy
            fields[field] = "\n".join(filter(None, [fields.get(field), text]))
    return Row(place, fields, tuple(unread))


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    def record(place: str, value: object) -> Row:
        if isinstance(value, dict):
            return _row(place, value.items())
        return Row(place, {}, problem='not an object such as {"fault": ..., "strategy": ...}')

    try:
        whole = json.loads(text) if re.match(r"\s*(\[|\{\s*\n)", text) else None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Export it again.") from None
    if whole is not None:
        values = whole if isinstance(whole, list) else [whole]
        yield from (record(f"{path}, item {number}", value) for number, value in enumerate(values, 1))
        return
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            if line := line.strip("\ufeff\x00\x1a \t"):
                yield record(f"{path}, line {number}", json.loads(line, strict=False))
        except (ValueError, RecursionError):
            yield Row(f"{path}, line {number}", {}, problem="not valid JSON")


def _header_score(cells: Sequence[str]) -> int:
    fields = {_field(clean(cell)) for cell in cells} - {None}
    return len(fields) if fields & {FAULT, FINDINGS, CAUSE, STRATEGY, "text"} else 0


def _table_rows(place: str, rows: Sequence[Sequence[str]], is_text: bool = False) -> Iterator[Row]:
    scores = [_header_score(cells) for cells in rows[:TOP_ROWS]]
    if not any(scores):
        first = next(([cell for cell in cells if cell] for cells in rows if any(cells)), [])
        problem = f"no column is named as fault (故障现象), strategy (处理措施) or text (正文); found {listed(first)}"
        yield Row(place, {}, problem=problem if first else "empty")
        return
    top = scores.index(max(scores))
    header = [clean(cell) for cell in rows[top]]
    width = max(index for index, name in enumerate(header, 1) if name)
    while top and rows[top + 1 :] and rows[top + 1] == rows[top]:  # a header of merged cells
        top += 1
    if not any(map(any, rows[top + 1 :])):
        yield Row(place, {}, problem="has a header and no rows")
    for number, cells in enumerate(rows[top + 1 :], top + 2):
        if is_text and any(cell.strip() for cell in cells[width:]):
            yield Row(f"{place}, row {number}", {}, problem="more cells than the header has names; quote the text")
        elif any(map(clean, cells)) and cells != rows[top]:
            padded = [*cells, *[""] * len(header)]
            yield _row(f"{place}, row {number}", zip(header, padded, strict=False))


def _split(path: Path, text: str) -> list[list[str]]:
    """Prose is full of commas and semicolons, so the header alone shows which separates the cells."""
    top = [line[:10_000] for line in islice(io.StringIO(text, newline=None), TOP_ROWS)]

    def score(separator: str) -> int:
        return max((_header_score(next(csv.reader([line], delimiter=separator), [])) for line in top), default=0)

    csv.field_size_limit(MAX_TEXT_BYTES)
    separator = max(_SEPARATORS, key=score)
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return list(rows)
    except csv.Error:
        raise InputError(f"{path}, line {rows.line_num}: a quote here or above is not closed. Close it.") from None


def read_rows(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """Every row that is not blank. One that cannot be read has a `problem`, and the rest go on."""
    if is_parquet(path):
        table = from_parquet(path)
        columns = (column.to_pylist() for column in table.whole())
        for number, cells in enumerate(zip(*columns, strict=True), 1):
            yield _row(f"{path}, row {number}", zip(table.names, cells, strict=True))
    elif first_bytes(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        for grid in read_grids(path):
            if grid.cells.num_rows:
                yield from _table_rows(grid.place, grid.rows(None))
    elif not (text := read_text(path, encoding)).strip():
        raise InputError(f"{path} is empty.")
    elif path.suffix.lower() in JSON_ENDINGS:
        yield from _json_rows(path, text)
    else:
        yield from _table_rows(str(path), _split(path, text), is_text=True)
