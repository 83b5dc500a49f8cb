"""How far to trust the classifier on a user's own data: each labelled day is judged without its own label."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.matched_labels import LabelError, Labels
from gridlm.datasets_scripts.meters import BadMeter, MeterDays, ReadOptions, Source, open_meters
from gridlm.fleet.examples import Example
from gridlm.fleet.lessons import Basis, LabelBook, Lesson, select_meters
from gridlm.fleet.results import unlabelled_mask
from gridlm.fleet.setup import Prior, count_meters, fit_lessons, new_classifier
from gridlm.outputs import Place, check_outputs
from gridlm.tables import write_table

if TYPE_CHECKING:
    from gridlm.estimator import MICLClassifier

SUSPECT = 0.2  # a label looks wrong if, with all classes equally likely, the others give it less than this
MOST_FOLDS = 100
FOLDS_AT_ONCE = 8
MOST_SHARED_TRIALS = 30

Trial = tuple[Lesson, list[Example]]  # what the model is taught, and the labelled days that it is asked about


@dataclass(frozen=True)
class LabelCheck:
    """What `evaluate_labels` found."""

    understood: str
    remarks: list[str]
    days: pd.DataFrame  # meter, date, label, predicted, confidence, looks_wrong, basis

    def confusion(self, basis: Basis = "own") -> pd.DataFrame:
        """Days by the user's label (rows) and the model's (columns)."""
        days = self.days[self.days["basis"] == basis]
        classes = sorted({*days["label"], *days["predicted"]})
        return pd.crosstab(days["label"], days["predicted"]).reindex(columns=classes, fill_value=0)

    def accuracy(self, basis: Basis = "own") -> tuple[float, float, float]:
        """The share of days on which the model agrees with the user, and its 95 % Wilson interval."""
        from scipy.stats import binomtest

        days = self.days[self.days["basis"] == basis]
        test = binomtest(int((days["label"] == days["predicted"]).sum()), len(days))
        low, high = test.proportion_ci(method="wilson")
        return test.statistic, low, high


def evaluate_labels(
    meters: Source,
    labels: Labels,
    *,
    out: Place | None = None,
    only: Sequence[str] = (),
    prior: Prior = "estimate",
    model: str | None = None,
    device: str | None = None,
    options: ReadOptions | None = None,
    progress: bool = False,
) -> LabelCheck:
    """Leave each labelled day out in turn. If some meters rely on shared labels, leave each labelled meter out too."""
    check_outputs([meters, labels], [out])
    source = open_meters(meters, options)
    book = LabelBook(labels, source, options).require_labels()
    names = [name for name in select_meters(source, only) if book.covers(name)]
    template = new_classifier(model, device, prior, book.classes)
    shared_trials = set() if all(map(book.covers, source.meters)) else set(names[:MOST_SHARED_TRIALS])
    rows: list[dict[str, Any]] = []
    remarks = list(book.remarks)
    for (days,) in count_meters(([days] for days in source.read(names)), len(names), progress):
        if isinstance(days, BadMeter):
            remarks.append(f"{days.meter} is left out: {days.reason}")
            continue
        own = book.own(days)
        remarks += own.remarks
        try:
            rows += _run(template, days, _leave_days_out(own))
            if days.meter in shared_trials and (shared := book.shared(without=days.meter)):
                rows += _run(template, days, iter([(Lesson("shared", shared.restate(days)), own.examples)]))
        except LabelError:
            raise
        except ValueError as error:
            remarks.append(f"{days.meter} is not fully tested: {error}")
    if not rows:
        raise InputError(
            f"{book.place}: no labelled day can be tested. That takes days of two classes on one meter, "
            "and two days of at least one of them. gridlm suggest picks more days to label."
            + "".join(f" {remark}" for remark in remarks[:1])
        )
    days_tested = pd.DataFrame(rows)
    in_scope = book.spelled_out()["meter"].isin(names).sum()
    if untested := in_scope - len(days_tested.drop_duplicates(["meter", "date"])):
        remarks.append(
            f"Labelled days not tested: {untested:,}. A test needs another day of the same class, and of another."
        )
    if out is not None:
        write_table(days_tested, out)
    return LabelCheck(source.summary(names), remarks, days_tested)


def _leave_days_out(own: Lesson) -> Iterator[Trial]:
    # With very many labels several are left out at once; sorting keeps those of a class apart.
    ordered = sorted(own.examples, key=lambda example: example.label)
    for fold in range(min(len(ordered), MOST_FOLDS)):
        kept = [example for place, example in enumerate(ordered) if place % MOST_FOLDS != fold]
        yield Lesson("own", kept), ordered[fold::MOST_FOLDS]


def _run(template: "MICLClassifier", days: MeterDays, trials: Iterator[Trial]) -> Iterator[dict[str, Any]]:
    fair = (
        (lesson, asked)
        for lesson, examples in trials
        if len(taught := set(lesson.labels)) > 1 and (asked := [day for day in examples if day.label in taught])
    )
    while batch := list(islice(fair, FOLDS_AT_ONCE)):
        tasks = [(lesson, days.series[unlabelled_mask(days, lesson)]) for lesson, _ in batch]
        for (lesson, asked), classifier in zip(batch, fit_lessons(template, tasks), strict=True):
            classes = classifier.classes_.astype(str).tolist()
            probabilities = classifier.predict_proba(np.stack([day.series for day in asked]))
            for day, shares in zip(asked, probabilities, strict=True):
                # A rare class is held back by its prior, which is no reason to doubt its label.
                evidence = shares / classifier.class_prior_
                own, rival = evidence[classes.index(day.label)], evidence.max()
                yield {
                    "meter": day.meter,
                    "date": day.date,
                    "label": day.label,
                    "predicted": classes[shares.argmax()],
                    "confidence": round(float(shares.max()), 3),
                    "looks_wrong": bool(lesson.basis == "own" and own / (own + rival) < SUSPECT),
                    "basis": lesson.basis,
                }
