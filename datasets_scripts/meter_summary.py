"""The line that says what was understood."""

from collections import Counter

import numpy as np

from gridlm.datasets_scripts.meter_days import BadMeter, MeterDays, Repairs
from gridlm.datasets_scripts.read_errors import counted

_MOST_NAMED = 3


def some(parts: list[str], joint: str = "; ") -> str:
    more = [f"and {len(parts) - _MOST_NAMED:,} more"] if len(parts) > _MOST_NAMED else []
    return joint.join(parts[:_MOST_NAMED] + more)


class Tally:
    """Totals over the meters that have been read, each counted once."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self._bad: dict[str, str] = {}
        self._intervals: set[int] = set()
        self._days = 0
        self._range: list[np.datetime64] = []
        self._left_out: list[np.datetime64] = []
        self._causes: Counter[str] = Counter()
        self._repairs: Counter[tuple[str, str]] = Counter()

    def add(self, days: MeterDays | BadMeter, repairs: Repairs) -> None:
        if days.meter in self.seen:
            return
        self.seen.add(days.meter)
        if isinstance(days, BadMeter):
            self._bad[days.meter] = days.reason
            return
        self._intervals.add(days.interval_minutes)
        self._days += len(days.dates)
        dates = [*self._range, days.dates[0], days.dates[-1]]
        self._range = [min(dates), max(dates)]
        self._left_out = sorted({*self._left_out, *days.left_out})[: _MOST_NAMED + 1]
        self._causes += repairs.causes
        self._repairs += repairs.counts

    def parts(self) -> list[str]:
        parts = []
        if self._days:
            parts.append(f"a reading every {' or '.join(map(str, sorted(self._intervals)))} minutes")
            meters = counted(len(self.seen) - len(self._bad), "meter")
            parts.append(f"{meters}, {counted(self._days, 'day')} from {self._range[0]} to {self._range[1]}")
        if self._causes:
            causes = ", ".join(f"{count:,} {cause}" for cause, count in sorted(self._causes.items()))
            dates = f" ({', '.join(map(str, self._left_out))})" if len(self._left_out) <= _MOST_NAMED else ""
            parts.append(f"{counted(self._causes.total(), 'day')} left out{dates}: {causes}")
        elif self._days:
            parts.append("no day left out")
        parts += [f"{counted(count, noun)} {fate}" for (noun, fate), count in sorted(self._repairs.items())]
        if self._bad:
            parts.append(f"{counted(len(self._bad), 'meter')} not usable ({some(sorted(self._bad), ', ')})")
        return parts
