"""Which labelled days each meter is judged by: its own, or those that other meters share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np
import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.matched_labels import Labels, MatchedLabels
from gridlm.datasets_scripts.meters import MeterDays, MeterSource, ReadOptions
from gridlm.datasets_scripts.read_errors import listed, unusable
from gridlm.fleet.examples import Example, choose_shared, history_places

if TYPE_CHECKING:
    from gridlm.estimator import MICLClassifier
    from gridlm.fleet.sharing import SharedExamples

Basis = Literal["own", "shared"]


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


class LabelBook(MatchedLabels):
    """The `Teacher` that a labels file makes."""

    def __init__(self, labels: Labels, source: MeterSource, options: ReadOptions | None) -> None:
        super().__init__(labels, source, options)
        self._shared: SharedExamples | None = None
        self._read: set[str] = set()  # the meters whose labelled days are in `_examples`
        self._examples: dict[tuple[str, np.datetime64], Example] = {}

    def own(self, days: MeterDays) -> Lesson:
        """The meter's own labelled days, which may be none."""
        found, remarks = self.find(days)
        history = days.series[history_places(days)]
        examples = [Example(days.meter, days.dates[at], label, days.series[at], history) for at, label in found]
        return Lesson("own", examples, remarks=tuple(remarks))

    def lesson(self, days: MeterDays) -> Lesson:
        own = self.own(days)
        if len(set(own.labels)) > 1 and not np.nan_to_num(own.series - own.series[0]).any():
            raise unusable(
                "same_examples",
                "its labelled days all have the same readings, so they cannot tell the classes apart. Check whether "
                "the meter is stuck, or label other days.",
            )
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
