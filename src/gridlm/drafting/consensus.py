"""Chooses the sentences that agree most with a weighted set of strategies: minimum Bayes risk decoding over sets."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from gridlm.modeling.case_terms import SINGLES, count_terms

PAIR_WEIGHT = 1.5  # pairs of terms say more about meaning than single terms
# A long sentence gains more merely by being long. The search runs once for each power of length to divide gains by.
LENGTH_POWERS = (0.0, 0.7)
NEW_SOURCE_DISCOUNT = 0.05  # a draft from few sources hangs together better
REPEAT = 0.5  # a sentence is a repeat if the draft has more than this share of its pairs


class Consensus:
    """A draft's agreement is its mean F1 against the voters, in terms and pairs of terms. No text may be blank."""

    def __init__(self, candidates: Sequence[str], voters: Sequence[str], votes: np.ndarray) -> None:
        own, theirs = count_terms(candidates), count_terms(voters)
        terms, self.places = np.unique(own.indices, return_inverse=True)
        self.counts, self.bounds, self.is_pair = own.data, own.indptr, own.indices >= SINGLES
        self.lengths = self._totals(own.data * ~self.is_pair)
        self.votes = votes / votes.sum()
        self.voter_lengths = np.add.reduceat(theirs.data * (theirs.indices < SINGLES), theirs.indptr[:-1])
        found = np.searchsorted(terms, theirs.indices).clip(max=len(terms) - 1)
        shared, rows = terms[found] == theirs.indices, np.repeat(np.arange(len(voters)), np.diff(theirs.indptr))
        self.wanted = np.zeros((len(terms), len(voters)), np.float32)
        self.wanted[found[shared], rows[shared]] = theirs.data[shared]
        weights = np.where(self.is_pair, PAIR_WEIGHT, 1).astype(np.float32)
        self.weighted_sum = csr_array((weights, np.arange(len(weights)), self.bounds))

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """Sum, for each candidate, a value that each of its terms has."""
        return np.add.reduceat(values.astype(np.float32), self.bounds[:-1])

    def choose(self, trust: np.ndarray, sources: np.ndarray) -> list[int]:
        """The candidates to write. What a candidate matches counts by its `trust`, from 0 to 1."""
        return max((self._search(trust, sources, power) for power in LENGTH_POWERS), key=lambda found: found[0])[1]

    def _search(self, trust: np.ndarray, sources: np.ndarray, power: float) -> tuple[float, list[int]]:
        chosen: list[int] = []
        wanted, written = self.wanted.copy(), np.zeros(len(self.wanted), bool)
        counts, pairs = self.counts[:, None], self._totals(self.is_pair)
        matched, length, agreement = np.zeros(len(self.votes)), 0.0, 0.0
        while True:
            credit = trust * np.where(np.isin(sources, sources[chosen]), 1, 1 - NEW_SOURCE_DISCOUNT)
            gains = self.weighted_sum @ np.minimum(wanted.take(self.places, 0), counts) * credit[:, None]
            after = (matched + gains) / (length + self.lengths[:, None] + self.voter_lengths) @ self.votes
            worth = (after - agreement) / self.lengths**power
            worth[self._totals(written[self.places] & self.is_pair) > REPEAT * pairs] = 0
            worth[chosen] = 0
            best = int(worth.argmax())
            if worth[best] <= 0:
                return agreement, chosen
            chosen.append(best)
            matched, length, agreement = matched + gains[best], length + self.lengths[best], after[best]
            span = slice(*self.bounds[best : best + 2])
            wanted[self.places[span]] = np.maximum(wanted[self.places[span]] - counts[span], 0)
            written[self.places[span]] = True
