"""Builds a sentence classifier from reports whose headings label their sentences."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from gridlm.datasets_scripts.cue_words import cue_counts
from gridlm.datasets_scripts.incidents import Incident
from gridlm.datasets_scripts.paragraphs import Break
from gridlm.datasets_scripts.report_words import ROLES
from gridlm.modeling.sentence_classifier import UNKNOWN, Report, Scorer, SentenceClassifier

Method = Literal["linear", "rcnn", "cues"]

# Chosen by cross-validation. A paragraph's sentences are not independent, so each counts for less than it claims.
SCORE_WEIGHT, CUE_WEIGHT = 0.5, 0.25
_START = np.array([0.94, 0.02, 0.02, 0.02])


def as_report(incident: Incident, subheadings: bool = True) -> Report:
    """An incident as a classifier sees it."""
    sentences = incident.sentences(subheadings)
    roles = [ROLES.index(sentence.role) if sentence.role in ROLES else UNKNOWN for sentence in sentences]
    return Report([sentence.text for sentence in sentences], [sentence.after for sentence in sentences], roles)


def _transitions(reports: Sequence[Report]) -> np.ndarray:
    """How often one role follows another, counted on top of a guess: reports move forward, at a paragraph."""
    moves = np.array([[0, 5, 3, 2], [0.1, 0, 8, 2], [0.1, 1, 0, 9], [0.1, 2, 4, 0]]) / 10
    chance = {Break.NONE: 0.03, Break.NEXT_ITEM: 0.01, Break.PARAGRAPH: 0.25, Break.NEW_LIST: 0.5, Break.LIST_END: 0.5}
    counts = np.stack([5 * (chance[kind] * moves + (1 - chance[kind]) * np.eye(len(ROLES))) for kind in Break])
    for report in reports:
        for kind, before, after in zip(report.breaks[1:], report.roles[:-1], report.roles[1:], strict=True):
            if UNKNOWN not in (before, after):
                counts[kind, before, after] += 1
    return counts / counts.sum(-1, keepdims=True)


def _cues(report: Report) -> np.ndarray:
    return np.minimum([cue_counts(sentence) for sentence in report.sentences], 3)


def _score_by_cues(report: Report) -> np.ndarray:
    return np.exp(1.5 * _cues(report))


def _fit_linear(reports: Sequence[Report]) -> Scorer:
    """Logistic regression on the characters and cue words of a sentence, and the characters of its paragraph."""
    grams = TfidfVectorizer(
        analyzer="char",
        preprocessor=lambda text: "^" + re.sub(r"\d", "0", text.lower()),
        ngram_range=(1, 3),
        min_df=2,
        max_features=100_000,
        sublinear_tf=True,
    ).fit(sentence for report in reports for sentence in report.sentences)

    def features(report: Report) -> sparse.csr_array:
        own = grams.transform(report.sentences)
        # At most five sentences share their words, so that a file with no line breaks costs no more than another.
        paragraph = np.cumsum(np.asarray(report.breaks) != Break.NONE)
        gaps = [gap for gap in range(-2, 3) if abs(gap) < len(paragraph)]
        near = [(paragraph[abs(gap) :] == paragraph[: len(paragraph) - abs(gap)]) * 1.0 for gap in gaps]
        around = sparse.diags_array(near, offsets=gaps)
        context = sparse.diags_array(around.sum(1) ** -0.5) @ around @ own
        return sparse.hstack([own, 0.5 * context, sparse.csr_array(0.1 * _cues(report))], format="csr")

    labels = np.concatenate([report.roles for report in reports])
    rows = sparse.vstack(list(map(features, reports)), format="csr")
    model = LogisticRegression(C=10, tol=1e-3, max_iter=300).fit(rows[labels != UNKNOWN], labels[labels != UNKNOWN])
    return lambda report: model.predict_proba(features(report)) @ np.eye(len(ROLES))[model.classes_]


def fit_scorer(reports: Sequence[Report], method: Method) -> Scorer:
    """What judges a sentence by its words. A trained one gives probabilities."""
    if method == "rcnn":
        from gridlm.trainers.rcnn_training import fit_rcnn  # jieba takes a second to start

        return fit_rcnn(reports, len(ROLES))
    return _fit_linear(reports) if method == "linear" else _score_by_cues


def with_order(score: Scorer, reports: Sequence[Report]) -> SentenceClassifier:
    """Add cue words and the order of roles in `reports`, which are those that `score` was trained on, if any."""
    labels = [role for report in reports for role in report.roles if role != UNKNOWN]
    # Dividing a probability by its role's share makes it a likelihood. A role with no examples stays unlikely.
    counts = np.bincount(np.array(labels, int), minlength=len(ROLES))
    shares = np.where(counts, counts / max(len(labels), 1), 1)

    def likelihood(report: Report) -> np.ndarray:
        return (score(report) / shares) ** SCORE_WEIGHT * np.exp(CUE_WEIGHT * _cues(report))

    return SentenceClassifier(likelihood, _START, _transitions(reports))


def fit_classifier(reports: Sequence[Report], method: Method = "linear") -> SentenceClassifier:
    """Train a classifier on reports that are not empty. Cue words learn nothing from them."""
    reports = [] if method == "cues" else reports
    return with_order(fit_scorer(reports, method), reports)
