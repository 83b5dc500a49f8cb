"""Builds a sentence classifier from reports whose headings label their sentences."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from gridlm.datasets_scripts.cue_words import cue_table
from gridlm.datasets_scripts.incidents import Incident
from gridlm.datasets_scripts.paragraphs import Break
from gridlm.datasets_scripts.report_words import FAULT, MIXED, ROLES, STRATEGY
from gridlm.modeling.sentence_classifier import CAUSE_OR_STRATEGY, UNKNOWN, Report, SentenceClassifier
from gridlm.trainers.crf_training import fit_crf

Method = Literal["crf", "rcnn", "cues"]

FEWEST_TEACHERS = 20  # headed reports; with 10, cue words did better
MOST_TEACHERS = 1_000
LONGEST_TEACHER = 300  # sentences
_START = np.array([0.94, 0.02, 0.02, 0.02])
_LABELS = {None: UNKNOWN, MIXED: CAUSE_OR_STRATEGY} | {role: index for index, role in enumerate(ROLES)}


def as_report(incident: Incident, subheadings: bool = True) -> Report:
    """An incident as a classifier sees it."""
    sentences = incident.sentences(subheadings)
    roles = [_LABELS[sentence.role] for sentence in sentences]
    return Report([sentence.text for sentence in sentences], [sentence.after for sentence in sentences], roles)


def choose_teachers(headed: Iterable[Incident]) -> list[Report]:
    """The reports to train on. None if too few of them have a heading for the fault and one for the strategy."""
    reports = [as_report(incident, subheadings=False) for incident in headed]
    reports = [report for report in reports if 0 < len(report.sentences) <= LONGEST_TEACHER]
    reports = reports[:: len(reports) // MOST_TEACHERS + 1]
    complete = sum({_LABELS[FAULT], _LABELS[STRATEGY]} <= set(report.roles) for report in reports)
    return reports if complete >= FEWEST_TEACHERS else []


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


def _with_rcnn(reports: Sequence[Report]) -> SentenceClassifier:
    """A hidden Markov model whose emissions come from the paper's network and the cue words."""
    from gridlm.trainers.rcnn_training import fit_rcnn  # torch and jieba take seconds to start

    probabilities = fit_rcnn(reports, len(ROLES))
    # Dividing a probability by its role's share makes it a likelihood. A role with no examples stays unlikely.
    counts = np.bincount([role for report in reports for role in report.roles if role >= 0], minlength=len(ROLES))
    shares = np.where(counts, counts / counts.sum(), 1)

    def likelihood(report: Report) -> np.ndarray:
        # Chosen by cross-validation. Neighbours are not independent, so each counts for less than it claims.
        return (probabilities(report) / shares) ** 0.5 * np.exp(0.25 * cue_table(report.sentences))

    return SentenceClassifier(likelihood, _START, _transitions(reports))


def fit_classifier(reports: Sequence[Report], method: Method = "crf") -> SentenceClassifier:
    """Train a classifier on reports that are not empty. Cue words learn nothing from them."""
    if method == "cues":
        return SentenceClassifier(lambda report: np.exp(cue_table(report.sentences)), _START, _transitions([]))
    return _with_rcnn(reports) if method == "rcnn" else fit_crf(reports, _START, _transitions(reports))
