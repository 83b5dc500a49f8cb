"""How one meter's examples are restated for another meter.

Meters differ in shape as well as in size, so another meter's normal day, however scaled, is not this meter's. An
example of an ordinary class is therefore replaced by the day that stands to this meter's history as the example
stands to its own. An example of a fault has no such counterpart, and is only brought to this meter's size.
"""

from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import euclidean_distances

from gridlm.datasets_scripts.meters import MeterDays
from gridlm.datasets_scripts.read_errors import unusable
from gridlm.estimator import MICLClassifier
from gridlm.fleet.curves import oddness, standardise, usual_day
from gridlm.fleet.examples import Example, history_places
from gridlm.fleet.label_names import fault_classes, normal_classes
from gridlm.modeling.series import resample

SHORTEST_HISTORY = 7
# Ranks of oddness within a meter, from 0 to 1: of a class's examples on average, and of a day that stands in.
ORDINARY_CLASS, ORDINARY_DAY = 0.75, 0.9


def _standing(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each day's features against those of the others, and its rank by oddness."""
    features = standardise(MICLClassifier().embed(series))
    return features, rankdata(oddness(euclidean_distances(features)), method="min") / len(series)


def _size(history: np.ndarray) -> np.ndarray:
    """The usual size of a reading on each channel; that of all channels for one that is usually idle."""
    sizes = np.abs(usual_day(history)).mean(axis=-1, keepdims=True)
    return np.where(sizes > 0, sizes, sizes.mean())


class SharedExamples:
    """Examples from the labelled meters, each measured against its own meter's history."""

    def __init__(self, examples: list[Example]) -> None:
        self._measured: list[tuple[Example, np.ndarray]] = []  # at size 1, with its features
        ranks: dict[str, list[float]] = {}
        for _, group in groupby(sorted(examples, key=lambda example: example.meter), lambda example: example.meter):
            own = list(group)
            if not (size := _size(own[0].history)).any():
                continue
            features, odd = _standing(np.concatenate([[example.series for example in own], own[0].history]))
            for example, row, rank in zip(own, features, odd, strict=False):
                self._measured.append((replace(example, series=example.series / size), row))
                ranks.setdefault(example.label, []).append(rank)
        mean_ranks = {label: float(np.mean(ranks[label])) for label in ranks.keys() - fault_classes(ranks)}
        limit = max(ORDINARY_CLASS, min(mean_ranks.values(), default=0))
        self._ordinary = normal_classes(ranks) or {label for label, rank in mean_ranks.items() if rank <= limit}

    def __len__(self) -> int:
        return len(self._measured)

    def restate(self, days: MeterDays) -> list[Example]:
        """The examples as they would look on this meter."""
        places = history_places(days)
        history = days.series[places]
        fitting = [
            (example, row) for example, row in self._measured if example.series.shape[:-1] == history.shape[1:-1]
        ]
        if not fitting:
            raise unusable(
                "no_labels", "it has no labels, and no usable meter with its channels has any. Label some of its days."
            )
        if len(history) < SHORTEST_HISTORY:
            raise unusable(
                "short_history",
                "it has no labels of its own, and other meters' labels need {needed} days of its history, not {days}. "
                "Label some of its days, or give a longer period.",
                needed=SHORTEST_HISTORY,
                days=len(history),
            )
        if not (size := _size(history)).any():
            raise unusable(
                "idle", "its usual day is zero throughout, so other meters' labels cannot be measured against it."
            )
        features, odd = _standing(history)
        # A day stands in twice only when every ordinary day has had its turn.
        turns = np.where(odd <= ORDINARY_DAY, 0, np.inf)
        restated = []
        for example, row in fitting:
            if example.label in self._ordinary:
                day = np.lexsort((np.square(features - row).sum(axis=1), turns))[0]
                turns[day] += 1
                restated.append(Example(days.meter, days.dates[places[day]], example.label, history[day], history))
            else:
                series = resample(example.series, history.shape[-1]).astype(history.dtype) * size
                restated.append(replace(example, series=series))
        return restated
