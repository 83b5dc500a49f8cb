"""One meter's classified days, which of them need attention, and the rows that tables show of them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gridlm.datasets_scripts.meters import BadMeter, MeterDays
from gridlm.fleet.examples import Example
from gridlm.fleet.label_names import fault_classes, normal_classes
from gridlm.fleet.lessons import Basis, Lesson

NOVEL = 0.9  # the novelty from which a day is flagged whatever its class
RARE = 0.1
DAY_COLUMNS = {
    "meter": "str",
    "date": "datetime64[s]",
    "label": "str",
    "confidence": "float64",
    "novelty": "float64",
    "flagged": "bool",
    "note": "str",
}


@dataclass(frozen=True)
class MeterResult:
    """The verdict on each day of `days`. With examples of one class, labels are empty and confidence is NaN."""

    days: MeterDays
    basis: Basis
    examples: list[Example]
    labels: np.ndarray
    confidence: np.ndarray
    novelty: np.ndarray
    given: np.ndarray  # whether the user labelled the day
    flagged: np.ndarray
    flagged_classes: frozenset[str]
    remarks: tuple[str, ...] = ()
    saved_files: dict[str, bytes] = field(default_factory=dict)  # its classifier, if it is to be saved

    @property
    def meter(self) -> str:
        return self.days.meter

    @property
    def urgency(self) -> np.ndarray:
        """For each day, how strongly it calls for a look: the larger of its grounds for a flag."""
        by_class = np.where(np.isin(self.labels, list(self.flagged_classes)), np.nan_to_num(self.confidence), 0)
        return np.maximum(by_class, self.novelty)

    @property
    def attention(self) -> tuple[int, float]:
        """What meters are ranked by: flagged days, then the most urgent day."""
        return int(self.flagged.sum()), float(self.urgency[~self.given].max(initial=0))


def unlabelled_mask(days: MeterDays, lesson: Lesson) -> np.ndarray:
    """Which days are not among the lesson's examples."""
    mask = np.ones(len(days.dates), bool)
    for example in lesson.examples if lesson.basis == "own" else ():
        for place in np.flatnonzero(days.dates == example.date):
            # A saved example may share its date with other readings.
            mask[place] = not np.array_equal(days.series[place], example.series, equal_nan=True)
    return mask


def judge(
    days: MeterDays,
    lesson: Lesson,
    classes: np.ndarray,
    probabilities: np.ndarray,
    novelty: np.ndarray,
    flag: Collection[str],
) -> MeterResult:
    """Turn the model's output for the meter's unlabelled days into a result for all of its days."""
    unlabelled = unlabelled_mask(days, lesson)
    labels = np.full(len(days.dates), "", object)
    confidence, novelties = np.full(len(labels), np.nan), np.zeros(len(labels))
    novelties[unlabelled] = novelty
    if len(classes) > 1:
        labels[unlabelled] = classes.astype(str)[probabilities.argmax(axis=1)].tolist()
        confidence[unlabelled] = probabilities.max(axis=1)
    if not unlabelled.all():
        known = {example.date: example.label for example in lesson.examples}
        labels[~unlabelled] = [known[date] for date in days.dates[~unlabelled]]
        confidence[~unlabelled] = 1
    watched = frozenset(flag) or _unusual_classes(classes.astype(str).tolist(), labels)
    flagged = unlabelled & (np.isin(labels, list(watched)) | (novelties >= NOVEL))
    return MeterResult(
        days,
        lesson.basis,
        lesson.examples,
        labels,
        confidence,
        novelties,
        ~unlabelled,
        flagged,
        watched,
        lesson.remarks,
    )


def _unusual_classes(classes: list[str], labels: np.ndarray) -> frozenset[str]:
    if len(classes) == 1:
        return frozenset()
    if normal := normal_classes(classes):
        return frozenset(classes) - normal
    return frozenset(fault_classes(classes) | {name for name in classes if np.mean(labels == name) < RARE})


def _day_columns(result: MeterResult | BadMeter) -> dict[str, Any]:
    if isinstance(result, BadMeter):
        row = (result.meter, np.datetime64("NaT", "D"), "", np.nan, np.nan, False, f"not judged: {result.reason}")
        return {name: np.array([cell]) for name, cell in zip(DAY_COLUMNS, row, strict=True)}
    left_out = result.days.left_out
    note = "shared labels" if result.basis == "shared" else ""

    def extended(judged: np.ndarray, filler: Any) -> np.ndarray:
        return np.concatenate([judged, np.full(len(left_out), filler, judged.dtype)])

    columns = {
        "date": np.concatenate([result.days.dates, np.array(list(left_out), "datetime64[D]")]),
        "label": extended(result.labels, ""),
        "confidence": extended(result.confidence.round(3), np.nan),
        "novelty": extended(result.novelty.round(4), np.nan),
        "flagged": extended(result.flagged, False),
        "note": np.array(
            [*np.where(result.given, "labelled", note).tolist(), *(f"not judged: {why}" for why in left_out.values())],
            object,
        ),
    }
    ranked_only = np.isnan(result.confidence).any()
    order = np.argsort(-extended(result.novelty, -1) if ranked_only else columns["date"], kind="stable")
    return {"meter": np.full(len(order), result.meter, object)} | {name: columns[name][order] for name in columns}


def day_rows(results: list[MeterResult | BadMeter]) -> pd.DataFrame:
    """A row for each day, judged or not, and one for each meter that could not be used."""
    parts = [_day_columns(result) for result in results]
    rows = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in DAY_COLUMNS})
    return rows.astype(DAY_COLUMNS)


def meter_row(result: MeterResult | BadMeter) -> dict[str, Any]:
    """A meter's line in the ranking."""
    if isinstance(result, BadMeter):
        return {"meter": result.meter, "problem": result.reason}
    flagged, urgency = result.attention
    return {
        "meter": result.meter,
        "flagged": flagged,
        "last_flagged": result.days.dates[result.flagged].max() if flagged else None,
        "urgency": urgency,
        "days": len(result.labels),
        "not_judged": len(result.days.left_out),
        "basis": result.basis,
    }


def rank_meters(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """The meters in the order in which they need attention; those that could not be used come last."""
    counts = {"flagged": "Int64", "days": "Int64", "not_judged": "Int64"}
    columns = ["meter", "flagged", "last_flagged", "urgency", "days", "not_judged", "basis", "problem"]
    table = pd.DataFrame(rows, columns=columns)
    table = table.astype({**counts, "last_flagged": "datetime64[s]", "basis": "str", "problem": "str"})
    ranked = table.sort_values(["flagged", "urgency"], ascending=False, kind="stable", ignore_index=True)
    return ranked.round({"urgency": 4})
