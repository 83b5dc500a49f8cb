"""Which columns of a table tell the time, and the local time of each row."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from gridlm.datasets_scripts.cells import as_text, distinct, distinct_texts, is_text, looks_numeric
from gridlm.datasets_scripts.day_axis import DayAxis, find_axes
from gridlm.datasets_scripts.read_errors import AmbiguousError, NoReadingsError, listed
from gridlm.datasets_scripts.stamps import DAY, LAST_DAY, NONE, ORDERS, Stamp, iso_stamps, parse_counted, parse_stamp
from gridlm.datasets_scripts.tables import Table, combine_codes, joined_texts, named_column, one_row_each
from gridlm.datasets_scripts.vocabulary import calendar_part, meter_rank, reading_rank, says

Columns = dict[int, pa.Array]
Side = Literal["start", "end"]


@dataclass(frozen=True)
class RowTimes:
    """The distinct times of a batch of rows."""

    codes: np.ndarray  # (rows,) indices into the arrays below
    midnight: np.ndarray  # minutes from 1970 to the start of the row's day; NONE if it cannot be read
    minute: np.ndarray  # from then on
    offset: np.ndarray  # from UTC as the file gave it, or NONE
    side: Side | None  # what the form of the stamps shows, as with 24:00


@dataclass(frozen=True)
class TimeColumns:
    date: tuple[int, ...]  # a date, a date with its time, or year, month and day
    clock: tuple[int, ...]  # nothing, a time of day or a period's number, or hour and minute
    unused: frozenset[int]  # other columns of stamps
    axes: list[DayAxis]  # the series of a table with a day per row
    period_minutes: dict[str, int]  # for a column of period numbers
    period: int | None
    side: Side | None  # what the column names say
    in_utc: bool

    @property
    def columns(self) -> tuple[int, ...]:
        return self.date + self.clock

    def read(self, batch: Columns, order: str, timezone: str | None = None, ends: bool = False) -> RowTimes:
        codes, parts = self._date_parts(batch, order)
        if self.clock:
            clock_codes, texts = joined_texts([batch[column] for column in self.clock])
            clocks = _parts(map(self._clock, texts), order)
            date_codes, codes = codes, combine_codes([codes, clock_codes])
            rows = one_row_each(codes)
            days = np.where(clocks[1, clock_codes[rows]] == NONE, NONE, parts[0, date_codes[rows]])
            parts = np.vstack([days, clocks[1:, clock_codes[rows]]])
        day, minute, offset, is_range = parts
        valid = (day >= 0) & (day <= LAST_DAY)
        side: Side | None = "end" if DAY in minute and 0 not in minute and not self.period else None
        side = "start" if is_range.sum() > valid.sum() / 2 else side
        minute = np.zeros_like(minute) if self.axes else np.maximum(minute, 0)  # a bare date is its midnight
        if self.in_utc:
            offset = np.where(offset == NONE, 0, offset)
        if not self.axes and (known := valid & (offset != NONE)).any():
            local = day[known] * DAY + minute[known]
            minute[known] += _clock_offsets(local - offset[known], offset[known], timezone, ends) - offset[known]
        return RowTimes(codes, np.where(valid, day * DAY, NONE), minute, offset, side)

    def _clock(self, text: str) -> Stamp:
        if self.period_minutes:
            return Stamp(minute=self.period_minutes.get(text, NONE))
        if len(self.clock) == 2:
            return parse_stamp(":".join(part.zfill(2) for part in text.split()))
        return parse_stamp(text)

    def _date_parts(self, batch: Columns, order: str) -> tuple[np.ndarray, np.ndarray]:
        if len(self.date) == 3:
            codes, texts = joined_texts([batch[column] for column in self.date])
            return codes, _parts(map(parse_stamp, texts), "ymd")
        codes, values = distinct(batch[self.date[0]])
        if is_text(values.type):
            values = iso_stamps(values) or values
        if not pa.types.is_timestamp(values.type):
            return codes, _parts((parse_counted(as_text(value)) for value in values.to_pylist()), order)
        seconds = values.cast(pa.timestamp("s", values.type.tz), safe=False).cast(pa.int64())
        minutes = (seconds.fill_null(-DAY * 600).to_numpy() + 30) // 60
        offsets = np.full_like(minutes, NONE)
        if values.type.tz:
            offsets = _zone_offsets(minutes, values.type.tz)
            minutes += offsets
        return codes, np.stack([minutes // DAY, minutes % DAY, offsets, np.zeros_like(minutes)])


def _parts(stamps: Iterable[Stamp], order: str) -> np.ndarray:
    """(4, stamps): day, minute, offset, is_range."""
    return np.array(list(stamps), np.int64).reshape(-1, len(Stamp._fields))[:, [ORDERS.index(order), 3, 4, 5]].T


def _zone_offsets(utc: np.ndarray, zone: str) -> np.ndarray:
    instants = pd.DatetimeIndex(utc.clip(0, LAST_DAY * DAY).astype("datetime64[m]"), tz="UTC")
    return (instants.tz_convert(zone).tz_localize(None) - instants.tz_localize(None)).to_numpy() // np.timedelta64(
        1, "m"
    )


def _clock_offsets(utc: np.ndarray, written: np.ndarray, zone: str | None, ends: bool) -> np.ndarray:
    """The UTC offset of the clock that days are cut on. A stamp that ends an interval keeps that interval's offset."""
    if zone:
        return _zone_offsets(utc - ends, zone)
    if not ends:
        return written
    order = np.argsort(utc)
    before = order[np.maximum(np.searchsorted(utc[order], utc) - 1, 0)]
    return np.where(utc - utc[before] <= 60, written[before], written)


@dataclass(frozen=True)
class _Candidate:
    column: int
    name: str
    holds: str  # 'date', 'clock' or 'both'
    count: int  # of distinct values
    first: Stamp


def _candidate(column: int, name: str, cells: pa.Array, numbers_too: bool) -> _Candidate | None:
    if pa.types.is_nested(cells.type) or (pa.types.is_floating(cells.type) and not says(name, "date", "clock")):
        return None
    values = distinct(cells)[1]
    texts = [text for text in map(as_text, values[:200].to_pylist()) if any(map(str.isdigit, text))]
    is_other = meter_rank(name) is not None or reading_rank(name) in (0, 1, 3)
    if not numbers_too and is_other and not says(name, "date") and all(map(looks_numeric, texts)):
        return None
    stamps = [stamp for stamp in map(parse_counted if numbers_too else parse_stamp, texts) if stamp != Stamp()]
    if 2 * len(stamps) <= len(texts):
        return None
    times = {stamp.minute for stamp in stamps} - {NONE}
    if 2 * sum(stamp.has_date for stamp in stamps) > len(stamps):
        return _Candidate(column, name, "both" if len(times) > 1 else "date", len(values), stamps[0])
    return _Candidate(column, name, "clock", len(values), stamps[0]) if len(times) > 1 else None


def _choose(table: Table, candidates: list[_Candidate]) -> _Candidate:
    """Of several columns of stamps, the one that starts each reading's interval on the local clock."""
    most = max(candidate.count for candidate in candidates)
    for fits in (
        lambda candidate: not says(candidate.name, "bookkeeping"),
        lambda candidate: 2 * candidate.count >= most,
        lambda candidate: not says(candidate.name, "utc"),
        lambda candidate: not says(candidate.name, "end"),
        lambda candidate: says(candidate.name, "start"),
    ):
        candidates = list(filter(fits, candidates)) or candidates
    times = [max(*candidate.first[:3], 0) * DAY + max(candidate.first.minute, 0) for candidate in candidates]
    if np.ptp(times) > 60:
        names = listed([candidate.name for candidate in candidates])
        raise AmbiguousError(f"{table.place}: {names} all hold dates or times. Give --time with the readings' own.")
    return candidates[int(np.argmin(times))]


def _period_column(table: Table, sample: Columns, columns: list[int]) -> tuple[int, dict[str, int], int | None] | None:
    """A column that numbers the day's periods, or gives times as 0, 15, 30, 45, 100 or as 00.15."""
    for column in sorted(columns, key=lambda column: says(table.names[column], "end")):
        name = table.names[column]
        if (says(name, "clock") or calendar_part(name) == "hour") and len(distinct(sample[column])[1]) <= DAY + 70:
            texts = list({text for _, batch in table.scan([column]) for text in distinct_texts(batch[column])[1]})
            clocks = [re.sub(r"^(\d\d?)\.([0-5]\d)$", r"\1:\2", text) for text in texts]
            dotted = any(":15" in clock or ":30" in clock for clock in clocks)  # and not hours, as in 0.25, 0.50
            for axis in find_axes(clocks if dotted else texts, in_order=False):
                return (
                    column,
                    {texts[at]: minute for at, minute in zip(axis.positions, axis.minutes, strict=True)},
                    axis.period,
                )
    return None


def _unnamed_axes(table: Table, sample: Columns, columns: list[int]) -> list[DayAxis]:
    """With no header, the 24, 48 or 96 columns of numbers in a row are the day's periods."""
    numeric = [
        column
        for column in columns
        if not table.names[column] and any(map(looks_numeric, distinct_texts(sample[column][:50])[1]))
    ]
    numbers = {column: str(number) for number, column in enumerate(numeric, 1)}
    axes = find_axes([numbers.get(column, "") for column in range(len(table.names))])
    return [axis for axis in axes if axis.period and len(axis.minutes) * axis.period == DAY]


def find_time_columns(table: Table, sample: Columns, chosen: str | None) -> TimeColumns:
    axes = find_axes(table.names)
    in_axes = {position for axis in axes for position in axis.positions}
    free = [column for column in sample if column not in in_axes]
    found = [one for column in free if (one := _candidate(column, table.names[column], sample[column], False))]
    unused = frozenset(candidate.column for candidate in found)
    if chosen:
        free = [named_column(table, name, "--time") for name in chosen.split(",")]
        found = [candidate for candidate in found if candidate.column in free]
    if all(candidate.holds == "clock" for candidate in found):
        named = [
            column for column in free if column not in unused and (chosen or says(table.names[column], "date", "clock"))
        ]
        found += [one for column in named if (one := _candidate(column, table.names[column], sample[column], True))]
    dates, clocks, both = ([one for one in found if one.holds == holds] for holds in ("date", "clock", "both"))
    parts = {calendar_part(table.names[column]): column for column in free if column not in unused}
    rest = [column for column in free if column not in {candidate.column for candidate in found}]

    date: tuple[int, ...] = ()
    clock: tuple[int, ...] = ()
    period_minutes: dict[str, int] = {}
    period = None
    has_calendar = {"year", "month", "day"} <= parts.keys()
    axes = axes or _unnamed_axes(table, sample, rest)
    is_wide = bool(axes and (dates or has_calendar) and not (clocks and axes[0].period))
    both = [one for one in both if not says(one.name, "bookkeeping") or not dates]
    if both and not is_wide:
        date = (_choose(table, both).column,)
    elif dates or has_calendar:
        date = (parts["year"], parts["month"], parts["day"]) if has_calendar else (_choose(table, dates).column,)
        if is_wide:
            period = axes[0].period
        elif clocks:
            clock = (_choose(table, clocks).column,)
        elif {"hour", "minute"} <= parts.keys():
            clock = (parts["hour"], parts["minute"])
        elif numbered := _period_column(table, sample, [column for column in rest if column not in date]):
            clock, period_minutes, period = (numbered[0],), numbered[1], numbered[2]
        else:
            raise NoReadingsError(
                f"{table.place} has dates but no times of day, in a column or in its header. gridlm needs a reading "
                "at least every hour. If a column holds the times, give --time DATE,TIME."
            )
    else:
        raise NoReadingsError(
            f"{table.place} has no column of dates among {listed(table.names)}. If one holds them, name it with --time."
        )
    name = table.names[(date + clock)[-1]]
    side: Side | None = "start" if says(name, "start") else "end" if says(name, "end") else None
    if is_wide or period:
        side = _side_of_axis(axes[0]) if is_wide else "start"
    in_utc = says(name, "utc") and not any(map(str.isdigit, name))
    return TimeColumns(date, clock, unused, axes if is_wide else [], period_minutes, period, side, in_utc)


def _side_of_axis(axis: DayAxis) -> Side:
    runs_to_midnight = min(axis.minutes) > 0 and max(axis.minutes) == DAY
    return "end" if runs_to_midnight and not (axis.period or axis.is_ranges) else "start"
