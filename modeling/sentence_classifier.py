"""Gives each sentence of a report its role, from its own words and from the order in which reports tell things."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

UNKNOWN = -1  # no heading says
CAUSE_OR_STRATEGY = -2  # under a heading such as 分析处理
_POSSIBLE = np.array([*np.eye(4), [0, 0, 1, 1], [1, 1, 1, 1]])  # by label: fault, findings, cause, strategy


class Report(NamedTuple):
    sentences: Sequence[str]
    breaks: Sequence[int]  # the kind of break before each sentence; 0 within a paragraph
    roles: Sequence[int]  # an index, or one of the two negative labels

    def unlabelled(self) -> "Report":
        return self._replace(roles=[UNKNOWN] * len(self.roles))


Scorer = Callable[[Report], np.ndarray]  # how well each sentence suits each role: (sentences, roles)


class Beliefs(NamedTuple):
    roles: np.ndarray  # probabilities: (sentences, roles)
    moves: np.ndarray  # expected counts: (kinds of break, roles, roles)
    log_total: float  # of the weights of all sequences of roles


class Chains:
    """Reports that are not empty, laid end to end, so that all of them take each step together."""

    def __init__(self, reports: Sequence[Report]) -> None:
        self.breaks = np.concatenate([report.breaks for report in reports])
        self.possible = _POSSIBLE[np.concatenate([report.roles for report in reports])]
        places = np.concatenate([np.arange(len(report.breaks)) for report in reports])
        self.first, *self.later = np.split(np.argsort(places), np.bincount(places).cumsum()[:-1])

    def infer(self, scores: np.ndarray, start: np.ndarray, transitions: np.ndarray) -> Beliefs:
        """The forward-backward algorithm."""
        steps = transitions[self.breaks] * scores[:, None]  # (sentences, role before, role)
        forward, backward = start * scores, np.ones_like(scores)
        totals = forward.sum(1, keepdims=True)
        forward /= totals
        for rows in self.later:
            reached = np.einsum("si,sij->sj", forward[rows - 1], steps[rows])
            totals[rows] = reached.sum(1, keepdims=True)
            forward[rows] = reached / totals[rows]
        steps /= totals[..., None]
        for rows in reversed(self.later):
            backward[rows - 1] = np.einsum("sij,sj->si", steps[rows], backward[rows])
        pairs = np.roll(forward, 1, axis=0)[..., None] * steps * backward[:, None]
        pairs[self.first] = 0
        moves = np.tensordot(np.eye(len(transitions))[self.breaks].T, pairs, 1)
        return Beliefs(forward * backward, moves, np.log(totals).sum())


@dataclass(frozen=True)
class SentenceClassifier:
    """A chain of roles. The weight of a sequence is the product of its start, its scores and its transitions."""

    score: Scorer
    start: np.ndarray  # (roles,)
    transitions: np.ndarray  # (kinds of break, roles, roles)

    def __call__(self, report: Report) -> np.ndarray:
        """The probability of each role, given those that headings settle: (sentences, roles)."""
        chains = Chains([report])
        return chains.infer((self.score(report) + 1e-9) * chains.possible, self.start, self.transitions).roles
