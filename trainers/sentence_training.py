"""Builds a sentence classifier from reports whose headings label their sentences."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from gridlm.datasets_scripts.cue_words import cue_table
from gridlm.datasets_scripts.incidents import Incident
from gridlm.datasets_scripts.report_words import FAULT, MIXED, ROLES, STRATEGY
from gridlm.modeling.sentence_classifier import CAUSE_OR_STRATEGY, UNKNOWN, Report, Scorer, SentenceClassifier
from gridlm.trainers.crf_training import fit_crf
from gridlm.trainers.forest_training import fit_forest
from gridlm.trainers.role_order import RoleOrder

Method = Literal["ensemble", "crf", "rcnn", "cues"]

FEWEST_TEACHERS = 20  # headed reports; with 10, cue words did better
MOST_TEACHERS = 1_000
LONGEST_TEACHER = 300  # sentences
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


def fit_classifier(reports: Sequence[Report], method: Method = "ensemble") -> Scorer:
    """What gives each sentence of a report its roles' probabilities. Cue words learn nothing from `reports`."""
    order = RoleOrder([] if method == "cues" else reports)
    if method == "cues":
        return SentenceClassifier(lambda report: np.exp(cue_table(report.sentences)), order.start, order.transitions)
    if method == "rcnn":
        from gridlm.trainers.rcnn_training import fit_rcnn  # torch and jieba take seconds to start

        return order.classifier(fit_rcnn(reports, len(ROLES)))
    grams = TfidfVectorizer(
        analyzer="char",
        preprocessor=lambda text: "^" + re.sub(r"\d", "0", text.lower()),
        ngram_range=(1, 2),
        min_df=2,
        max_features=50_000,
        sublinear_tf=True,
    ).fit(sentence for report in reports for sentence in report.sentences)
    crf = fit_crf(reports, grams, order)
    if method == "crf":
        return crf
    forest = fit_forest(reports, grams, order)
    return lambda report: (crf(report) + forest(report)) / 2
