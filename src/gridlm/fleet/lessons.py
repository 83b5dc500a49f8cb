"""Which labelled days each meter is judged by: its own, or those that other meters share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.labels import match_meters, read_labels
from gridlm.datasets_scripts.meters import MeterDays, MeterSource, ReadOptions
from gridlm.datasets_scripts.read_errors import listed, unusable
from gridlm.fleet.examples import Example, choose_shared, history_places

if TYPE_CHECKING:
    from gridlm.estimator import MICLClassifier
    from gridlm.fleet.sharing import SharedExamples

Labels: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Basis = Literal["own", "shared"]


class LabelError(InputError):
    """A mistake in the labels. It stops the job, whereas a fault in one meter's readings does not."""


@dataclass(frozen=True)
class Lesson:
    """What one meter is judged by."""

    basis: Basis
    examples: list[Example]
    fitted: "MICLClassifier | None" = None  # a saved classifier, which needs no new fit
    remarks: tuple[str, ...] = ()

    @property
    def series(self) -> np.ndarray:
        return np.stack([example.series for example in self.examples])

    @property
    def labels(self) -> np.ndarray:
        return np.array([example.label for example in self.examples])


class Teacher(Protocol):
    """A source of lessons: a labels file, or a saved folder."""

    classes: list[str]
    remarks: list[str]

    def lesson(self, days: MeterDays) -> Lesson: ...


def select_meters(source: MeterSource, only: Sequence[str]) -> list[str]:
    """The meters that a job is about, in the source's order."""
    if unknown := sorted(set(only) - set(source.meters)):
        raise InputError(f"--only {unknown[0]}: there is no such meter. The data holds {listed(source.meters)}.")
    wanted = set(only or source.meters)
    return [name for name in source.meters if name in wanted]


class LabelBook:
    """A user's labels, matched to the meters. Rows that name no meter hold for every meter with no rows of its own."""

    def __init__(self, labels: Labels, source: MeterSource, options: ReadOptions | None) -> None:
        self.place = "the labels" if isinstance(labels, pd.DataFrame) else str(labels)
        self.table = match_meters(read_labels(labels, options), source.meters)
        self.classes: list[str] = sorted(self.table["label"].unique())
        self.remarks: list[str] = []
        self._source = source
        self._named = self.table.dropna(subset="meter")
        self._unnamed = self.table[self.table["meter"].isna()]
        self._rows = self._named.groupby("meter").indices
        self._shared: SharedExamples | None = None
        self._read: set[str] = set()  # the meters whose labelled days are in `_examples`
        self._examples: dict[tuple[str, np.datetime64], Example] = {}
        for row in self._named[~self._named["meter"].isin(source.meters)].itertuples():
            raise LabelError(
                f"{self.place}, line {row.line}: there is no meter {row.meter}. The data holds {listed(source.meters)}."
            )
        if len(self._unnamed) and len(source.meters) > 1:
            self.remarks.append(
                f"{self.place}: dates with no meter are taken as labelled on every meter without labels."
            )

    def require_labels(self) -> Self:
        if self.table.empty:
            raise LabelError(f"{self.place}: no day has a label. Fill in the label column for a few days.")
        return self

    def covers(self, meter: str) -> bool:
        return meter in self._rows or not self._unnamed.empty

    def spelled_out(self) -> pd.DataFrame:
        """The labels with a meter on every row, so that they still hold when a meter gains rows of its own."""
        others = pd.DataFrame({"meter": [name for name in self._source.meters if name not in self._rows]}, dtype="str")
        return pd.concat([self._named, others.merge(self._unnamed.drop(columns="meter"), how="cross")])

    def own(self, days: MeterDays) -> Lesson:
        """The meter's own labelled days, which may be none."""
        named = days.meter in self._rows
        rows = self._named.iloc[self._rows[days.meter]] if named else self._unnamed
        if rows.empty:
            return Lesson("own", [])
        history = days.series[history_places(days)]
        dates = rows["date"].to_numpy().astype("datetime64[D]")
        places = np.searchsorted(days.dates, dates).clip(max=len(days.dates) - 1)
        examples, remarks = [], []
        for date, place, label, line in zip(dates, places, rows["label"], rows["line"], strict=True):
            where = f"{self.place}, line {line}: {date}"
            if days.dates[place] == date:
                examples.append(Example(days.meter, date, label, days.series[place], history))
            elif date in days.left_out:
                remarks.append(f"{where} of {days.meter} is not used as an example ({days.left_out[date]}).")
            else:
                absent = f"{where} is not in {days.meter}, which covers {days.dates[0]} to {days.dates[-1]}."
                if named or len(self._source.meters) == 1:
                    raise LabelError(f"{absent} Correct the date, or remove the line.")
                remarks.append(absent)
        return Lesson("own", examples, remarks=tuple(remarks))

    def lesson(self, days: MeterDays) -> Lesson:
        own = self.own(days)
        if own.examples:
            return own
        if own.remarks and not self.shared():
            raise unusable("no_examples", "none of its labelled days can be used. {remark}", remark=own.remarks[0])
        return Lesson("shared", self.shared().restate(days), remarks=own.remarks)

    def shared(self, without: str | None = None) -> "SharedExamples":
        """The examples that meters with no labels are judged by, or would be if one meter had no labels."""
        if without is not None:
            return self._gather(self._named[self._named["meter"] != without])
        if self._shared is None:
            self._shared = self._gather(self._named)
        return self._shared

    def _gather(self, rows: pd.DataFrame) -> "SharedExamples":
        from gridlm.fleet.sharing import SharedExamples

        while True:  # a chosen day may prove unusable, and then the next one takes its turn
            rows = rows.loc[[key[0] not in self._read or key in self._examples for key in _keys(rows)]]
            chosen = choose_shared(rows)
            if not (unread := set(chosen["meter"]) - self._read):
                return SharedExamples([self._examples[key] for key in _keys(chosen)])
            for days in self._source.read([name for name in self._source.meters if name in unread]):
                if isinstance(days, MeterDays):
                    self._examples |= {(example.meter, example.date): example for example in self.own(days).examples}
            self._read |= unread


def _keys(rows: pd.DataFrame) -> list[tuple[str, np.datetime64]]:
    return list(zip(rows["meter"], rows["date"].to_numpy().astype("datetime64[D]"), strict=True))
