"""Plain measures of a meter's days against its own history."""

import numpy as np

NEIGHBOURS = 0.05  # a day is odd if even its nearest days, this share of all, are far from it


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """The places of at most `most` of `count` days."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def usual_day(series: np.ndarray) -> np.ndarray:
    """The median of each time of day, over the days on which the meter read anything but zero."""
    live = series[np.nan_to_num(series).reshape(len(series), -1).any(axis=1)]
    if not len(live):
        return np.zeros_like(series[0])
    ordered = np.sort(live, axis=0)  # NaN sorts last, and this is much quicker than np.nanmedian
    middle = np.isfinite(live).sum(axis=0, keepdims=True) // 2
    return np.nan_to_num(np.take_along_axis(ordered, middle, axis=0)[0])


def standardise(features: np.ndarray) -> np.ndarray:
    """Each of (days, features) as a distance from the meter's median, in units of its usual deviation."""
    centred = features - np.median(features, axis=0)
    spread = np.abs(centred).mean(axis=0)
    return centred / np.where(spread > 1e-4, spread, np.inf)


def oddness(distances: np.ndarray) -> np.ndarray:
    """How far each day is from its neighbours, given its distances to all days or to a sample of them."""
    neighbours = min(max(2, round(NEIGHBOURS * distances.shape[1])), distances.shape[1] - 1)
    return np.partition(distances, neighbours, axis=1)[:, neighbours]
