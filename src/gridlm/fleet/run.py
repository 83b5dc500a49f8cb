"""Classifies a batch of meters. A meter that cannot be classified is reported and does not stop the others."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from gridlm._common import InputError
from gridlm.datasets_scripts.matched_labels import LabelError
from gridlm.datasets_scripts.meters import BadMeter, MeterDays
from gridlm.estimator import MICLClassifier
from gridlm.fleet.lessons import Lesson, Teacher
from gridlm.fleet.results import MeterResult, judge, unlabelled_mask
from gridlm.fleet.saved import classifier_files
from gridlm.fleet.setup import fit_lessons


@dataclass(frozen=True)
class BatchClassifier:
    """Calling it gives one result for each meter of a batch, in order."""

    teacher: Teacher
    template: MICLClassifier
    flag: Collection[str] = ()
    saving: bool = False

    def __call__(self, batch: list[MeterDays | BadMeter]) -> list[MeterResult | BadMeter]:
        results: dict[str, MeterResult | BadMeter] = {}
        pupils = []
        for days in batch:
            if isinstance(days, BadMeter):
                results[days.meter] = days
                continue
            try:
                pupils.append((days, self.teacher.lesson(days)))
            except LabelError:
                raise
            except InputError as error:
                results[days.meter] = BadMeter(days.meter, str(error))
        results |= {result.meter: result for result in self._classify_apart_on_failure(pupils)}
        return [results[days.meter] for days in batch]

    def _classify_apart_on_failure(self, pupils: list[tuple[MeterDays, Lesson]]) -> list[MeterResult | BadMeter]:
        try:
            return list(self._classify(pupils))
        except ValueError as error:
            if len(pupils) == 1:
                return [BadMeter(pupils[0][0].meter, str(error))]
            return [result for pupil in pupils for result in self._classify_apart_on_failure([pupil])]

    def _classify(self, pupils: list[tuple[MeterDays, Lesson]]) -> list[MeterResult]:
        tasks = [(lesson, days.series[unlabelled_mask(days, lesson)]) for days, lesson in pupils]
        fitted = iter(fit_lessons(self.template, [task for task in tasks if task[0].fitted is None]))
        results = []
        for (days, _), (lesson, series) in zip(pupils, tasks, strict=True):
            classifier = lesson.fitted or next(fitted)
            if lesson.fitted is None and (known := classifier.task_.unlabelled_results) is not None:
                probabilities, novelty = (tensor.numpy() for tensor in known)
            elif len(series):
                probabilities, novelty = classifier.assess(series)
            else:
                probabilities, novelty = np.zeros((0, len(classifier.classes_))), np.zeros(0)
            result = judge(days, lesson, classifier.classes_, probabilities, novelty, self.flag)
            if self.saving and lesson.basis == "own":
                result = replace(result, saved_files=classifier_files(classifier, lesson))
            results.append(result)
        return results
