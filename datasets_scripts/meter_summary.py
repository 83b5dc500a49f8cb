"""The line that says what was understood."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gridlm.datasets_scripts.meter_days import MeterDays, Repairs
from gridlm.datasets_scripts.read_errors import counted

_MOST_NAMED = 3


def some(parts: list[str], joint: str = "; ") -> str:
    more = [f"and {len(parts) - _MOST_NAMED:,} more"] if len(parts) > _MOST_NAMED else []
    return joint.join(parts[:_MOST_NAMED] + more)


class Account(NamedTuple):
    """What the summary needs to know of a usable meter."""

    interval: int
    days: int
    first: np.datetime64
    last: np.datetime64
    left_out: list[np.datetime64]  # the first few
    repairs: Repairs


def account_of(days: MeterDays, repairs: Repairs) -> Account:
    left_out = sorted(days.left_out)[: _MOST_NAMED + 1]
    return Account(days.interval_minutes, len(days.dates), days.dates[0], days.dates[-1], left_out, repairs)


def summarise(accounts: Mapping[str, Account | None]) -> list[str]:
    """The totals over some meters, in words. None stands for one that is not usable."""
    usable = [account for account in accounts.values() if account is not None]
    causes: Counter[str] = Counter()
    repairs: Counter[tuple[str, str]] = Counter()
    for account in usable:
        causes.update(account.repairs.causes)
        repairs.update(account.repairs.counts)
    parts = []
    if usable:
        intervals, days, firsts, lasts, left_out, _ = zip(*usable, strict=True)
        parts.append(f"a reading every {' or '.join(map(str, sorted(set(intervals))))} minutes")
        parts.append(f"{counted(len(usable), 'meter')}, {counted(sum(days), 'day')} from {min(firsts)} to {max(lasts)}")
        dates = sorted(set().union(*left_out))
        named = f" ({', '.join(map(str, dates))})" if len(dates) <= _MOST_NAMED else ""
        why = ", ".join(f"{count:,} {cause}" for cause, count in sorted(causes.items()))
        parts.append(f"{counted(causes.total(), 'day')} left out{named}: {why}" if causes else "no day left out")
    parts += [f"{counted(count, noun)} {fate}" for (noun, fate), count in sorted(repairs.items())]
    if bad := sorted(name for name, account in accounts.items() if account is None):
        parts.append(f"{counted(len(bad), 'meter')} not usable ({some(bad, ', ')})")
    return parts
