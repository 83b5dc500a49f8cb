"""Which of a case's fields a table's columns hold, and a row's cells as those fields."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gridlm.datasets_scripts.cells import as_text
from gridlm.datasets_scripts.paragraphs import visible
from gridlm.datasets_scripts.report_words import MIXED, ROLES, STRATEGY, standard_role
from gridlm.datasets_scripts.vocabulary import fold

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


class Row(NamedTuple):
    place: str  # for messages
    fields: dict[str, str]  # by the names of a case's fields
    unread: tuple[str, ...] = ()  # the names of its other columns
    problem: str = ""  # why it has no fields


def _field(column: str) -> str | None:
    name = fold(column).replace(" ", "")
    if named := next((field for field, names in _COLUMNS.items() if re.fullmatch(names, name)), None):
        return named
    if name.endswith(("信息", "概况")) or name in ("天气", "环境"):
        return None
    role = standard_role(re.sub(r"[_*-]|[(（](必填|选填)[)）]", " ", column))
    return STRATEGY if role == MIXED else role


@lru_cache(maxsize=256)
def _fields(columns: tuple[str, ...]) -> list[str | None]:
    """The field that each column holds, if any."""
    names = [visible(column[:100]).strip().lower() for column in columns]
    # Beside a column named strategy, one named 建议 holds somebody's comments.
    exact = {*ROLES, *_COLUMNS}.intersection(names)
    found = zip(names, map(_field, names), strict=True)
    return [name if name in exact else None if field in exact else field for name, field in found]


def header_score(cells: Sequence[str]) -> int:
    """How many fields a row names. 0 unless one of them holds a case's own words."""
    fields = set(_fields(tuple(cells))) - {None}
    return len(fields) if fields & {*ROLES, "text"} else 0


def _lines(value: object) -> list:
    return value if isinstance(value, list) else [value]


def _text(value: object) -> str:
    text = "\n".join(map(as_text, _lines(value))).replace("_x000D_", "")  # Excel's carriage return
    return "\n".join(filter(None, map(str.strip, visible(text).splitlines())))


def make_row(place: str, columns: Sequence[str], cells: Iterable[object]) -> Row:
    """A row's fields. Cells that a short row lacks are empty."""
    fields: dict[str, str] = {}
    unread, values = [], iter(cells)
    for column, field in zip(columns, _fields(tuple(columns)), strict=True):
        value = next(values, None)
        if field is None or (fields.get(field) and field not in ROLES):
            unread += [visible(column).strip()] * bool(as_text(value).strip())
        elif field in (*ROLES, "text") and any(isinstance(line, dict | list | bool) for line in _lines(value)):
            return Row(place, {}, problem=f"its {field} is not text")
        else:  # 处理情况 and 预防措施 are both strategy
            fields[field] = "\n".join(filter(None, [fields.get(field), _text(value)]))
    return Row(place, fields, tuple(unread))
