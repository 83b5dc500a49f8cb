"""What each column of a meter table is for: the meter, the readings, the kind of row, the multiplier."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from gridlm.datasets_scripts.cells import filled
from gridlm.datasets_scripts.meter_quantities import Quantity, choose_readings, find_quantities
from gridlm.datasets_scripts.read_errors import AmbiguousError, listed
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.datasets_scripts.table_sample import Sample
from gridlm.datasets_scripts.tables import Table, combine_codes, named_column
from gridlm.datasets_scripts.time_columns import TimeColumns, find_time_columns
from gridlm.datasets_scripts.vocabulary import meter_rank, reading_rank, says

METER_KEYWORDS = ("none", "files", "columns")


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


def find_layout(table: Table, options: ReadOptions) -> Layout:
    sample = Sample(table)
    time = find_time_columns(table, sample.columns, options.time)
    taken = {*time.columns, *time.unused, *(column for axis in time.axes for column in axis.positions)}
    free = [
        column for column, cells in sample.columns.items() if column not in taken and not pa.types.is_nested(cells.type)
    ]
    meter = _meter_column(sample, free, options.meter, is_wide=bool(time.axes))
    multiplier = _multiplier_column(sample, free, options.multiplier)
    headings = [*meter, *([] if multiplier is None else [multiplier]), *(time.date if time.clock or time.axes else [])]
    if (completed := _fill_down(sample, headings)) is not None:
        sample = Sample(completed)
    table, free = sample.table, [column for column in free if column not in meter and column != multiplier]

    kind: list[int] = []
    for column in _separating_columns(sample, time, meter, free):
        names_meters = meter_rank(table.names[column]) is not None and options.meter is None
        (meter if names_meters and not _names_quantities(sample, column) else kind).append(column)
        free.remove(column)
    quantities = find_quantities(sample, time, free, options)
    quantities, kind, kinds, passed_over = choose_readings(sample, quantities, kind, free, options)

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


def _names_quantities(sample: Sample, column: int) -> bool:
    return sample.count(column) < 10 and {0, 3} <= set(map(reading_rank, sample.texts(column)))


def _meter_column(sample: Sample, free: list[int], chosen: str | None, is_wide: bool) -> list[int]:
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


def _multiplier_column(sample: Sample, free: list[int], chosen: str | None) -> int | None:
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


def _fill_down(sample: Sample, headings: list[int]) -> Table | None:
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


def _separating_columns(sample: Sample, time: TimeColumns, meter: list[int], free: list[int]) -> list[int]:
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
