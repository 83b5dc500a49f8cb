"""The folder of `classify --save`: each labelled meter's fitted classifier, with the days that it was taught by.

One meter's files lie in the folder itself, so that `MICLClassifier.from_pretrained` opens it; a fleet has a
numbered subfolder for each meter.
"""

import json
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from gridlm._common import InputError
from gridlm.datasets_scripts.matched_labels import LabelError
from gridlm.datasets_scripts.meters import MeterDays
from gridlm.datasets_scripts.read_errors import unusable
from gridlm.estimator import MICLClassifier
from gridlm.fleet.examples import Example, choose_shared
from gridlm.fleet.lessons import Lesson
from gridlm.fleet.results import MeterResult
from gridlm.fleet.sharing import SharedExamples

FORMAT_VERSION = 1
INDEX = "meters.json"
DAYS = "labelled_days.safetensors"


def classifier_files(classifier: MICLClassifier, lesson: Lesson) -> dict[str, bytes]:
    """One meter's part of the folder, as bytes: the process that writes it may be on another machine."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "meter")
        classifier.save_pretrained(folder)
        files = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return files | {DAYS: save({"series": lesson.series, "history": np.ascontiguousarray(lesson.examples[0].history)})}


class FolderWriter:
    """Collects the meters' classifiers in a new folder."""

    def __init__(self, folder: Path, unnamed: bool) -> None:
        self._folder, self._unnamed = folder, unnamed
        self._meters: dict[str, dict[str, str]] = {}

    def add(self, result: MeterResult) -> None:
        if not result.saved_files:
            return
        for name, content in result.saved_files.items():
            path = self._folder / str(len(self._meters)) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self._meters[result.meter] = {str(example.date): example.label for example in result.examples}

    def close(self) -> None:
        if not self._meters:
            raise InputError("--save has nothing to keep: none of the classified meters has labels of its own.")
        if len(self._meters) == 1:
            for path in list((self._folder / "0").iterdir()):
                path.rename(self._folder / path.name)
            (self._folder / "0").rmdir()
        index = {"format_version": FORMAT_VERSION, "unnamed": self._unnamed, "meters": self._meters}
        (self._folder / INDEX).write_text(json.dumps(index, ensure_ascii=False, indent=1), encoding="utf-8")


class SavedFolder:
    """Gives a saved meter its classifier back, and shares the saved examples with every other meter."""

    def __init__(self, folder: Path, meters: list[str], unnamed: bool, device: str | None) -> None:
        self._folder, self._device = folder, device
        index = self._read_index()
        self._labels: dict[str, dict[str, str]] = index["meters"]
        self._numbers = {name: number for number, name in enumerate(self._labels)}
        self._saved_as = {name: name for name in self._labels}
        self.classes = sorted({label for labels in self._labels.values() for label in labels.values()})
        self.remarks: list[str] = []
        saved = next(iter(self._labels))
        if len(self._labels) == len(meters) == 1 and meters != [saved] and (unnamed or index["unnamed"]):
            self._saved_as[meters[0]] = saved
            self.remarks.append(f"{meters[0]} is taken to be the meter that {folder} was saved from ({saved}).")
        self.template = self._classifier(saved).set_params(class_prior="estimate")

    def _read_index(self) -> dict[str, Any]:
        path = self._folder / INDEX
        try:
            index = json.loads(path.read_text(encoding="utf-8"))
            version = index["format_version"]
            whole = version != FORMAT_VERSION or ("unnamed" in index and all(map(dict, index["meters"].values())))
        except (ValueError, KeyError, TypeError, AttributeError):
            whole = False
        if not whole or (version == FORMAT_VERSION and not index["meters"]):
            raise InputError(f"{path} is damaged. Make the folder again with classify --save.")
        if version != FORMAT_VERSION:
            raise InputError(f"{path} has format {version}, and this gridlm reads {FORMAT_VERSION}. Upgrade gridlm.")
        return index

    def _home(self, meter: str) -> Path:
        return self._folder if len(self._labels) == 1 else self._folder / str(self._numbers[meter])

    def _classifier(self, meter: str) -> MICLClassifier:
        return MICLClassifier.from_pretrained(self._home(meter), device=self._device)

    def _examples(self, meter: str) -> list[Example]:
        path = self._home(meter) / DAYS
        try:
            arrays = load_file(path)
            return [
                Example(meter, np.datetime64(date, "D"), label, series, arrays["history"])
                for (date, label), series in zip(self._labels[meter].items(), arrays["series"], strict=True)
            ]
        except (OSError, SafetensorError, KeyError, ValueError):
            raise LabelError(f"{path} is missing or damaged. Make the folder again with classify --save.") from None

    @cached_property
    def _shared(self) -> SharedExamples:
        rows = [(meter, *day) for meter, days in self._labels.items() for day in enumerate(days.values())]
        chosen = choose_shared(pd.DataFrame(rows, columns=["meter", "place", "label"]))
        return SharedExamples([self._examples(row.meter)[row.place] for row in chosen.itertuples()])

    def lesson(self, days: MeterDays) -> Lesson:
        if days.meter not in self._saved_as:
            return Lesson("shared", self._shared.restate(days))
        meter = self._saved_as[days.meter]
        return _saved_lesson(Lesson("own", self._examples(meter), self._classifier(meter)), days, self._folder)


class SavedEstimator:
    """A folder from `MICLClassifier.save_pretrained`. It says nothing of meters, so it is applied as it is."""

    def __init__(self, folder: Path, meters: list[str], device: str | None) -> None:
        self._folder = folder
        self.template = MICLClassifier.from_pretrained(folder, device=device)
        self.classes = [str(label) for label in self.template.classes_]
        self.remarks = [f"{folder} is applied to every meter as it is, whatever the meter's size."] * (len(meters) > 1)

    def lesson(self, days: MeterDays) -> Lesson:
        examples = [
            Example("", np.datetime64("NaT", "D"), str(label), day, day[None])
            for series, label in zip(self.template.examples_, self.template.labels_, strict=True)
            for day in [np.asarray(series)[0] if np.shape(series)[:-1] == (1,) else np.asarray(series)]
        ]
        return _saved_lesson(Lesson("own", examples, self.template), days, self._folder)


def _saved_lesson(lesson: Lesson, days: MeterDays, folder: Path) -> Lesson:
    # Energy per interval changes with the interval, so another one would make every day look abnormal.
    now = days.series.shape[1:]
    if then := next((example.series.shape for example in lesson.examples if example.series.shape != now), None):
        raise unusable(
            "other_shape",
            "its days have {now} readings, and those in {folder} have {then}. Export the same interval and channels, "
            "or label days of the new file.",
            now=" x ".join(map(str, now)),
            folder=folder,
            then=" x ".join(map(str, then)),
        )
    return lesson


def open_saved(folder: Path, meters: list[str], unnamed: bool, device: str | None) -> SavedFolder | SavedEstimator:
    """Open either kind of saved classifier. `unnamed` says that the one meter is called after its file."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. --classifier takes one that classify --save wrote.")
    if (folder / INDEX).exists():
        return SavedFolder(folder, meters, unnamed, device)
    return SavedEstimator(folder, meters, device)
