"""One meter's readings, laid out as days of equal length."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from gridlm._common import InputError
from gridlm.datasets_scripts.read_errors import cause, unusable
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.datasets_scripts.stamps import DAY, is_clock_change
from gridlm.datasets_scripts.vocabulary import UNITS

MAX_READINGS = 50_000_000  # of one meter, counting the gaps in its days
_LARGEST = 1e30
_PLACEHOLDERS = (-999, -9999, -99999, -999999, -999.9, -9999.9, -999.99, -9999.99)
_ONE_TIME = cause("one_time", "it has readings for one time only.")


@dataclass(frozen=True)
class MeterDays:
    """One meter's days, in date order."""

    meter: str
    dates: np.ndarray  # (days,) datetime64[D]
    series: np.ndarray  # (days, points) or (days, channels, points), float32, NaN where a reading is missing
    interval_minutes: int
    channels: tuple[str, ...]  # one name if `series` has two dimensions
    left_out: dict[np.datetime64, str]  # days that are not in `dates`, and why


@dataclass(frozen=True)
class BadMeter:
    """A meter whose readings cannot be used."""

    meter: str
    reason: str


@dataclass
class Repairs:
    """What was done to a meter's readings, for the summary."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by what is counted and what happened to it
    causes: Counter[str] = field(default_factory=Counter)  # of the days left out

    def add(self, count: int | np.integer, noun: str, fate: str) -> None:
        if count:
            self.counts[noun, fate] += int(count)


@dataclass(frozen=True)
class _Channel:
    """Readings in time order, each in a slot of its own. Slots count intervals from 1970."""

    slots: np.ndarray
    values: np.ndarray
    bounds: tuple[int, int] | None  # the first and last slot that the file has a row for, even an empty one
    conflicts: np.ndarray  # slots with different readings
    strays: np.ndarray  # slots with a reading that is not on the grid


def build_days(
    meter: str, readings: pa.RecordBatch | None, channels: tuple[str, ...], options: ReadOptions, repairs: Repairs
) -> MeterDays:
    """Raises InputError, with the reason alone, if no day can be judged."""
    fields = {name: readings[name].to_numpy() for name in readings.schema.names} if readings else {}
    if fields:
        fields["value"] = _without_placeholders(fields["value"], repairs)
    if not fields or np.isnan(fields["value"]).all():
        raise unusable(
            "no_numbers", "it has no readings of {name}: they are missing or are not numbers.", name=", ".join(channels)
        )
    interval, phase = _find_grid(fields["minute"][~np.isnan(fields["value"])])
    built = []
    for index, name in enumerate(channels):
        own = (
            fields if len(channels) == 1 else {key: cells[fields["channel"] == index] for key, cells in fields.items()}
        )
        if np.isnan(own["value"]).all():
            raise unusable("no_channel", "it has no readings of {name}. Leave that out of --value.", name=name)
        built.append(_build_channel(own, interval, phase, options.cumulative, repairs))
    return _lay_out(meter, built, channels, interval, options.min_coverage, repairs)


def _without_placeholders(values: np.ndarray, repairs: Repairs) -> np.ndarray:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (low <= -999 or high > _LARGEST):
        return values
    unreal = np.abs(values) > _LARGEST
    # -9999 is a reading only for a meter that exports other amounts too.
    if np.isin((negative := values[(values < 0) & ~unreal]).round(2), _PLACEHOLDERS).all() and len(negative):
        unreal |= values < 0
    repairs.add(unreal.sum(), "value", "such as -9999 or infinity taken as missing")
    return np.where(unreal, np.nan, values)


def _find_grid(minutes: np.ndarray) -> tuple[int, int]:
    """The interval that covers the most time, and the usual remainder of a stamp: 14 for 00:14, 00:29, 00:44."""
    steps = np.diff(minutes)
    if (steps < 0).any():
        steps = np.diff(np.sort(minutes, kind="stable"))
    counts = np.bincount(np.minimum(steps, 61), minlength=62)
    if not counts[1:].any():
        raise InputError(_ONE_TIME)
    if counts[61] > counts[1:61].sum():
        raise unusable(
            "far_apart",
            "its readings are {minutes:.0f} minutes apart, and the limit is 60.",
            minutes=np.median(steps[steps > 0]),
        )
    interval = int((counts[:61] * np.arange(61)).argmax())
    if DAY % interval:
        raise unusable(
            "uneven", "its readings are {minutes} minutes apart, which does not divide a day evenly.", minutes=interval
        )
    return interval, int(np.bincount(minutes[:: len(minutes) // 2000 + 1] % interval).argmax())


def _in_one_unit(values: np.ndarray, units: np.ndarray, repairs: Repairs) -> np.ndarray:
    if units.min() == units.max() or len(names := {UNITS[unit] for unit in np.unique(units)} - {""}) == 1:
        return values
    if len({name.endswith("h") for name in names}) > 1:
        raise unusable(
            "mixed_units", "some of its readings are energy (kWh) and some are power (kW). Give files of one kind."
        )
    repairs.add(1, "meter", "with several units converted to kWh or kW")
    return values * np.array([{"w": 1e-3, "m": 1e3}.get(name[:1], 1) for name in UNITS])[units]


def _is_register(minutes: np.ndarray, values: np.ndarray, named_so: bool) -> bool:
    """A register only counts up, but for a rare reset. A load that climbs all day still falls every day."""
    counting = values > 0
    steps = np.diff(values[counting])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if named_so:
        return bool(falls <= rises / 10)
    return bool(rises >= 10 and falls <= min(rises / 50, np.ptp(minutes) / DAY // 5))


def _build_channel(
    fields: dict[str, np.ndarray], interval: int, phase: int, cumulative: bool | None, repairs: Repairs
) -> _Channel:
    minutes, factors, ends = fields["minute"], fields["factor"], fields["ends"]
    values = _in_one_unit(fields["value"], fields["unit"], repairs)
    if (minutes[1:] < minutes[:-1]).any():
        order = np.argsort(minutes, kind="stable")
        minutes, values, factors, ends = minutes[order], values[order], factors[order], ends[order]
    if cumulative is None:
        cumulative = _is_register(minutes, values, bool(fields["register"].any()))

    slots = (minutes - phase + interval // 2) // interval
    on_grid = np.abs(minutes - phase - slots * interval) <= interval // 5
    if not cumulative and phase <= interval // 5:  # a register's stamp is an instant, whatever the file calls it
        slots = slots - ends
    bounds = None if cumulative else (int(slots.min()), int(slots.max()))
    known = ~np.isnan(values)
    strays = slots[known & ~on_grid]
    repairs.add(len(strays), "reading", "between the intervals left out")
    if not (kept := known & on_grid).all():
        slots, values, factors = slots[kept], values[kept], factors[kept]
    conflicts = slots[:0]
    if (slots[1:] <= slots[:-1]).any():
        firsts, values, conflicts = _merge_repeats(slots, values, interval, not cumulative, repairs)
        slots, factors = slots[firsts], factors[firsts]
    if cumulative:
        repairs.add(1, "register", "turned into use per interval (see --cumulative)")
        slots, values, factors = slots[:-1], _register_steps(slots, values, repairs), factors[1:]
    values = values * factors
    return _Channel(slots, np.where(np.abs(values) > _LARGEST, np.nan, values), bounds, conflicts, strays)


def _merge_repeats(
    slots: np.ndarray, values: np.ndarray, interval: int, may_average: bool, repairs: Repairs
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A reading of each slot in slot order, the slots' values, and the slots whose readings contradict each other."""
    order = np.argsort(slots, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(slots[order]) > 0])
    low, high = np.minimum.reduceat(values[order], starts), np.maximum.reduceat(values[order], starts)
    merged, differ = slots[order][starts], high - low > 1e-6 * np.abs(high)
    days, minutes = np.divmod(merged[differ].astype(np.int64) * interval, DAY)
    _, day_of, per_day = np.unique(days, return_inverse=True, return_counts=True)
    twice = is_clock_change(days) & (minutes < 240) & (per_day[day_of] * interval <= max(60, interval))
    values = (low + high) / 2
    values[np.flatnonzero(differ)[~(twice & may_average)]] = np.nan
    repairs.add(len(slots) - len(merged) - differ.sum(), "repeated reading", "merged")
    repairs.add(
        len(np.unique(days[twice])), "repeated hour", f"of a clock change {'averaged' if may_average else 'left out'}"
    )
    repairs.add((~twice).sum(), "time", "with conflicting readings taken as missing")
    return order[starts], values, merged[differ][~twice]


def _register_steps(slots: np.ndarray, values: np.ndarray, repairs: Repairs) -> np.ndarray:
    """What was used from each slot to the next, or NaN where a gap or a reset hides it."""
    steps = np.diff(values)
    falls = steps < 0
    if falls.sum() <= len(steps) / 10:  # else it is a net register, which export winds back
        repairs.add(falls.sum(), "fall", "of a register taken as missing")
        # A wrong reading makes a fall and a leap, in either order, and a failed one reads as zero.
        failed = (values == 0) & (np.fmax.accumulate(values) > 0)
        steps[falls | np.r_[falls[1:], False] | np.r_[False, falls[:-1]] | failed[:-1]] = np.nan
    return np.where(np.diff(slots) == 1, steps, np.nan)


def _lay_out(
    meter: str, built: list[_Channel], channels: tuple[str, ...], interval: int, coverage: float, repairs: Repairs
) -> MeterDays:
    points = DAY // interval
    bounds = [slot for channel in built for slot in channel.bounds or (*channel.slots[:1], *channel.slots[-1:])]
    if not bounds:
        raise InputError(_ONE_TIME)
    first, count = min(bounds) // points, max(bounds) // points - min(bounds) // points + 1

    def per_day(slots: np.ndarray) -> np.ndarray:
        return np.bincount((slots // points - first).clip(0, count - 1), minlength=count)

    known = np.min([per_day(channel.slots[~np.isnan(channel.values)]) for channel in built], axis=0)
    conflicts = np.max([per_day(channel.conflicts) for channel in built], axis=0)
    strays = np.max([per_day(channel.strays) for channel in built], axis=0)
    kept = (known >= coverage * points - 1e-9) & (strays <= points / 5)
    left_out: dict[np.datetime64, str] = {}
    for day in np.flatnonzero(~kept):
        if strays[day] > points / 5:
            kind = "at another interval"
            reason = cause("other_interval", "its readings are not {minutes} minutes apart", minutes=interval)
        elif conflicts[day] > (points - known[day]) / 2:
            kind = "with conflicting readings"
            reason = cause("conflicts", "{count} of its times have conflicting readings", count=conflicts[day])
        elif known[day]:
            kind = "with too few readings"
            reason = cause("few_readings", "only {count} of {points} readings", count=known[day], points=points)
        else:
            kind, reason = "with no readings", cause("no_readings", "no readings")
        left_out[np.datetime64(int(first + day), "D")] = reason
        repairs.causes[kind] += 1
    if not kept.any():
        if "with conflicting readings" in repairs.causes:
            time = np.datetime64(int(np.concatenate([channel.conflicts for channel in built])[0]) * interval, "m")
            raise unusable(
                "all_conflicts",
                "it has different readings for the same time, first at {time}. If the rows are of several meters or "
                "quantities, give --meter, --value or --sheet.",
                time=time,
            )
        date = np.datetime64(int(first + known.argmax()), "D")
        raise unusable(
            "no_day",
            "no day can be judged; the fullest is {date}: {why}. See --min-coverage.",
            date=date,
            why=left_out[date],
        )
    if kept.sum() * points * len(built) > MAX_READINGS:
        raise unusable(
            "too_long",
            "it has more than the limit of {limit:,} readings. Give fewer years or channels.",
            limit=MAX_READINGS,
        )

    rows = np.where(kept, np.cumsum(kept) - 1, -1)  # days left out all land in a spare last row
    series = np.full((kept.sum() + 1, len(built), points), np.nan, np.float32)
    for index, channel in enumerate(built):
        days = channel.slots // points
        series[rows[days - first], index, channel.slots - days * points] = channel.values
    dates = (first + np.flatnonzero(kept)).astype("datetime64[D]")
    return MeterDays(meter, dates, series[:-1, 0] if len(built) == 1 else series[:-1], interval, channels, left_out)
