"""What the names of columns, and of kinds of rows, say in the languages that exports come in."""

import re
import unicodedata
from functools import lru_cache

# Latin words match whole words of a folded name, with * for any letters. Chinese words match anywhere.
_WORDS = {
    "date": "date* *datum fecha data giorno jour day tag dt ymd rq 日期 年月日",
    "clock": "time* *zeit *zeitpunkt zeitstempel horodat* heure* hora ora tijd* hour* hr hh he stunde ts sj "
    "period* interval* slot sp epoch unix* utc start* end* begin* from to von bis ab debut fin "
    "时间 时刻 时段 时点 点号",
    "end": "end ending ende endtime enddate endzeit* to until bis fin he 结束 截止 终止",
    "start": "start* begin* from von ab debut inicio 开始 起始",
    "bookkeeping": "creat* updat* insert* upload* modif* export* loaded publi* download* "
    "revis* 入库 上传 更新 创建 导出",
    "utc": "utc gmt",
    "meter": "meter meterid meterno meternumber serial zahler zahlernummer zahlernr zahlpunkt* zaehler zaehlernummer "
    "zaehlpunkt* messlokation* marktlokation* malo melo messstelle compteur pdl prm mpan mpxn mprn nmi icp esiid esi "
    "cups pod ean contador lclid device 电表 表号 表计 电能表 资产 计量点 测量点 表地址",
    "account": "account customer client consumer cons kunde* site premise* building household home house feeder "
    "transformer substation station sensor location 户号 用户 客户 台区 线路 变压器 配变 设备 户名",
    "name": "id name user nom 名称 编号",
    "detail": "type typ status state constant multiplier factor address model size class read reading* "
    "类型 状态 地址码 类别 型号 倍率",
    "load": "kwh wh mwh kw mw load usage consumption consum* consommation* conso energy energie power demand import* "
    "delivered general value* val *wert* valeur* valor *verbrauch* *bezug* *leistung wirkenergie wirkarbeit lastgang "
    "puissance soutir* active ai 电量 负荷 功率 有功 用电 用量 正向 数值 电能量",
    "secondary": "export* received generat* solar pv feed *einspeis* *erzeug* inject* production vertida *varh *var "
    "kva kvah reactiv* blind* apparent voltage volt* spannung tension current amp amps factor pf cos frequency hz ae "
    "gas water 反向 上网 发电 无功 视在 电压 电流 因数 频率",
    "register": "register* cumul* accum* *stand index odometer 示值 示数 表码 底度 表底 读数 累计",
    "cost": "cost* price* rate tariff* *kosten kostnad* *preis* cout* prix montant precio importe cent cents pence "
    "eur euro usd gbp aud cny rmb chf currency 电费 金额 电价 费用 单价",
    "charge": "charge* bill* amount betrag",
    "multiplier": "multiplier multiplicateur *wandlerfaktor wandlerkonstante 倍率",
    "unit": "unit units uom einheit unite unidad 单位",
    "quality": "quality qualit* status flag* estimated validity 质量 状态 标志 标记",
    "aside": "unnamed row no nr number seq count duration length pas offset zone timezone tz dst week* year month "
    "temp temperatur* humidity wind co carbon latitude longitude confidence label note* comment* version "
    "序号 温度 气温 湿度 星期 备注 点数 容量",
    "absent": "missing null invalid fehlt fehlend* ungultig manquant* 缺失 缺数 无效",
    "label": "label* 标签 标注",
    "class": "class category type klasse kategorie classe categorie etiquette libelle 类别 分类 类型",
}
# Codes that are told apart by their signs or digits: OBIS, A+ and A-, and NEM12's stream suffixes.
_CODES = [
    (r"\b1\.(8|29|5|7)\.\d\b|\b[ap] ?\+|\+[ap]\b|(^|#)e1$", " import "),
    (r"\b2\.(8|29|5|7)\.\d\b|\b[ap]-(?!\w)|(?<!\w)-[ap]\b|(^|#)b[12]$", " export "),
    (r"\b[3-8]\.(8|29|5|7)\.\d\b|(^|#)[qk][12]$", " reactive "),
    (r"[$£€¥]|\(元\)", " currency "),
]
_CALENDAR_PARTS = {
    "year": "year|jahr|annee|ano|年|年份",
    "month": "month|monat|mois|mes|月|月份",
    "day": "day|tag|jour|dia|日",
    "hour": "hour|stunde|heure|hora|时|小时",
    "minute": "minutes?|min|分|分钟",
}
_LONGEST_NAME = 200  # a cell may be any length, and only its start can be a name
UNITS = ("", "wh", "kwh", "mwh", "w", "kw", "mw")


def _pattern(words: str) -> re.Pattern[str]:
    parts = (rf"\b{word.replace('*', '[a-z]*')}\b" if word.isascii() else word for word in words.split())
    return re.compile("|".join(parts))


_PATTERNS = {meaning: _pattern(words) for meaning, words in _WORDS.items()}


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name as lower-case words without accents or punctuation: 'meterID_2' gives 'meter id 2'."""
    name = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name[:_LONGEST_NAME])).casefold()
    name = "".join(character for character in name if not unicodedata.combining(character))
    return " ".join(re.findall(r"[a-z]+|\d+|[^\W\da-z_]+", name))


@lru_cache(maxsize=4096)
def meanings(name: str) -> frozenset[str]:
    """The keys of `_WORDS` that a name uses."""
    plain = unicodedata.normalize("NFKC", name[:_LONGEST_NAME]).casefold()
    words = fold(name) + "".join(word for code, word in _CODES if re.search(code, plain))
    return frozenset(meaning for meaning, pattern in _PATTERNS.items() if pattern.search(words))


def says(name: str, *wanted: str) -> bool:
    return not meanings(name).isdisjoint(wanted)


def calendar_part(name: str) -> str | None:
    return next((part for part, words in _CALENDAR_PARTS.items() if re.fullmatch(words, fold(name))), None)


def unit_of(name: str) -> int:
    """The index in `UNITS` of the unit that a name mentions, or 0."""
    return next((UNITS.index(word) for word in fold(name).split() if word in UNITS), 0)


def meter_rank(name: str) -> int | None:
    """0 for a meter's number, 1 for an account or a site, 2 for a bare 'id' or 'name', None for anything else."""
    if says(name, "detail", "register", "cost", "unit", "quality", "date") or unit_of(name):
        return None
    if says(name, "load", "secondary") and not says(name, "name") and "号" not in name:
        return None
    return next((rank for rank, meaning in enumerate(("meter", "account", "name")) if says(name, meaning)), None)


def reading_rank(name: str) -> int | None:
    """How well a name fits the load that a user means, from 0 (best) to 3. None if it is never a reading."""
    if says(name, "cost", "multiplier") or (says(name, "charge") and not says(name, "load")):
        return None
    if says(name, "quality") and not unit_of(name):
        return None
    if says(name, "secondary"):
        return 3
    if says(name, "register"):
        return 1
    if says(name, "load"):
        return 0
    return None if says(name, "aside", "date", "clock") or calendar_part(name) else 2


def find_name(wanted: str, names: list[str]) -> list[int]:
    """The names that a user means: those equal to `wanted`, or else those that have its words in them."""
    words = fold(wanted)
    inside = re.compile(
        r"(?<![a-z\d])" * words[:1].isascii() + re.escape(words) + r"(?![a-z\d])" * words[-1:].isascii()
    )
    for matches in (
        lambda name: name.casefold() == wanted.strip().casefold(),
        lambda name: words and fold(name) == words,
        lambda name: words and inside.search(fold(name)),
    ):
        if found := [index for index, name in enumerate(names) if matches(name)]:
            return found
    return []
