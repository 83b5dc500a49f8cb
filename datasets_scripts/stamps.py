"""Dates and times of day, as people and programs write them."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import clean
from gridlm.datasets_scripts.read_errors import AmbiguousError
from gridlm.datasets_scripts.vocabulary import fold

DAY = 1440  # minutes
NONE = -(2**30)  # stands for a missing day, minute or offset in integer arrays
ORDERS = ("dmy", "mdy", "ymd")
LAST_DAY = (date(2099, 12, 31) - date(1970, 1, 1)).days
_EXCEL_1970 = 25569

_MONTHS = "jan|ene feb|fev mar|mrz|maer apr|avr|abr may|mai jun|juin jul|juil aug|aou|ago sep oct|okt nov dec|dez|dic"
_FILLER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|mo|di|mi|do|fr|sa|so|[a-z]+tag|mittwoch"
    r"|(lun|mar|mer(cre)?|jeu|ven(dre)?|same?)(di)?|dim(anche)?|st|nd|rd|th|er|of|de|at|um|t"
    r"|[年月日号]|[日号]?(星期|周)."
)
CLOCK = re.compile(
    r"(?P<half>上午|下午)? ?(?<![\d:])(?P<hour>\d{1,2})"
    r"(?:(?:[:h时点](?P<minute>\d\d|\d(?=分))分?(?::?(?P<second>\d\d(?:[.,]\d+)?|\d(?=秒))秒?)?|[时点])"
    r" ?(?P<suffix>[ap]\.?m\b\.?)?"
    r"| ?(?P<bare>[ap]m\b))",
    re.IGNORECASE,
)
_OFFSET = re.compile(r" ?\(?(?:(?:utc|gmt)? ?([-+])(\d\d?):?(\d\d)?|z|utc|gmt)\)?(?: ?[\[(]?[a-z/_]+[])]?)?", re.I)
_ZONE_NAME = re.compile(r"( ?\(?(uhr|h|hrs|[a-z]{1,3}[tz]|[ab])\)?)?", re.IGNORECASE)
_RANGE = re.compile(r" ?(?:[-–—~至到/]|to|bis|à) ?(.+)", re.IGNORECASE)
_DATE_AS_NUMBER = re.compile(r"(20)[.,' ]?(\d{3})[.,' ]?(\d{3})(?:[.,]0+)?")  # 20160201.0 or 20,160,201
_COMPACT = re.compile(r"((?:19|20)\d{6})[ T_-]?(\d\d)(\d\d)?(\d\d)?(Z|[-+]\d{4})?")


class Stamp(NamedTuple):
    """A parsed cell. Days count from 1970, once for each order that its numbers might be in."""

    dmy: int = NONE
    mdy: int = NONE
    ymd: int = NONE
    minute: int = NONE  # of the day; 1440 for 24:00
    offset: int = NONE  # from UTC, in minutes
    is_range: bool = False  # as in 00:00-00:15, where `minute` is the start

    @property
    def has_date(self) -> bool:
        return max(self[:3]) != NONE


def _day(year: int, month: int, day: int) -> int:
    year += 0 if year >= 100 else 2000 if year < 70 else 1900
    with suppress(ValueError, OverflowError):
        days = (date(year, month, day) - date(1970, 1, 1)).days
        return days if 0 <= days <= LAST_DAY else NONE
    return NONE


@lru_cache(maxsize=1 << 14)
def _days(text: str) -> tuple[int, int, int]:
    numbers, month = [], None
    for word in fold(text).split():
        named = [number for number, starts in enumerate(_MONTHS.split(), 1) if re.match(starts, word)]
        if word.isdecimal() and len(word) <= 8:
            numbers.append(word)
        elif named:
            month = named[0]
        elif not _FILLER.fullmatch(word):
            return NONE, NONE, NONE
    if len(numbers) == 1 and len(digits := numbers[0]) == 8:
        year_first = _day(int(digits[:4]), int(digits[4:6]), int(digits[6:])) != NONE
        numbers = [digits[:4], digits[4:6], digits[6:]] if year_first else [digits[:2], digits[2:4], digits[4:]]
    if month and len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return (_day(int(year), month, int(day)),) * 3
    if len(numbers) != 3 or len(numbers[1]) > 2:
        return NONE, NONE, NONE
    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4 or "年" in text:
        return (_day(first, second, third),) * 3
    if len(numbers[0]) > 2 or len(numbers[2]) not in (2, 4):
        return NONE, NONE, NONE
    return _day(third, second, first), _day(third, first, second), _day(first, second, third)


def clock_minute(clock: re.Match[str]) -> int:
    """The minute of the day for a match of `CLOCK`, to the nearest minute."""
    hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
    if half := clock["half"] or clock["suffix"] or clock["bare"]:
        hour = hour % 12 + 12 * (half[0] in "pP下")
    total = hour * 60 + minute + (float((clock["second"] or "0").replace(",", ".")) >= 30)
    return total if minute < 60 and total <= DAY else NONE


@lru_cache(maxsize=1 << 17)
def parse_stamp(text: str) -> Stamp:
    """Parse a date, a time of day or both. Text that is neither gives an empty Stamp."""
    if len(text) > 80:
        return Stamp()
    text = " ".join(unicodedata.normalize("NFKC", clean(text)).split())
    if as_number := _DATE_AS_NUMBER.fullmatch(text):
        text = "".join(as_number.groups())
    if compact := _COMPACT.fullmatch(text):
        text = "{}T{}:{}:{}".format(*(part or "00" for part in compact.groups()[:4])) + (compact[5] or "")
    text = re.sub(r"(?<=\d{4} )(\d\d?)\.(\d\d)$", r"\1:\2", text)
    clock = CLOCK.search(text)
    if not clock:
        return Stamp() if re.fullmatch(r"\d+[.,]\d+|.*,\d{3}\b.*", text) else Stamp(*_days(text))
    before, after, minute = text[: clock.start()].strip(), text[clock.end() :], clock_minute(clock)
    if not before and max(_days(after)) != NONE:
        before, after = after, ""
    if re.match(r"1899\D|1900\D", before):  # the date that spreadsheets give to a bare time of day
        before = ""
    days = _days(before)
    if minute == NONE or (before and max(days) == NONE):
        return Stamp()
    if _ZONE_NAME.fullmatch(after) and not _OFFSET.fullmatch(after):
        return Stamp(*days, minute)
    until = _RANGE.fullmatch(after)
    # 04:00-05:00 is a range, but 04:00:00-05:00 has a UTC offset.
    if until and not (clock["second"] and _OFFSET.fullmatch(after)):
        end = parse_stamp(until[1]).minute
        if end != NONE and 0 < (end - minute) % DAY <= 60:
            return Stamp(*days, minute, is_range=True)
    if offset := _OFFSET.fullmatch(after):
        size = int(offset[2] or 0) * 60 + int(offset[3] or 0)
        return Stamp(*days, minute, -size if offset[1] == "-" else size)
    return Stamp()


def parse_counted(text: str) -> Stamp:
    """Parse a cell of a column known to hold stamps, where a number is a spreadsheet's serial or Unix time."""
    stamp = parse_stamp(text)
    if stamp != Stamp() or not re.fullmatch(r"\d{5}([.,]\d+)?|\d{9,10}(\.\d+|(\d{3}){0,3})", text):
        return stamp
    number = float(text.replace(",", "."))
    if number < 1e5:
        day, minute = divmod(round((number - _EXCEL_1970) * DAY), DAY)
        return Stamp(day, day, day, minute) if 0 <= day <= LAST_DAY else stamp
    while number > 1e10:
        number /= 1000
    day, minute = divmod(round(number / 60), DAY)
    return Stamp(day, day, day, minute, 0) if day <= LAST_DAY else stamp


def iso_stamps(texts: pa.Array) -> pa.Array | None:
    """The texts as timestamps if all are plain ISO 8601, which Arrow parses many times faster than `parse_stamp`."""
    try:
        return texts.cast(pa.timestamp("s"))
    except pa.ArrowException:
        return None


def _sundays_within(days: np.ndarray, *spans: tuple[int, int]) -> np.ndarray:
    """A span is its first and last date, each as month x 100 + day."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    when = (months.astype(int) % 12 + 1) * 100 + (dates - months).astype(int) + 1
    return (days % 7 == 3) & np.any([(first <= when) & (when <= last) for first, last in spans], axis=0)


def is_clock_change(days: np.ndarray) -> np.ndarray:
    """Which days are Sundays of the weeks when Europe, North America, Australia or New Zealand change their clocks."""
    return _sundays_within(days, (308, 407), (924, 1107))


def clocks_go_forward(days: np.ndarray) -> np.ndarray:
    """Which days have 23 hours in one of those places, by today's rules."""
    return _sundays_within(days, (308, 314), (325, 331), (924, 1007))


class DateOrder:
    """What the dates of a file show about the order of day, month and year."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._examples: dict[tuple[int, ...], str] = {}

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            if (stamp := parse_stamp(text)).has_date:
                self._examples.setdefault(stamp[:3], text)

    @property
    def matters(self) -> bool:
        return any(len(set(days)) > 1 for days in self._examples)

    def possible(self) -> list[str]:
        """The orders in which every date is valid."""
        if not self.matters:
            return list(ORDERS)
        days = np.array(list(self._examples))  # (dates, orders)
        texts = list(self._examples.values())
        valid = days != NONE
        if not valid.all(0).any():
            usual = valid.sum(0).argmax()
            one, other = texts[valid[:, usual].argmin()], texts[(valid[:, usual] & (valid.sum(1) < 3)).argmax()]
            raise InputError(
                f"{self._place}: {other!r} and {one!r} have day and month in different orders. Write all dates one way."
            )
        self._refuse_half_converted(days, texts)
        # 01/02/16, 02/02/16, 03/02/16 are days of one year, not one day in each of three years.
        years = {
            order: len(np.unique(days[:, index].astype("datetime64[D]").astype("datetime64[Y]")))
            for index, order in enumerate(ORDERS)
            if valid[:, index].all()
        }
        return [order for order, count in years.items() if count == min(years.values())]

    def _refuse_half_converted(self, days: np.ndarray, texts: list[str]) -> None:
        """A spreadsheet set to the other order swaps the days up to the 12th, and leaves the later ones as text."""
        is_converted = (days == days[:, :1]).all(1)
        converted = [np.datetime64(int(day), "D").item() for day in days[is_converted, 0]]
        left = days[~is_converted, :2]
        if not converted or any(day.day > 12 for day in converted) or (left.min(1) != NONE).any():
            return
        swapped = [_day(day.year, day.day, day.month) for day in converted]
        if np.ptp([*swapped, *left.max(1)]) < np.ptp([*days[is_converted, 0], *left.max(1)]):
            raise InputError(
                f"{self._place}: dates such as {texts[is_converted.argmin()]!r} are text, and in the others a "
                "spreadsheet seems to have swapped day and month. Use the file as it was before it was opened."
            )

    def settle(self, chosen: str | None, shown_elsewhere: Iterable[str] = ()) -> str:
        """The one order that the dates allow, or else the user's, or else that of other files of the same layout."""
        possible = self.possible()
        unclear = [
            text for days, text in self._examples.items() if len({days[ORDERS.index(order)] for order in possible}) > 1
        ]
        if not unclear:
            return possible[0]
        if chosen in possible:
            return str(chosen)
        if len(others := set(shown_elsewhere)) == 1 and others <= set(possible):
            return others.pop()
        if possible == ["dmy", "mdy"] and all(re.search(r"\d\. ?\d\d?\. ?\d", text) for text in unclear):
            return "dmy"  # no country writes the month first between full stops
        ways = " or ".join(f"--date-order {order}" for order in possible)
        raise AmbiguousError(
            f"{self._place}: the date {unclear[0]!r} is ambiguous, and no other date shows which number is the day "
            f"and which the month. Give {ways}."
        )
