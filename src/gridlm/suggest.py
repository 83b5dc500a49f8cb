"""Finding the first labels: a file of the days most worth labelling, ready to fill in."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import pandas as pd

from gridlm._common import InputError, atomic_path
from gridlm.datasets_scripts.matched_labels import Labels
from gridlm.datasets_scripts.meters import BadMeter, ReadOptions, Source, open_meters
from gridlm.fleet.lessons import LabelBook, Lesson, select_meters
from gridlm.fleet.setup import count_meters, new_classifier
from gridlm.outputs import Place, check_outputs
from gridlm.report import Language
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
    source = open_meters(meters, options)
    names = select_meters(source, only)
    book = LabelBook(labels, source, options) if labels is not None else None
    # These import torch and scikit-learn, which bad input should not have to wait for.
    from gridlm.picking import pick_for_meter
    from gridlm.report.suggestions import SuggestionsReport

    page = SuggestionsReport(lang)
    template = new_classifier(model, device, "equal", ())
    rows, remarks = [], list(book.remarks if book else ())
    for (days,) in count_meters(([days] for days in source.read(names)), len(names), progress):
        if isinstance(days, BadMeter):
            remarks.append(f"{days.meter} is left out: {days.reason}")
            continue
        lesson = book.own(days) if book else Lesson("own", [])
        picks = sorted(pick_for_meter(template, days, lesson, count))
        remarks += lesson.remarks
        rows += [(days.meter, days.dates[place], reason) for place, reason in picks]
        if report is not None:
            page.add(days, picks)
    if not rows:
        raise InputError(" ".join(["There is no usable day without a label.", *remarks[:1]]))
    picked = pd.DataFrame(rows, columns=["meter", "date", "why"])
    with ExitStack() as outputs:
        if report is not None:
            page.write(outputs.enter_context(atomic_path(report)))
        if out is not None:
            write_table(_labels_file(picked, book, source.meters), out)
    return Suggestions(source.summary(names), remarks, picked)


def _labels_file(picked: pd.DataFrame, book: LabelBook | None, meters: list[str]) -> pd.DataFrame:
    rows = picked.assign(label="")
    if book is not None:
        rows = pd.concat([book.spelled_out(), rows])
    return rows[["meter", "date", "label", "why"] if len(meters) > 1 else ["date", "label", "why"]]
