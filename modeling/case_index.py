"""Finds the past cases that are similar to a fault, or that none is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer

from .case_store import Case
from .case_terms import count_terms

NEIGHBOURS = 40
# Chosen by cross-validation on training cases; docs/drafting.md says what they mean.
LEAST_SIMILARITY = 0.08  # of the nearest case
LEAST_QUOTED_SIMILARITY = 0.04
LEAST_FAMILIARITY = 0.6
SURE_SIMILARITY = 0.35  # outweighs unfamiliar terms, of which a short fault needs only one
EQUIPMENT_BONUS = 0.05
SCORES_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class Match:
    case: Case
    similarity: float  # with a bonus for the same equipment
    quotable: bool


def equipment_of(case: Mapping[str, Any]) -> str:
    """One of the seven named kinds, or else the equipment's own name, which may be empty."""
    return case["equipment_name"].casefold() if case["equipment"] == "other" else case["equipment"]


def _share_known(counts: csr_array, is_known: np.ndarray) -> np.ndarray:
    known = csr_array((is_known[counts.indices].astype(np.float32), counts.indices, counts.indptr), counts.shape)
    return known.sum(1) / np.diff(counts.indptr).clip(min=1)


class CaseIndex:
    """Similarity is the mean of two TF-IDF cosines: to a case's fault, and to its title, fault and strategy.

    It is built from the cases whenever they are loaded, so it cannot go stale.
    """

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = list(cases)
        faults = count_terms([case["fault"] for case in cases])
        counts = faults + count_terms([f"{case['title']}\n{case['strategy']}" for case in cases])
        self._weigh = TfidfTransformer(sublinear_tf=True).fit(counts)
        self._columns = ((self._weigh.transform(faults) + self._weigh.transform(counts)) / 2).T.tocsr()
        self._uses = np.bincount(counts.indices, minlength=counts.shape[1])
        # How much of a usual fault the other cases know.
        self._usual_familiarity = np.median(_share_known(faults, self._uses > 1))
        self._equipment = np.array([equipment_of(case) for case in cases])

    def search(self, faults: Sequence[Mapping[str, Any]]) -> Iterator[list[Match]]:
        """For each fault its nearest cases, best first, or none if nothing is similar."""
        step = SCORES_AT_ONCE // len(self.cases) + 1
        for start in range(0, len(faults), step):
            part = faults[start : start + step]
            counts = count_terms([fault["fault"] for fault in part])
            familiar = _share_known(counts, self._uses > 0) >= LEAST_FAMILIARITY * self._usual_familiarity
            cosines = (self._weigh.transform(counts) @ self._columns).toarray()
            for fault, row, is_familiar in zip(part, cosines, familiar, strict=True):
                yield self._nearest(equipment_of(fault), row) if is_familiar or row.max() >= SURE_SIMILARITY else []

    def _nearest(self, equipment: str, cosines: np.ndarray) -> list[Match]:
        same = (self._equipment == equipment) & bool(equipment)
        # What mends a breaker may harm a transformer, so other equipment is quoted only if the archive has no better.
        quotable = (same if same.any() else ~same) & (cosines >= LEAST_QUOTED_SIMILARITY)
        if cosines.max() < LEAST_SIMILARITY or not quotable.any():
            return []
        scores = cosines + EQUIPMENT_BONUS * same
        top = np.argpartition(-scores, min(NEIGHBOURS, len(scores)) - 1)[:NEIGHBOURS]
        top = np.union1d(top, np.where(quotable, scores, -1).argmax())
        ranked = top[np.argsort(-scores[top], kind="stable")]
        return [Match(self.cases[index], float(scores[index]), bool(quotable[index])) for index in ranked]
