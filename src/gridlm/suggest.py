"""Finding the first labels: a file of the days most worth labelling, ready to fill in."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridlm._common import InputError, atomic_path
from gridlm.datasets_scripts.meters import BadMeter, MeterDays, ReadOptions, Source, open_meters
from gridlm.estimator import MICLClassifier
from gridlm.fleet.lessons import LabelBook, Labels, Lesson, select_meters
from gridlm.fleet.results import unlabelled_mask
from gridlm.fleet.setup import count_meters, new_classifier
from gridlm.outputs import Place, check_outputs
from gridlm.picking import Reason, pick_days
from gridlm.report import Language
from gridlm.report.suggestions import SuggestionsReport
from gridlm.tables import write_table


@dataclass(frozen=True)
class Suggestions:
    """What `suggest_days` found."""

    understood: str
    remarks: list[str]
    days: pd.DataFrame  # meter, date, why


def suggest_days(
    meters: Source,
    count: int = 6,
    labels: Labels | None = None,
    *,
    out: Place | None = None,
    report: Place | None = None,
    lang: Language = "en",
    only: Sequence[str] = (),
    model: str | None = None,
    device: str | None = None,
    options: ReadOptions | None = None,
    progress: bool = False,
) -> Suggestions:
    """Pick `count` days of each meter to label, beyond those in `labels`. `out` gets those labels too."""
    if count < 1:
        raise InputError(f"--count is {count}; it must be at least 1.")
    check_outputs([meters, labels], [out], report)
    page = SuggestionsReport(lang)
    source = open_meters(meters, options)
    names = select_meters(source, only)
    book = LabelBook(labels, source, options) if labels is not None else None
    template = new_classifier(model, device, "equal", ())
    rows, remarks = [], list(book.remarks if book else ())
    for (days,) in count_meters(([days] for days in source.read(names)), len(names), progress):
        if isinstance(days, BadMeter):
            remarks.append(f"{days.meter} is left out: {days.reason}")
            continue
        lesson = book.own(days) if book else Lesson("own", [])
        picks = sorted(_pick(template, days, lesson, count))
        remarks += lesson.remarks
        rows += [(days.meter, days.dates[place], reason) for place, reason in picks]
        page.add(days, picks)
    if not rows:
        raise InputError(" ".join(["There is no usable day without a label.", *remarks[:1]]))
    picked = pd.DataFrame(rows, columns=["meter", "date", "why"])
    with ExitStack() as outputs:
        if report is not None:
            page.write(outputs.enter_context(atomic_path(report)))
        if out is not None:
            write_table(_labels_file(picked, book, source.meters), out)
    return Suggestions(source.summary(), remarks, picked)


def _pick(template: MICLClassifier, days: MeterDays, lesson: Lesson, count: int) -> list[tuple[int, Reason]]:
    unlabelled = unlabelled_mask(days, lesson)
    doubt = None
    if len(set(lesson.labels)) > 1 and unlabelled.any():
        classifier = template.fit(lesson.series, lesson.labels, days.series[unlabelled])
        doubt = 1 - classifier.predict_proba(days.series).max(axis=1)
    return pick_days(template.embed(days.series), count, np.flatnonzero(~unlabelled).tolist(), doubt)


def _labels_file(picked: pd.DataFrame, book: LabelBook | None, meters: list[str]) -> pd.DataFrame:
    rows = picked.assign(label="")
    if book is not None:
        rows = pd.concat([book.spelled_out(), rows])
    return rows[["meter", "date", "label", "why"] if len(meters) > 1 else ["date", "label", "why"]]
