"""Gives each sentence of a report its role, from its own words and from the order in which reports tell things."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

UNKNOWN = -1


class Report(NamedTuple):
    sentences: Sequence[str]
    breaks: Sequence[int]  # the kind of break before each sentence; 0 within a paragraph
    roles: Sequence[int]  # UNKNOWN where no heading says


Scorer = Callable[[Report], np.ndarray]  # the likelihood of each sentence under each role: (sentences, roles)


@dataclass(frozen=True)
class SentenceClassifier:
    """A hidden Markov model whose states are the roles and whose emissions come from `score`."""

    score: Scorer
    start: np.ndarray  # (roles,)
    transitions: np.ndarray  # (kinds of break, roles, roles)

    def __call__(self, report: Report) -> list[int]:
        """The likeliest role of each sentence, by the forward-backward algorithm. Known roles are kept."""
        if not report.sentences:
            return []
        emissions, known = self.score(report) + 1e-9, np.asarray(report.roles)
        emissions[known != UNKNOWN] = np.eye(len(self.start))[known[known != UNKNOWN]]
        steps = self.transitions[np.asarray(report.breaks)]
        forward, backward = emissions.copy(), np.ones_like(emissions)
        for index in range(len(emissions)):
            forward[index] *= forward[index - 1] @ steps[index] if index else self.start
            forward[index] /= forward[index].sum()
        for index in range(len(emissions) - 1, 0, -1):
            backward[index - 1] = steps[index] @ (emissions[index] * backward[index])
            backward[index - 1] /= backward[index - 1].sum()
        return (forward * backward).argmax(1).tolist()
