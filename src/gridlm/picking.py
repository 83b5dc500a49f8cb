"""Which of a meter's days are most worth labelling."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Literal

import numpy as np
from sklearn.metrics import euclidean_distances

from gridlm.fleet.curves import oddness, standardise

Reason = Literal["typical", "odd", "uncertain"]


def pick_days(
    features: np.ndarray, count: int, known: Sequence[int] = (), doubt: np.ndarray | None = None
) -> list[tuple[int, Reason]]:
    """Pick rows of (days, features), other than the `known` ones, taking the reasons in turn.

    `doubt` is how unsure a classifier taught by the known days is of each day.
    """
    distances = euclidean_distances(standardise(features))
    odd = oddness(distances)
    free = ~np.isin(np.arange(len(features)), known)
    to_chosen = distances[~free].min(axis=0, initial=distances.max())
    reasons: tuple[Reason, ...] = ("typical", "odd") if doubt is None else ("uncertain", "odd", "typical")
    picks = []
    for reason in islice(cycle(reasons), min(count, int(free.sum()))):
        if reason == "typical":  # the day that brings the others closest to a chosen one (greedy k-medoids)
            worth = (to_chosen - distances).clip(min=0) @ (odd <= np.quantile(odd, 0.8))
        elif reason == "odd":
            worth = np.minimum(odd, to_chosen)
        else:
            worth = np.asarray(doubt) * to_chosen
        place = int(np.where(free, worth, -1).argmax())
        picks.append((place, reason))
        free[place], to_chosen = False, np.minimum(to_chosen, distances[place])
    return picks
