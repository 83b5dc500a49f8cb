"""Labels that divide a day: 00:15, T0015, 00:00-00:15, P1 to P96, 1时 to 24时."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridlm.datasets_scripts.stamps import CLOCK, DAY, NONE, clock_minute, parse_stamp

_POINTS_PER_DAY = (24, 48, 72, 96, 144, 240, 288, 480, 720, 1440)
_FEWEST_LABELS = 12
_LONGEST_LABEL = 200


@dataclass(frozen=True)
class DayAxis:
    """Labels of one series, such as the 96 columns of a day."""

    stem: str  # what the labels have in common besides the time, such as 'kWh'
    positions: tuple[int, ...]  # of the labels in the sequence that was searched
    minutes: tuple[int, ...]
    period: int | None = None  # the length of numbered periods, whose `minutes` have elapsed since midnight
    is_ranges: bool = False


def _split(label: str) -> tuple[str, str, float] | None:
    """A label's form ('clock', 'range' or 'number'), its stem, and its minute or number."""
    if len(label) > _LONGEST_LABEL:
        return None
    label = unicodedata.normalize("NFKC", label)
    stamp = parse_stamp(label)
    if stamp.has_date:
        return None
    if stamp.minute != NONE:
        return "range" if stamp.is_range else "clock", "", stamp.minute
    if clocks := list(CLOCK.finditer(label)):
        stem = label[: clocks[0].start()] + label[clocks[-1].end() :]
        return "range" if len(clocks) > 1 else "clock", stem, clock_minute(clocks[0])
    if re.fullmatch(r"0[.,]\d+", label):
        return "number", "", float(label.replace(",", "."))
    if number := re.fullmatch(r"(.*?)(\d\d_\d\d(?!\d)|(?<!\d)\d{1,4})(\D*)", label):
        return "number", number[1] + number[3], int(number[2])
    return None


def _from_numbers(numbers: np.ndarray) -> tuple[np.ndarray, int | None] | None:
    """The minutes that numbers stand for, and the length of a period if they count periods."""
    low, high, count = numbers.min(), numbers.max(), len(np.unique(numbers))
    if high <= 1:  # a spreadsheet's fractions of a day
        minutes = numbers * DAY
        return (minutes.round(), None) if np.allclose(minutes, minutes.round(), atol=0.02) else None
    if (numbers % 1).any():
        return None
    if low in (0, 1) and count > 0.9 * (high - low):
        for points in _POINTS_PER_DAY:
            # One more point closes the day at 24:00. One more hour is for the day when clocks go back.
            if high - low + 1 in (points, points + 1, points + points // 24):
                closes_day = high - low == points and (low == 0 or points > 24)
                return (numbers - low) * (DAY // points), None if closes_day else DAY // points
    if 2300 <= high <= 2400 and (numbers % 100 < 60).all():
        return numbers // 100 * 60 + numbers % 100, None
    step = np.gcd.reduce(numbers.astype(int))
    return (numbers, None) if 1 < step <= 60 and high in (DAY - step, DAY) else None


def _past_midnight(minutes: np.ndarray) -> np.ndarray:
    """Count on where columns pass midnight, as in 23:45, 00:00."""
    steps = np.diff(minutes)
    if np.median(steps) < 0:
        return _past_midnight(minutes[::-1])[::-1]
    return minutes + DAY * np.r_[0, np.cumsum(steps <= 60 - DAY)]


def find_axes(labels: Sequence[str], in_order: bool = True) -> list[DayAxis]:
    """The series among the labels. `in_order` says that they run through the day, as a header's do."""
    if len(labels) < _FEWEST_LABELS:
        return []
    groups: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
    for position, label in enumerate(labels):
        if (parts := _split(label)) and parts[2] != NONE:
            groups[parts[0], parts[1].strip(" _-()[]")].append((position, parts[2]))
    axes = []
    for (form, stem), members in groups.items():
        numbers = np.array([number for _, number in members])
        if len(np.unique(numbers)) < _FEWEST_LABELS:
            continue
        if found := _from_numbers(numbers) if form == "number" else (numbers, None):
            minutes, period = found
            if in_order and period is None:
                minutes = _past_midnight(minutes)
            positions = tuple(position for position, _ in members)
            axes.append(DayAxis(stem, positions, tuple(map(int, minutes)), period, form == "range"))
    return axes
