"""A sentence classifier in two stages: trees weigh a linear model's view of a sentence and of the text around it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from gridlm.datasets_scripts.cue_words import cue_table
from gridlm.datasets_scripts.paragraphs import Break
from gridlm.datasets_scripts.report_words import ROLES
from gridlm.modeling.sentence_classifier import Report, Scorer
from gridlm.trainers.role_order import RoleOrder

FOLDS = 3
NEIGHBOURS = 3  # sentences each way


def _probabilities(model: Any, rows: Any) -> np.ndarray:
    """With a column for every role, even one that the model never saw."""
    return model.predict_proba(rows) @ np.eye(len(ROLES))[model.classes_] + 1e-6


def _context(report: Report, alone: np.ndarray, order: RoleOrder) -> np.ndarray:
    """For each sentence: the first stage's mean view of stretches of text around it, and its place in the report."""
    breaks, size = np.asarray(report.breaks), len(alone)
    logits = np.log(alone) - np.log(alone).mean(1, keepdims=True)
    sums = np.vstack([np.zeros(len(ROLES)), logits.cumsum(0)])
    place = np.arange(size)
    paragraph = np.cumsum(breaks != Break.NONE)
    block = np.cumsum((breaks != Break.NONE) & (breaks != Break.NEXT_ITEM))  # a paragraph, or a whole list
    stretches: list[tuple] = [(place, place + 1), (0, place), (place + 1, size)]
    stretches += [(np.maximum(place - NEIGHBOURS, 0), place), (place + 1, np.minimum(place + 1 + NEIGHBOURS, size))]
    stretches += [(np.searchsorted(part, part), np.searchsorted(part, part, "right")) for part in (paragraph, block)]
    means = [(sums[end] - sums[start]) / np.maximum(end - start, 1)[:, None] for start, end in stretches]
    in_list = np.isin(breaks[np.searchsorted(paragraph, paragraph)], [Break.NEW_LIST, Break.NEXT_ITEM])
    layout = [place, place[::-1], (place + 0.5) / size, paragraph, block[-1] - block, in_list]
    ordered = order.classifier(lambda _: alone)(report.unlabelled())
    return np.column_stack([*means, ordered, cue_table(report.sentences), *layout, np.eye(len(Break))[breaks]])


def fit_forest(reports: Sequence[Report], grams: TfidfVectorizer, order: RoleOrder) -> Scorer:
    """Train on the sentences whose role is known. The result gives each role's probability."""

    def words(report: Report) -> sparse.csr_array:
        cues = sparse.csr_array(0.1 * cue_table(report.sentences))
        return sparse.hstack([grams.transform(report.sentences), cues], format="csr")

    def fit_linear(chosen: np.ndarray) -> LogisticRegression:
        return LogisticRegression(C=10, tol=1e-3, max_iter=300).fit(rows[chosen], labels[chosen])

    rows = sparse.vstack(list(map(words, reports)), format="csr")
    labels = np.concatenate([report.roles for report in reports])
    sizes, known = [len(report.roles) for report in reports], labels >= 0
    # The trees must see the first stage as it does on reports that it was not trained on. Reports with a strategy
    # heading are dealt out first, so that no fold holds them all.
    rank = np.argsort(np.argsort([-max(report.roles) for report in reports], kind="stable"))
    folds, held_out = np.repeat(rank % FOLDS, sizes), np.empty((len(labels), len(ROLES)))
    for fold in range(FOLDS):
        held_out[folds == fold] = _probabilities(fit_linear(known & (folds != fold)), rows[folds == fold])
    views = zip(reports, np.split(held_out, np.cumsum(sizes)[:-1]), strict=True)
    contexts = np.vstack([_context(report, alone, order) for report, alone in views])
    trees = ExtraTreesClassifier(min_samples_leaf=3, max_features=0.3, random_state=0)
    trees.fit(contexts[known], labels[known])
    linear = fit_linear(known)
    return lambda report: _probabilities(trees, _context(report, _probabilities(linear, words(report)), order))
