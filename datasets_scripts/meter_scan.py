"""The passes over one table: a survey of its meters and conventions, and then its readings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
import pandas as pd
import pyarrow as pa

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import (
    Decimal,
    DecimalMarks,
    as_text,
    clean,
    distinct,
    distinct_texts,
    is_text,
    read_numbers,
)
from gridlm.datasets_scripts.meter_days import MAX_READINGS
from gridlm.datasets_scripts.meter_layout import Layout
from gridlm.datasets_scripts.read_errors import AmbiguousError, counted, listed
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.datasets_scripts.stamps import DAY, NONE, DateOrder, is_clock_change, iso_stamps
from gridlm.datasets_scripts.tables import joined_texts, stack
from gridlm.datasets_scripts.time_columns import Columns, RowTimes, Side
from gridlm.datasets_scripts.vocabulary import says, unit_of

UNNAMED = ""  # the meter of a table that names none
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class _Oddities:
    """Counts rows or cells that are not read, and remembers the first."""

    def __init__(self, noun: str, fate: str) -> None:
        self.noun, self.fate, self.count, self.first = noun, fate, 0, ""

    def add(self, count: int, first: str) -> None:
        self.count, self.first = self.count + count, self.first or first

    def __str__(self) -> str:
        return f"{counted(self.count, self.noun)} {self.fate} (first: {self.first})"


@dataclass
class Conventions:
    """What the tables with one header show beyond doubt. It settles what one of them leaves open."""

    orders: set[str] = field(default_factory=set)
    sides: set[Side] = field(default_factory=set)
    decimals: set[Decimal] = field(default_factory=set)


class TableScan:
    """Call `survey` and then `settle` before `readings`."""

    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self.layout, self.table, self._options = layout, layout.table, options
        self.meters: dict[str, int] = {}  # the number of rows after which each has no more
        self.span = (0, 0)  # the first and the last stamp, in minutes
        self._in_columns = options.meter == "columns"
        self.channels = tuple(layout.kinds or ["value"]) if self._in_columns else layout.channels
        self._value_columns = [column for quantity in layout.quantities for column in quantity.columns]
        self._dates, self._order = DateOrder(self.table.place), "ymd"
        self._marks = DecimalMarks()
        self._decimal: Decimal = "point"
        self._side: Side | None = options.stamps or layout.time.side
        self._side_is_assumed = self._midnight_ends_day = False
        self._offsets: set[int] = set()
        self._day_lengths = pd.Series(dtype=int)  # in minutes, by midnight, where periods are numbered
        self._skipped = _Oddities("row", "with no readable date or meter skipped")
        self._not_numbers = _Oddities("cell", "with no number taken as missing")
        self._no_multiplier = _Oddities("row", "with no multiplier taken as missing")
        self._has_text = is_text(next(self.table.scan(self._value_columns[:1]))[1][self._value_columns[0]].type)
        if len(layout.time.date) == 1:
            for _, batch in self.table.scan(layout.time.date):
                cells = batch[layout.time.date[0]]
                if pa.types.is_temporal(cells.type):
                    break
                values = distinct(cells)[1]
                if not is_text(values.type) or iso_stamps(values) is None:
                    self._dates.add(map(as_text, values.to_pylist()))
        self._possible_orders = self._dates.possible()

    def show(self, alike: Conventions) -> None:
        """Add what is known so far."""
        alike.orders.update(self._possible_orders if len(self._possible_orders) == 1 else ())
        alike.sides.update(filter(None, [self._side]))
        alike.decimals.update(filter(None, [self._marks.verdict()]))

    def survey(self, alike: Conventions) -> None:
        layout, time = self.layout, self.layout.time
        self._order = self._dates.settle(self._options.date_order, alike.orders)
        columns = [*time.columns, *layout.meter, *([] if layout.multiplier is None else [layout.multiplier])]
        if self._has_text or time.period or self.table.first_line > 1 or len(self._value_columns) > 1:
            columns += self._value_columns
        seen, rows = np.empty(0, np.int64), 0
        in_file_order: list[np.ndarray] = []
        for start, batch in self.table.scan(columns):
            times = time.read(batch, self._order, self._options.timezone)
            self._side = self._side or times.side
            self._offsets |= set(pd.unique(times.offset[times.midnight != NONE]).tolist())
            stamps = times.midnight + times.minute
            seen = np.r_[seen, stamps[times.midnight != NONE]]
            if len(seen):  # only the first and last days decide the span
                seen = np.unique(seen[(seen < seen.min() + DAY) | (seen > seen.max() - DAY)])
            codes, names = self._row_meters(batch, len(times.codes))
            usable = (times.midnight != NONE)[times.codes]
            if layout.meter and UNNAMED in names:
                usable &= np.array(list(map(bool, names)))[codes]
            rows += int(usable.sum())
            present = np.array(names, object)[pd.unique(codes[usable])].tolist()
            if self._in_columns:
                present = self._by_column(present)
            self.meters |= dict.fromkeys(present, start + len(usable))
            if rows * len(layout.quantities[0].columns) > MAX_READINGS * len(self.meters):
                raise InputError(
                    f"{self.table.place}: a meter has more than the limit of {MAX_READINGS:,} readings. Give fewer "
                    "years, or --meter if the rows are of several meters."
                )
            if sum(part.size for part in in_file_order) < 20_000:
                changes = usable & np.r_[True, np.diff(times.codes) != 0]
                in_file_order.append(stamps[times.codes[changes]])
            self._survey_cells(start, batch, times, usable)
        if not rows or self._skipped.count > max(rows / 4, 20):
            raise InputError(
                f"{self.table.place}, {self._skipped.first or 'every row'}: the date or the meter cannot be read, "
                f"here and in {counted(self._skipped.count, 'row')} in all. Write dates as 2016-02-01 00:15."
            )
        if not time.axes and not time.period:
            self._midnight_ends_day = _midnight_ends_day(np.concatenate(in_file_order))
        if self._midnight_ends_day:
            seen, self._side = seen + DAY * (seen % DAY == 0), self._side or "end"
        self.span = int(seen.min()), int(seen.max()) + (DAY - 1) * bool(time.axes)
        if self._side is None and abs(vote := _vote_for_end(*self.span)) == 2:
            self._side = "end" if vote > 0 else "start"

    def _survey_cells(self, start: int, batch: Columns, times: RowTimes, usable: np.ndarray) -> None:
        layout, table = self.layout, self.table

        def place(row: int, columns: Sequence[int]) -> str:
            text = " ".join(clean(as_text(batch[column][row].as_py())) for column in columns).strip()
            return f"{table.where(start + row)}, {text[:40]!r}"

        if not usable.all():
            rows = np.flatnonzero(~usable)
            texts = [distinct_texts(cells.take(rows)) for cells in batch.values()]
            rows = rows[np.any([np.array(list(map(bool, values)))[codes] for codes, values in texts], axis=0)]
            if len(rows):
                self._skipped.add(len(rows), place(rows[0], layout.time.columns))
        if layout.multiplier is not None:
            if is_text(batch[layout.multiplier].type):
                self._marks.add(batch[layout.multiplier])
            if len(rows := np.flatnonzero(usable & np.isnan(self._factors(batch, len(usable))))):
                self._no_multiplier.add(len(rows), place(rows[0], [layout.multiplier]))
        present = [column for column in self._value_columns if column in batch]
        if texts_of := [column for column in present if is_text(batch[column].type)]:
            rows = np.flatnonzero(usable)
            cells = stack([batch[column] if usable.all() else batch[column].take(rows) for column in texts_of])
            self._marks.add(cells)
            if len(odd := read_numbers(cells, "point")[1]):
                column, row = divmod(int(odd[np.argmin(odd % len(rows))]), len(rows))
                self._not_numbers.add(len(odd), place(rows[row], [texts_of[column]]))
        if layout.time.period:
            minutes = times.minute[times.codes, None] + self._column_minutes()
            ends = np.where(np.isnan(self._values(batch)), 0, minutes + layout.time.period).max(1)
            lengths = pd.Series(ends[usable], times.midnight[times.codes][usable])
            self._day_lengths = pd.concat([self._day_lengths, lengths]).groupby(level=0).max()

    def settle(self, alike: Conventions) -> None:
        """Decide the decimal mark and which side of its interval a stamp is on."""
        self._decimal = self._settle_decimal(alike)
        if self._side is None:
            sides = list(alike.sides)
            self._side_is_assumed = True
            self._side = sides[0] if len(sides) == 1 else "end" if _vote_for_end(*self.span) > 0 else "start"

    def _settle_decimal(self, alike: Conventions) -> Decimal:
        marks = self._marks
        if verdict := marks.verdict() or self._options.decimal:
            return verdict
        if not marks.unclear:
            return "point"
        if not marks.shown.total():
            if len(alike.decimals) == 1:
                return next(iter(alike.decimals))
            # Semicolons go with decimal commas, so there 1.234 beside 987 may well be a thousand.
            semicolons = self.table.separator == ";"
            if "comma" not in marks.unclear and not (semicolons and marks.whole_numbers):
                return "point"
            if "point" not in marks.unclear and semicolons and not marks.whole_numbers:
                return "comma"
        raise AmbiguousError(
            f"{self.table.place}: the mark in {next(iter(marks.unclear.values()))} may stand for decimals or for "
            "thousands, and the other numbers do not show which. Give --decimal point or --decimal comma."
        )

    def _row_meters(self, batch: Columns, rows: int) -> tuple[np.ndarray, list[str]]:
        if self.layout.meter:
            return joined_texts([batch[column] for column in self.layout.meter])
        return np.zeros(rows, np.int32), [UNNAMED]

    def _by_column(self, names: list[str]) -> list[str]:
        return [f"{name} {quantity.name}".strip() for name in names for quantity in self.layout.quantities]

    def _column_minutes(self) -> np.ndarray:
        return np.array([minute for quantity in self.layout.quantities for minute in quantity.minutes])

    def _values(self, batch: Columns) -> np.ndarray:
        """(rows, value columns)"""
        columns = [batch[column] for column in self._value_columns]
        texts = np.array([is_text(column.type) for column in columns])
        values = np.empty((len(columns[0]), len(columns)))
        for group in filter(len, (np.flatnonzero(texts), np.flatnonzero(~texts))):
            numbers = read_numbers(stack([columns[index] for index in group]), self._decimal)[0]
            values[:, slice(None) if len(group) == len(columns) else group] = numbers.reshape(len(group), -1).T
        return values

    def _factors(self, batch: Columns, rows: int) -> np.ndarray:
        if self.layout.multiplier is None:
            return np.full(rows, self.layout.fixed_multiplier or 1, np.float32)
        factors = read_numbers(batch[self.layout.multiplier], self._decimal)[0]
        return np.where(factors > 0, factors, np.nan).astype(np.float32)

    def _clock_changes(self) -> pd.Series:
        """The minutes that each day of numbered periods is short by, for the days when clocks change."""
        short_by = DAY - self._day_lengths
        is_spring = (short_by == 60) & is_clock_change(short_by.index.to_numpy(np.int64) // DAY)
        return short_by[is_spring | (short_by < 0)].clip(lower=-60)

    def _minutes(self, times: RowTimes) -> np.ndarray:
        """(rows, value columns): the stamps as minutes from 1970 on the local clock."""
        period = self.layout.time.period
        minute = np.where(self._midnight_ends_day & (times.minute == 0), DAY, times.minute)
        stamps = (times.midnight + minute).astype(np.int32)[times.codes, None] + self._column_minutes().astype(np.int32)
        if period and len(changes := self._clock_changes()):
            midnight = times.midnight[times.codes, None]
            shift = changes.reindex(times.midnight, fill_value=0).to_numpy(np.int32)[times.codes, None]
            stamps += np.where(stamps - midnight >= np.where(shift > 0, 120, 180), shift, 0)
        return stamps + period if period and self._side == "end" else stamps

    def readings(self, slots: Mapping[str, int]) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Yield the number of rows passed so far, and the readings in them of the meters that have a slot."""
        layout, quantities = self.layout, self.layout.quantities
        extras = [column for column in (layout.multiplier, layout.unit, layout.quality) if column is not None]
        owner = np.repeat(np.arange(len(quantities)), [len(quantity.columns) for quantity in quantities])
        column_units = np.array([unit_of(quantity.name) for quantity in quantities], np.int8)[owner]
        column_registers = np.array([says(quantity.name, "register") for quantity in quantities], np.int8)[owner]
        column_channels = (owner * max(len(layout.kinds), 1) * (not self._in_columns)).astype(np.int16)
        kind_registers = np.array([says(kind, "register") for kind in layout.kinds or [""]], np.int8)

        for start, batch in self.table.scan(
            [*layout.time.columns, *layout.meter, *layout.kind, *extras, *self._value_columns]
        ):
            times = layout.time.read(batch, self._order, self._options.timezone, self._side == "end")
            rows = len(times.codes)
            codes, names = self._row_meters(batch, rows)
            if self._in_columns:
                names = self._by_column(names)
            meter = np.fromiter(map(slots.get, names, repeat(-1)), np.int32)
            meter = meter.reshape(-1, len(quantities) if self._in_columns else 1)
            if (meter < 0).all():
                yield start + rows, pa.record_batch({"meter": np.empty(0, np.int32)})
                continue
            meter = meter[:, owner][codes] if self._in_columns else meter[codes]
            kind = np.zeros(rows, np.int16)
            if layout.kinds:
                codes, texts = joined_texts([batch[column] for column in layout.kind])
                kind = np.array([layout.kinds.index(text) if text in layout.kinds else -1 for text in texts], np.int16)[
                    codes
                ]
            values, minutes, units = self._values(batch), self._minutes(times), column_units
            if layout.quality is not None:
                codes, texts = distinct_texts(batch[layout.quality])
                values[np.array([says(text, "absent") for text in texts])[codes]] = np.nan
            if layout.unit is not None:
                codes, texts = distinct_texts(batch[layout.unit])
                units = np.array(list(map(unit_of, texts)), np.int8)[codes, None]
            keep = (meter >= 0) & ((times.midnight != NONE)[times.codes] & (kind >= 0))[:, None]
            if layout.time.period and layout.time.axes:  # the spare periods of the longest day are empty on others
                keep = keep & ~(np.isnan(values) & (self._column_minutes() >= DAY - 60))
            fields = {
                "meter": meter,
                "minute": minutes,
                "value": values,
                "factor": self._factors(batch, rows)[:, None],
                "channel": column_channels + kind[:, None],
                "unit": units,
                "ends": np.int8(self._side == "end"),
                "register": column_registers | kind_registers[kind, None],
            }
            readings = pa.record_batch(
                {name: np.broadcast_to(cells, values.shape).ravel() for name, cells in fields.items()}
            )
            yield start + rows, readings if keep.all() else readings.filter(np.broadcast_to(keep, values.shape).ravel())

    def describe(self) -> str:
        """The columns and conventions, as a part of the summary."""
        layout, names = self.layout, self.table.names
        stamps = listed([names[column] or f"column {column + 1}" for column in layout.time.columns])
        values = listed([quantity.name for quantity in layout.quantities], 4)
        if layout.time.axes:
            columns = layout.quantities[0].columns
            ends = f" from {names[columns[0]]!r} to {names[columns[-1]]!r}" if names[columns[0]] else ""
            values = f"{len(columns)} columns{ends}" + (f" of {values}" if len(layout.quantities) > 1 else "")
        parts = [f"{'dates' if layout.time.axes else 'stamps'} in {stamps}", f"readings in {values}"]
        if self._dates.matters:
            parts[0] += f" ({_ORDER_WORDS[self._order]})"
        if layout.kinds:
            parts.append(f"rows of {listed(layout.kinds)}")
        if layout.multiplier is not None or layout.fixed_multiplier:
            factor = f"{layout.fixed_multiplier:g}" if layout.multiplier is None else repr(names[layout.multiplier])
            parts.append(f"multiplied by {factor}")
        if layout.meter:
            parts.append(f"meters in {listed([names[column] for column in layout.meter])}")
        if layout.passed_over:
            parts.append(f"not {listed(layout.passed_over, 4)} (see --value)")
        if self._decimal == "comma":
            parts.append("decimal commas")
        if self.table.encoding and not self.table.encoding.startswith(("utf", "ascii")):
            parts.append(f"{self.table.encoding} text")
        if self._options.timezone:
            converted = self._offsets != {NONE} and not layout.time.axes
            parts.append(f"days in {self._options.timezone}" if converted else "no UTC offsets for --timezone to use")
        elif self._offsets == {0}:
            parts.append("days in UTC (see --timezone)")
        side = f"stamps {self._side} their intervals" + (" (assumed; see --stamps)" if self._side_is_assumed else "")
        return ", ".join([*parts, "numbered periods" if layout.time.period else side])

    def remarks(self) -> list[str]:
        remarks = [str(found) for found in (self._skipped, self._not_numbers, self._no_multiplier) if found.count]
        if changes := len(self._clock_changes()):
            remarks.append(f"clocks taken to change at 02:00 on {counted(changes, 'day')} of 23 or 25 hours")
        return remarks


def _vote_for_end(first: int, last: int) -> int:
    """2 for a run from 00:15 to 00:00, -2 for one from 00:00 to 23:45, and less where only one end tells."""
    first, last = first % DAY, last % DAY
    return (0 < first <= 60) + (last == 0) - (first == 0) - (last >= DAY - 60)


def _midnight_ends_day(stamps: np.ndarray) -> bool:
    """Whether days run 00:15, ..., 23:45, 00:00 under one date, so that their 00:00 means 24:00."""
    steps = np.abs(np.diff(stamps))
    at_midnight = np.minimum(stamps[:-1], stamps[1:]) % DAY == 0
    beside_evening = np.count_nonzero(at_midnight & (steps >= DAY - 60) & (steps < DAY))
    beside_morning = np.count_nonzero(at_midnight & (steps <= 60))
    return bool(beside_evening > beside_morning and np.mean(steps <= 60) > 0.8)
