"""The paper's phrase and numeric attributes of a case: equipment, voltage class and date."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, timedelta

from gridlm.datasets_scripts.stamps import NONE, parse_stamp

LINE, OTHER = "transmission line", "other"
VOLTAGE_CLASSES = (
    0.38, 0.4, 3, 6, 10, 11, 20, 22, 33, 35, 66, 110, 132, 220, 230, 275, 330, 400, 500, 660, 750, 800, 1000, 1100,
)  # fmt: skip

_EQUIPMENT = {
    "instrument transformer": r"(?:电[流压])?互感器|(?<![A-Z])(?:TA|TV|CT|PT|CVT)(?![A-Z])"
    r"|(?i:(?:current|voltage) transformer)",
    "transformer": r"主变(?:压器)?|变压器|[配站所]用?变(?!电)|换流变|电抗器|(?:分接|调压|有载)开关|瓦斯"
    r"|(?i:transformer|tap.?changer)",
    "switch cabinet": r"开关柜|环网柜|配电[箱柜]|开闭[器所]"
    r"|(?i:switch(?:gear)? (?:cabinet|cubicle|panel)|ring main unit)",
    "switchgear": r"断路器|(?:隔离|负荷|接地|分界)开关|刀闸|组合电器|GIS|[操弹液气][动作簧压]机构"
    r"|(?i:breaker|switchgear|disconnector)",
    "lightning arrester": r"避雷器|(?i:arrest[eo]r)",
    "cable": r"(?<!二次)(?<!控制)电缆|(?i:cable)",
    OTHER: r"电容器|熔断器|蓄电池|消弧线圈|电动机|发电机|(?i:capacitor|battery)",
    LINE: r"输电线路|线路|杆塔|铁塔|倒[杆塔]|导地?线|地线|绝缘子|(?i:(?:overhead|transmission) line|tower|insulator)",
}
KINDS = list(_EQUIPMENT)
_MENTION = re.compile("|".join(f"({names})" for names in _EQUIPMENT.values()))
_VOLTAGE = re.compile(
    r"(?<![\d.])((?:\d{1,4}(?:\.\d\d?)?/){0,2}\d{1,4}(?:\.\d\d?)?) ?(?:kv(?!a)|千伏(?!安))"
    r"(?:([^\d,。]{0,4}?(?:站|变电所|substation))|( ?(?:#?\d\d?[号#]?)?主变))?",
    re.IGNORECASE,
)
# A power transformer's type is its rated kVA over its highest voltage: SFSZ7-40000/110.
_TRANSFORMER_TYPE = re.compile(r"(?<![A-Z])O?[SD][A-Z]{0,6}\d{0,2}(?:-[A-Z]{1,3})?-\d{3,7}/(\d{2,4})(?![\d.])")
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d) ?(?:年(?: ?(\d\d?) ?月(?: ?(\d\d?) ?[日号])?)?|([-/.])(\d\d?)\4(\d\d?)(?!\d))"
)
_ENGLISH_DATE = re.compile(r"\b(?:\d\d? [A-Z][a-z]{2,8}|[A-Z][a-z]{2,8} \d\d?,) \d{4}\b")
_LIFE_EVENT = re.compile(r"出厂|投运|投产|投入运行|生产|制造|建成|始建|commission|manufactur")


def find_equipment(title: str, fault: str = "") -> tuple[str, str]:
    """One of the paper's eight kinds, and the word that shows it."""
    # A Chinese title names the failed part last (主变10kV侧TA开路), and an account names it first.
    for text, place in ((title, -1), (fault, 0)):
        found = _MENTION.finditer(unicodedata.normalize("NFKC", text))
        mentions = [(KINDS[(each.lastindex or 1) - 1], each[0]) for each in found]
        if mentions:
            # A line often only says where the equipment stands, as in 线路TA.
            return ([mention for mention in mentions if mention[0] != LINE] or mentions)[place]
    return OTHER, ""


def find_voltage(*texts: str, main_transformer: bool = False) -> float | None:
    """The first voltage class named, in kV. The station's counts only if the equipment has none.

    A `main_transformer` has the class before it, or else the highest in its type or the text. The rest are its sides'.
    """
    text = unicodedata.normalize("NFKC", "。".join(texts))
    types = [(number, "", "") for number in _TRANSFORMER_TYPE.findall(text)] if main_transformer else []
    named = []
    for numbers, station, transformer in [*_VOLTAGE.findall(text), *types]:
        voltage = max(map(float, numbers.split("/")))  # 110/35/10kV, or a cable's 26/35kV
        if voltage in VOLTAGE_CLASSES:
            rank = (0 if transformer else 1 / voltage) if main_transformer else bool(station)
            named.append((rank, voltage))
    return min(named, key=lambda each: each[0])[1] if named else None


def stated_voltage(cell: str) -> float | None:
    """A cell that holds a voltage, in kV, whether or not it is a usual class."""
    text = "".join(unicodedata.normalize("NFKC", cell).lower().split())
    found = re.fullmatch(r"\D*(\d{1,7}(?:[.,]\d+)?(?:e[-+]?\d\d?)?)\(?(kv|千伏|v|伏)?[^\da-z万安号]*", text)
    if not found:
        return find_voltage(cell, f"{text}kV")
    number = float(found[1].replace(",", "."))
    if re.fullmatch(r"1[.,][01]00|[1-9]\d*,\d{3}", found[1]):  # 1.000 kV is a thousand, and 10.000 kV ten
        number = round(1000 * number)
    in_volts = found[2] in ("v", "伏") or (not found[2] and number > VOLTAGE_CLASSES[-1])
    return number / 1000 if in_volts else number


def find_date(text: str) -> str:
    """The first date that is not one of manufacture or commissioning: 2013-04-07, 2013-04, 2013 or nothing."""
    text = unicodedata.normalize("NFKC", text)
    for clause in re.split(r"[,。;\n]", text):
        for found in () if _LIFE_EVENT.search(clause) else _DATE.finditer(clause):
            parts = [int(part) for part in (found[1], found[2] or found[5], found[3] or found[6]) if part]
            with suppress(ValueError):
                return date(*[*parts, 1, 1][:3]).isoformat()[: 1 + 3 * len(parts)]
    return next(filter(None, map(stated_date, _ENGLISH_DATE.findall(text))), "")


def stated_date(cell: str) -> str:
    """A cell that holds one date, as 2013-04-07, 2013-04 or 2013. Nothing if it may be read in two ways."""
    if re.fullmatch(r"[2-5]\d{4}(\.\d+)?", cell):  # a spreadsheet's count of days
        return (date(1899, 12, 30) + timedelta(int(cell[:5]))).isoformat()
    if re.fullmatch(r"\d{4}(-\d\d)?", cell):
        return cell
    with suppress(ValueError):  # what Excel makes of 2021-03 in a CSV file
        return datetime.strptime(cell, "%b-%y").strftime("%Y-%m")
    stamp = parse_stamp(cell)
    days = {stamp.dmy, stamp.mdy, stamp.ymd} - {NONE}
    return (date(1970, 1, 1) + timedelta(days.pop())).isoformat() if len(days) == 1 else ""
