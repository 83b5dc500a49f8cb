"""Day curves as the coordinates of small SVG charts, and the hours in which two days differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridlm.modeling.series import resample

HEIGHT = 200  # whole-number coordinates keep a fleet's page small
MOST_POINTS = 288

Line = tuple[str, np.ndarray]  # CSS classes, and a day of (points,) or (channels, points)


@dataclass(frozen=True)
class Panel:
    """One channel of a chart."""

    channel: str
    width: int
    top: str
    bottom: str
    paths: list[tuple[str, str]]  # CSS classes and SVG path data


@dataclass(frozen=True)
class Stretch:
    """Whole hours in which a day lies above or below another."""

    start: int
    end: int
    higher: bool


def panels(lines: Sequence[Line], channels: Sequence[str], scale_by: Sequence[np.ndarray] = ()) -> list[Panel]:
    """Draw days over one another, a panel per channel. The axis covers `scale_by` too, so that charts can share it."""
    points = min(lines[0][1].shape[-1], MOST_POINTS)
    days = np.stack([np.atleast_2d(resample(day, points)) for day in (*(day for _, day in lines), *scale_by)])
    drawn = []
    for channel, curves in zip(channels, days.swapaxes(0, 1), strict=True):
        readings = curves[np.isfinite(curves)]
        bottom, top = -_round_up(-readings.min(initial=0)), _round_up(readings.max(initial=0))
        top = top if top > bottom else 1
        heights = np.rint((top - curves) / (top - bottom) * HEIGHT)
        paths = [(style, _path(row)) for (style, _), row in zip(lines, heights, strict=False)]
        name = channel if len(channels) > 1 else ""
        drawn.append(Panel(name, points, f"{top:,.10g}", f"{bottom + 0:,.10g}", paths))
    return drawn


def _round_up(value: float) -> float:
    if value <= 0:
        return 0
    step = 10 ** np.floor(np.log10(float(value))) / 2
    return float(np.ceil(value / step - 1e-6) * step)


def _path(heights: np.ndarray) -> str:
    """A line that breaks where readings are missing."""
    present = np.isfinite(heights)
    return "".join(
        f"M{start + 0.5} {heights[start]:.0f}l0 0"
        + "".join(map(" 1{:+}".format, np.diff(heights[start:end]).astype(int).tolist()))
        for start, end in _runs(present)
    )


def _runs(mask: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def nearest(day: np.ndarray, others: Sequence[np.ndarray]) -> int:
    """The curve that lies closest to `day`, over the readings that both have."""
    gaps = np.ma.masked_invalid(np.abs(np.stack(others) - day)).reshape(len(others), -1)
    return int(gaps.mean(axis=1).filled(np.inf).argmin())


def differing_hours(day: np.ndarray, other: np.ndarray) -> list[Stretch]:
    """Up to two stretches of hours in which the days differ by at least half of their largest hourly difference."""
    hourly = np.nan_to_num(np.atleast_2d(resample(day - other, 24)))
    gap = hourly[np.abs(hourly).argmax(axis=0), np.arange(24)]  # the channel that differs most, hour by hour
    limit = np.abs(gap).max() / 2
    stretches = [Stretch(start, end, sign > 0) for sign in (1, -1) for start, end in _runs(sign * gap > limit)]
    largest = sorted(stretches, key=lambda hours: -np.abs(gap[hours.start : hours.end]).sum())[:2]
    return sorted(largest, key=lambda hours: hours.start)
