"""What each column of a meter table is for: the meter, the readings, the kind of row, the multiplier."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import as_text, clean, distinct, filled, is_text, looks_missing, looks_numeric
from gridlm.datasets_scripts.read_errors import AmbiguousError, NoReadingsError, listed
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.datasets_scripts.tables import Table, combine_codes, joined_texts, named_column
from gridlm.datasets_scripts.time_columns import Columns, TimeColumns, find_time_columns
from gridlm.datasets_scripts.vocabulary import find_name, meter_rank, reading_rank, says

METER_KEYWORDS = ("none", "files", "columns")


@dataclass(frozen=True)
class Quantity:
    """A column of readings, or the columns that hold a day of them."""

    name: str
    columns: tuple[int, ...]
    minutes: tuple[int, ...] = (0,)  # of each column, after the row's own time


@dataclass(frozen=True)
class Layout:
    table: Table
    time: TimeColumns
    quantities: list[Quantity]
    kind: tuple[int, ...]  # the columns that tell apart rows of one meter and time, such as import and export
    kinds: list[str]  # the ones to read
    passed_over: list[str]  # quantities and kinds that are not read
    meter: tuple[int, ...]
    meter_name: str | None  # from the rows above the header
    multiplier: int | None
    fixed_multiplier: float | None
    unit: int | None
    quality: int | None

    @property
    def channels(self) -> tuple[str, ...]:
        """Kinds run fastest."""
        if len(self.quantities) == 1 and self.kinds:
            return tuple(self.kinds)
        names = (f"{quantity.name} {kind}".strip() for quantity in self.quantities for kind in self.kinds or [""])
        return tuple(name or "value" for name in names)


def _some_texts(values: pa.Array) -> list[str]:
    texts = (clean(as_text(value)) for value in values[:60].to_pylist())
    return [text for text in texts if not looks_missing(text)]


class _Sample:
    """The first rows of a table, on which its layout is judged."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.columns: Columns = next(table.scan(), (0, {}))[1]
        if not self.columns:
            raise NoReadingsError(f"{table.place} has no rows. Give a file of meter readings.")
        self.rows = len(self.columns[0])
        columns = self.columns  # these hold no reference to the sample, so that it is freed at once
        self.distinct = encoded = cache(lambda column: distinct(columns[column]))
        self.texts = cache(lambda column: _some_texts(encoded(column)[1]))

    def count(self, column: int) -> int:
        return len(self.distinct(column)[1])

    def is_numeric(self, column: int) -> bool:
        """True for an empty column too."""
        kind = self.columns[column].type
        if not is_text(kind):
            return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        texts = self.texts(column)
        return 2 * sum(map(looks_numeric, texts)) >= len(texts)

    def has_fractions(self, column: int) -> bool:
        return any(re.fullmatch(r"-?\d*[.,]\d+", text) for text in self.texts(column))


def find_layout(table: Table, options: ReadOptions) -> Layout:
    sample = _Sample(table)
    time = find_time_columns(table, sample.columns, options.time)
    taken = {*time.columns, *time.unused, *(column for axis in time.axes for column in axis.positions)}
    free = [
        column for column, cells in sample.columns.items() if column not in taken and not pa.types.is_nested(cells.type)
    ]
    meter = _meter_column(sample, free, options.meter, is_wide=bool(time.axes))
    multiplier = _multiplier_column(sample, free, options.multiplier)
    headings = [*meter, *([] if multiplier is None else [multiplier]), *(time.date if time.clock or time.axes else [])]
    if (completed := _fill_down(sample, headings)) is not None:
        sample = _Sample(completed)
    table, free = sample.table, [column for column in free if column not in meter and column != multiplier]

    kind: list[int] = []
    for column in _separating_columns(sample, time, meter, free):
        names_meters = meter_rank(table.names[column]) is not None and options.meter is None
        (meter if names_meters and not _names_quantities(sample, column) else kind).append(column)
        free.remove(column)
    quantities = _quantities(sample, time, free, options)
    quantities, kind, kinds, passed_over = _choose_readings(sample, quantities, kind, free, options)

    def text_column(meaning: str) -> int | None:
        named = (column for column in [*free, *kind] if says(table.names[column], meaning))
        return next((column for column in named if not sample.is_numeric(column)), None)

    stated = _stated(table.preamble, lambda key: 0 if says(key, "multiplier") else None)
    fixed = float(stated) if stated and re.fullmatch(r"[1-9]\d*(\.\d\d?)?", stated) else None
    return Layout(
        table,
        time,
        quantities,
        tuple(kind),
        kinds,
        passed_over,
        tuple(meter),
        _stated(table.preamble, _stated_meter_rank) if options.meter is None else None,
        multiplier,
        fixed if multiplier is None and options.multiplier is None else None,
        text_column("unit"),
        text_column("quality"),
    )


def _stated_meter_rank(key: str) -> int | None:
    return rank if (rank := meter_rank(key)) != 2 else None


def _stated(preamble: list[list[str]], rank: Callable[[str], int | None]) -> str | None:
    """The value of the best key above the header: 'Meter: 17', 'Meter,17', or 'Meter' with 17 below it."""
    found = []
    for row, below in zip(preamble, [*preamble[1:], []], strict=False):
        for index, cell in enumerate(row):
            pairs = re.findall(r"([^:：\s][^:：]*?) ?[:：]\s*([^\s:：,;]+)", cell)
            is_heading = sum(map(bool, row)) > 2 and not re.search(r"[\d:：]", "".join(row))
            value = below[index : index + 1] if is_heading else row[index + 1 : index + 2]
            for key, text in pairs or [(cell, "".join(value))]:
                if len(key) < 40 and re.search(r"\d", text) and (place := rank(key)) is not None:
                    found.append((place, text))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _names_quantities(sample: _Sample, column: int) -> bool:
    return sample.count(column) < 10 and {0, 3} <= set(map(reading_rank, sample.texts(column)))


def _meter_column(sample: _Sample, free: list[int], chosen: str | None, is_wide: bool) -> list[int]:
    if chosen is not None:
        return [] if chosen in METER_KEYWORDS else [named_column(sample.table, chosen, "--meter")]
    ranked = []
    for column in free:
        name = sample.table.names[column]
        if (rank := meter_rank(name)) is None or not sample.texts(column) or sample.has_fractions(column):
            continue
        numbers_the_rows = sample.count(column) > max(sample.rows / 2, 1) and (rank == 2 or not is_wide)
        is_one_meters_readings = re.search(r"\d", name) and sample.is_numeric(column)
        if not (numbers_the_rows or is_one_meters_readings or (rank == 2 and _names_quantities(sample, column))):
            is_number = any(map(str.isdigit, sample.texts(column)[0]))
            ranked.append((rank == 2, -sample.count(column), rank, not is_number, column))
    return [min(ranked)[-1]] if ranked else []


def _multiplier_column(sample: _Sample, free: list[int], chosen: str | None) -> int | None:
    names = sample.table.names
    if chosen is not None:
        return None if chosen == "none" else named_column(sample.table, chosen, "--multiplier")
    found = [column for column in free if says(names[column], "multiplier") and sample.texts(column)]
    found = [column for column in found if sample.is_numeric(column) and not says(names[column], "load")]
    found = [column for column in found if "综合" in names[column]] or found  # the product of the others
    if len(found) > 1:
        raise AmbiguousError(
            f"{sample.table.place}: {listed([names[column] for column in found])} are all multipliers. "
            "Give --multiplier with the one to apply, or --multiplier none."
        )
    return found[0] if found else None


def _fill_down(sample: _Sample, headings: list[int]) -> Table | None:
    """Repeat a meter or a date that is written only on the first of its rows, as merged cells are saved to CSV."""
    is_filled = {column: filled(sample.columns[column]) for column in headings}
    sparse = [column for column in headings if is_filled[column][0] and is_filled[column].mean() <= 0.55]
    if not sparse or not isinstance(sample.table.parquet, pa.Buffer):
        return None
    columns = sample.table.whole()
    in_use = np.any([filled(cells) for cells in columns if not pa.types.is_nested(cells.type)], axis=0)
    rows = np.arange(len(in_use))
    for column in sparse:
        above = np.maximum.accumulate(np.where(filled(columns[column]), rows, 0))
        columns[column] = columns[column].take(np.where(in_use, above, rows))
    return sample.table.with_columns(sample.table.names, columns)


def _separating_columns(sample: _Sample, time: TimeColumns, meter: list[int], free: list[int]) -> list[int]:
    """The columns that tell apart rows of the same meter and time."""
    names = sample.table.names
    dated = filled(sample.columns[time.date[0]])
    numeric = [column for column in free if sample.is_numeric(column) and reading_rank(names[column]) is not None]

    def may_separate(column: int) -> bool:
        if meter_rank(names[column]) is not None:
            return not sample.has_fractions(column) and (bool(time.axes) or 2 * sample.count(column) <= sample.rows)
        if says(names[column], "quality", "cost", "multiplier", "clock", "date", "aside") and not (
            _names_quantities(sample, column)
        ):
            return False
        if not sample.is_numeric(column):
            return True
        is_reading = not time.axes and (numeric == [column] or reading_rank(names[column]) in (0, 3))
        return not is_reading and 2 * sample.count(column) <= sample.rows and not sample.has_fractions(column)

    def with_column(key: np.ndarray, column: int) -> np.ndarray:
        return combine_codes([key, sample.distinct(column)[0][dated]])

    def repeats(key: np.ndarray) -> int:
        return len(key) - len(pd.unique(key))

    key = combine_codes([sample.distinct(column)[0][dated] for column in (*time.columns, *meter)])
    found: list[int] = []
    # A few repeated stamps are the hour when clocks go back, or a slip.
    while (left := repeats(key)) > (0 if time.axes else 12):
        options = [
            (
                repeats(with_column(key, column)),
                not _names_quantities(sample, column),
                says(names[column], "unit"),
                column,
            )
            for column in free
            if column not in found and may_separate(column)
        ]
        if not options or min(options)[0] > 0.75 * left:
            break
        found.append(min(options)[-1])
        key = with_column(key, found[-1])
    return found


def _quantities(sample: _Sample, time: TimeColumns, free: list[int], options: ReadOptions) -> list[Quantity]:
    names = sample.table.names
    if time.axes:
        return [
            Quantity(axis.stem, axis.positions, axis.minutes)
            for axis in time.axes
            if sample.is_numeric(axis.positions[len(axis.positions) // 2])
        ]
    found = []
    for column in free:
        name = names[column]
        if not sample.is_numeric(column):
            continue
        if not (options.value or options.meter == "columns"):
            is_empty = is_text(sample.columns[column].type) and not sample.texts(column)
            is_name = meter_rank(name) is not None and not re.search(r"\d", name) and not sample.has_fractions(column)
            if is_name or (is_empty and reading_rank(name) not in (0, 1)):
                continue
        numbers_the_rows = sample.texts(column)[:3] in (["0", "1", "2"], ["1", "2", "3"])
        if name or (sample.texts(column) and not (numbers_the_rows and sample.count(column) == sample.rows)):
            found.append(Quantity(name or f"column {column + 1}", (column,)))
    return found


def _kinds(table: Table, columns: Sequence[int]) -> list[str]:
    found: dict[str, None] = {}
    for _, batch in table.scan(columns) if columns else []:
        found |= dict.fromkeys(joined_texts([batch[column] for column in columns])[1])
    heading = " ".join(table.names[column] for column in columns)
    return [kind for kind in found if kind and kind != heading]


def _best(names: list[str]) -> list[int]:
    ranks = [reading_rank(name) for name in names]
    best = min((rank for rank in ranks if rank is not None), default=-1)
    return [index for index, rank in enumerate(ranks) if rank == best]


def _choose_readings(
    sample: _Sample, quantities: list[Quantity], kind: list[int], free: list[int], options: ReadOptions
) -> tuple[list[Quantity], list[int], list[str], list[str]]:
    """The quantities to read, the columns of kinds, the kinds to read, and what is passed over."""
    table = sample.table
    names, kinds = [quantity.name for quantity in quantities], _kinds(table, kind)
    wanted = [options.value] if options.value in names + kinds else (options.value or "").replace("，", ",").split(",")
    picked: list[int] = []
    picked_kinds: list[int] = []
    for item in filter(None, wanted):
        if not kind and not find_name(item, names):  # rows of a second kind may begin only after the sample
            for column in free:
                if not sample.is_numeric(column) and find_name(item, texts := _kinds(table, [column])):
                    kind, kinds = [column], texts
                    break
        found = find_name(item, kinds + names)
        if len(found) != 1:
            choices = [(kinds + names)[index] for index in found] or kinds + list(filter(None, names))
            raise InputError(
                f"{table.place}: --value {item} matches {'several' if found else 'none'} of {listed(choices, 12)}. "
                "Give the name in full."
            )
        if found[0] < len(kinds):
            picked_kinds.append(found[0])
        else:
            picked.append(found[0] - len(kinds))

    if not picked and options.meter == "columns":
        picked = [index for index, name in enumerate(names) if reading_rank(name) is not None]
    elif not picked:
        picked = [0] if len(names) == 1 and len(quantities[0].columns) > 1 else _best(names)
        if len(picked) > 1:
            raise AmbiguousError(
                f"{table.place}: {listed([names[index] for index in picked])} could each be the readings. Give "
                "--value with one of them, or with several as channels, or --meter columns if each is a meter."
            )
    if not picked:
        raise NoReadingsError(
            f"{table.place} has no column of readings among {listed(table.names)} (a cost is not a reading). "
            "If one holds them, name it with --value."
        )
    if kinds and not picked_kinds and len(picked_kinds := _best(kinds)) != 1:
        heading = table.names[kind[0]]
        raise AmbiguousError(
            f"{table.place}: each time has several rows, told apart by {heading!r}: {listed(kinds)}. Give --value with "
            f"one of them, or with several as channels, or --meter {heading!r} if they are meters."
        )
    passed_over = [name for index, name in enumerate(names) if index not in picked and reading_rank(name) is not None]
    passed_over += [name for index, name in enumerate(kinds) if index not in picked_kinds]
    return [quantities[index] for index in picked], kind, [kinds[index] for index in picked_kinds], passed_over
