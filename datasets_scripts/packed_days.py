"""Rows of a day each that are an hour short or long on the day when clocks change, under a header of 24 hours."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from gridlm.datasets_scripts.cells import as_text, filled
from gridlm.datasets_scripts.day_axis import find_axes
from gridlm.datasets_scripts.stamps import DAY, NONE, clocks_go_forward, is_clock_change, parse_counted

Scan = Callable[[Sequence[int]], Iterable[dict[int, pa.Array]]]


def number_packed_days(names: list[str], scan: Scan) -> list[str]:
    """The names, with the times of day turned into period numbers if some row has 92 or 100 values from the left.

    A value's column then tells how much time has passed since midnight, and not what the clock showed.
    """
    axes = find_axes(names)
    if len(axes) != 1 or len(axes[0].positions) % 24:
        return names
    (axis,) = axes
    first, end, hour = axis.positions[0], axis.positions[-1] + 1, len(axis.positions) // 24
    if end - first != 24 * hour or set(np.diff(axis.minutes)) != {DAY / (24 * hour)}:
        return names
    spare = range(end, end + hour) if len(names) >= end + hour and not any(names[end:]) else range(0)
    last_hour = range(end - hour, end)
    is_short = is_long = False
    for batch in scan([*range(first), end - hour - 1, *last_hour, *spare]):
        keys = [batch[column] for column in range(first)]
        stops_early = filled(batch[end - hour - 1]) & ~np.any([filled(batch[column]) for column in last_hour], axis=0)
        is_short |= any(_is_dated(keys, row, clocks_go_forward) for row in np.flatnonzero(stops_early).tolist())
        for row in np.flatnonzero(np.any([filled(batch[column]) for column in spare], axis=0)).tolist():
            if not _is_dated(keys, row, is_clock_change):
                return names  # a stray cell, and no repeated hour
            is_long = True
    if not (is_long or (is_short and not axis.period)):
        return names
    count = end - first + hour * is_long
    return [*names[:first], *(f"{axis.stem} {n + 1}".strip() for n in range(count)), *names[first + count :]]


def _is_dated(keys: list[pa.Array], row: int, on: Callable[[np.ndarray], np.ndarray]) -> bool:
    days = {day for column in keys for day in parse_counted(as_text(column[row].as_py()))[:3]} - {NONE}
    return bool(on(np.array(list(days), int)).any())
