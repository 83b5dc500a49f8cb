"""The order in which reports tell things, as a hidden Markov model."""

from collections.abc import Sequence

import numpy as np

from gridlm.datasets_scripts.cue_words import cue_table
from gridlm.datasets_scripts.paragraphs import Break
from gridlm.datasets_scripts.report_words import ROLES
from gridlm.modeling.sentence_classifier import Report, Scorer, SentenceClassifier

# Chosen by cross-validation. A paragraph's sentences are not independent, so each counts for less than it claims.
SCORE_WEIGHT, CUE_WEIGHT = 0.5, 0.25


def _transitions(reports: Sequence[Report]) -> np.ndarray:
    """How often one role follows another, counted on top of a guess: reports move forward, at a paragraph."""
    moves = np.array([[0, 5, 3, 2], [0.1, 0, 8, 2], [0.1, 1, 0, 9], [0.1, 2, 4, 0]]) / 10
    chance = {Break.NONE: 0.03, Break.NEXT_ITEM: 0.01, Break.PARAGRAPH: 0.25, Break.NEW_LIST: 0.5, Break.LIST_END: 0.5}
    counts = np.stack([5 * (chance[kind] * moves + (1 - chance[kind]) * np.eye(len(ROLES))) for kind in Break])
    for report in reports:
        for kind, before, after in zip(report.breaks[1:], report.roles[:-1], report.roles[1:], strict=True):
            if min(before, after) >= 0:
                counts[kind, before, after] += 1
    return counts / counts.sum(-1, keepdims=True)


class RoleOrder:
    """What some headed reports, or none, show of where each role comes and how common it is."""

    def __init__(self, reports: Sequence[Report]) -> None:
        self.start, self.transitions = np.array([0.94, 0.02, 0.02, 0.02]), _transitions(reports)
        counts = np.array([sum(report.roles.count(role) for report in reports) for role in range(len(ROLES))])
        self.shares = np.where(counts, counts / max(counts.sum(), 1), 1)  # a role with no examples stays unlikely

    def classifier(self, probabilities: Scorer) -> SentenceClassifier:
        """Add the order and the cue words to what judges each sentence alone."""

        def likelihood(report: Report) -> np.ndarray:
            cues = np.exp(CUE_WEIGHT * cue_table(report.sentences))
            return (probabilities(report) / self.shares) ** SCORE_WEIGHT * cues

        return SentenceClassifier(likelihood, self.start, self.transitions)
