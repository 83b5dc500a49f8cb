"""Which of a meter's days are most worth labelling."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Literal

import numpy as np
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin_min

from gridlm.datasets_scripts.meters import MeterDays
from gridlm.estimator import MICLClassifier
from gridlm.fleet.curves import evenly_spaced, oddness, standardise
from gridlm.fleet.lessons import Lesson
from gridlm.fleet.results import unlabelled_mask

Reason = Literal["typical", "odd", "uncertain"]

YARDSTICK_DAYS = 1500  # a longer history is measured against this many of its days, so time grows only linearly


def pick_for_meter(template: MICLClassifier, days: MeterDays, lesson: Lesson, count: int) -> list[tuple[int, Reason]]:
    """The places of the days to label next, beyond the lesson's."""
    unlabelled = unlabelled_mask(days, lesson)
    doubt = None
    if len(set(lesson.labels)) > 1 and unlabelled.any():
        classifier = template.fit(lesson.series, lesson.labels, days.series[unlabelled])
        doubt = 1 - classifier.predict_proba(days.series).max(axis=1)
    return pick_days(template.embed(days.series), count, np.flatnonzero(~unlabelled).tolist(), doubt)


def pick_days(
    features: np.ndarray, count: int, known: Sequence[int] = (), doubt: np.ndarray | None = None
) -> list[tuple[int, Reason]]:
    """Pick rows of (days, features), other than the `known` ones, taking the reasons in turn.

    `doubt` is how unsure a classifier taught by the known days is of each day.
    """
    features = standardise(features)
    yardstick = evenly_spaced(len(features), YARDSTICK_DAYS)
    distances = euclidean_distances(features, features[yardstick])
    odd = oddness(distances)
    free = ~np.isin(np.arange(len(features)), known)
    to_chosen = np.full(len(features), distances.max())
    if not free.all():
        to_chosen = pairwise_distances_argmin_min(features, features[~free])[1].astype(distances.dtype)
    reasons: tuple[Reason, ...] = ("typical", "odd") if doubt is None else ("uncertain", "odd", "typical")
    picks = []
    for reason in islice(cycle(reasons), min(count, int(free.sum()))):
        if reason == "typical":  # the day that brings the others closest to a chosen one (greedy k-medoids)
            worth = (to_chosen[yardstick] - distances).clip(min=0) @ (odd <= np.quantile(odd, 0.8))[yardstick]
        elif reason == "odd":
            worth = np.minimum(odd, to_chosen)
        else:
            worth = np.asarray(doubt) * to_chosen
        place = int(np.where(free, worth, -1).argmax())
        picks.append((place, reason))
        free[place], to_chosen = False, np.minimum(to_chosen, np.linalg.norm(features - features[place], axis=1))
    return picks
