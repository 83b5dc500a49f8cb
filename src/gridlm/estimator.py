"""The scikit-learn face of the M-ICL classifier."""

import copy
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from gridlm import DEFAULT_MODEL
from gridlm._common import InputError, atomic_path
from gridlm.modeling.configuration_micl import MICLConfig
from gridlm.modeling.micl_fitted import FittedTask, encode_tasks
from gridlm.modeling.modeling_micl import MICLForTimeSeriesClassification
from gridlm.modeling.series import Batch, as_series
from gridlm.modeling.series_features import extract_features, rescale

CLASSIFIER_FILE = "classifier.safetensors"
FORMAT_VERSION = 1


@lru_cache(maxsize=4)
def _load_model(name: str, device: str, changed: float) -> MICLForTimeSeriesClassification:
    """`changed` only keys the cache, so that a folder trained anew is read anew."""
    if Path(name, "config.json").is_file() and MICLConfig.get_config_dict(name)[0].get("model_type") != "micl":
        raise InputError(f"{name} is no load classifier: its config.json has another model type. Name another model.")
    model: Any = MICLForTimeSeriesClassification.from_pretrained(name)
    return model.to(device)


class MICLClassifier(ClassifierMixin, BaseEstimator):
    """Classifies series from a few labelled examples. Fitting reads the examples and trains nothing.

    A series is (points,) or (channels, points), with NaN for a missing reading. X is an array or a list of them,
    and the series in a list may differ in length.

    Args:
        model: A folder, a Hub id or a loaded model. None is the shipped checkpoint.
        class_prior: How common each class is: None for equally, {label: share}, or "estimate" from `unlabelled`.
        batch_size: Series scored at a time. It affects speed and memory only.
        device: Where to run a model given by name. None is the CPU.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | MICLForTimeSeriesClassification | None = None,
        class_prior: Mapping[Any, float] | Sequence[float] | str | None = None,
        batch_size: int | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        self.model = model
        self.class_prior = class_prior
        self.batch_size = batch_size
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _model(self) -> MICLForTimeSeriesClassification:
        if isinstance(self.model, MICLForTimeSeriesClassification):
            return self.model
        name = os.fspath(self.model or DEFAULT_MODEL)
        weights = Path(name, "model.safetensors")
        return _load_model(name, str(self.device or "cpu"), weights.stat().st_mtime if weights.exists() else 0)

    def fit(self, X: Any, y: Any, unlabelled: Any = None) -> Self:
        """`unlabelled` holds other series of the same source, such as the meter's other days."""
        _fit_together([self], [(X, y, unlabelled)])
        return self

    def _new_task(self, X: Any, y: Any, unlabelled: Any) -> FittedTask:
        if y is None:
            raise ValueError("MICLClassifier requires y to be passed, but the target y is None.")
        if pd.isna(np.asarray(y, dtype=object)).any():
            raise ValueError("y has a missing label (None or NaN). Pass series without a label as unlabelled.")
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, ensure_min_samples=0, input_name="y")
        if y.dtype.kind not in "biuUS":  # the check warns of a regression target wherever classes have one example
            check_classification_targets(np.tile(y, 2))
        return FittedTask(self._model(), _checked(X), y, unlabelled)

    def _adopt(self, task: FittedTask, X: Any) -> None:
        self.task_, self.classes_, self.class_prior_ = task, task.classes, task.prior.numpy()
        self.examples_, self.labels_ = task.examples, task.classes[task.labels]
        self.n_features_in_ = task.examples[0].shape[-1]
        # To scikit-learn, equally long lists of numbers are a table too.
        nested = isinstance(X, list) and isinstance(X[0], list) and len({row.shape for row in task.examples}) == 1
        self._fitted_on_table = _is_table(X) or (nested and task.examples[0].ndim == 1)

    def assess(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return `predict_proba(X)` and `novelty(X)` for the cost of one."""
        check_is_fitted(self)
        series = _checked(X)
        if self._fitted_on_table and _is_table(X) and (width := series[0].shape[-1]) != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but MICLClassifier is expecting {self.n_features_in_} features as input. "
                "Pass a list if the series are meant to differ in length."
            )
        probabilities, novelty = self.task_.assess(series, self.batch_size, "X")
        return probabilities.numpy(), novelty.numpy()

    def predict_proba(self, X: Any) -> np.ndarray:
        """(series, classes) probabilities, in the order of `classes_`."""
        return self.assess(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def novelty(self, X: Any) -> np.ndarray:
        """From 0 to 1: how unlike every class each series is. It needs examples of one class only."""
        return self.assess(X)[1]

    def embed(self, X: Any) -> np.ndarray:
        """Fixed-length descriptions of the series, with levels measured against their median size. Needs no fit."""
        features = extract_features(_checked(X), name="X")
        sizes = features[..., :1]
        return rescale(features, sizes.where(sizes > 0, torch.nan).nanmedian(0).values.nan_to_num(1)).flatten(1).numpy()

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Save the examples, their labels, the prior and the unlabelled series in use. These are the user's data."""
        check_is_fitted(self)
        if isinstance(self.model, MICLForTimeSeriesClassification):
            self.model.save_pretrained(Path(folder, "model"))
            model = {"inside": "model"}
        else:
            name = self.model and os.fspath(self.model)
            model = {"name": os.path.abspath(name) if name and os.path.isdir(name) else name}  # type: ignore[dict-item]
        task, series = self.task_, [*self.task_.examples, *self.task_.pool]
        header = {
            "format_version": FORMAT_VERSION,
            "model": model,
            "labels": self.labels_.tolist(),
            "class_prior": task.prior.tolist(),
            "shapes": [row.shape for row in series],
        }
        readings = np.concatenate([row.ravel() for row in series])
        with atomic_path(Path(folder, CLASSIFIER_FILE)) as path:
            path.write_bytes(save({"readings": readings}, {"gridlm": json.dumps(header, ensure_ascii=False)}))

    @classmethod
    def from_pretrained(cls, folder: str | os.PathLike[str], **parameters: Any) -> Self:
        """Load what `save_pretrained` wrote. `parameters` replace the saved `model` or `class_prior`, or add others."""
        path = Path(folder, CLASSIFIER_FILE)
        if not path.is_file():
            raise InputError(f"{folder} holds no saved classifier: {CLASSIFIER_FILE} is not there.")
        try:
            with safe_open(path, "numpy") as file:
                header, readings = json.loads(file.metadata()["gridlm"]), file.get_tensor("readings")
            if (version := header["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this gridlm reads up to {FORMAT_VERSION}. Upgrade gridlm."
                )
            shapes, labels, model = header["shapes"], header["labels"], header["model"]
            rows = np.split(readings, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
            series = [row.reshape(shape) for row, shape in zip(rows, shapes, strict=True)]
            saved: dict[str, Any] = {
                "model": str(Path(folder, model["inside"])) if "inside" in model else model["name"],
                "class_prior": dict(zip(np.unique(labels).tolist(), header["class_prior"], strict=True)),
            }
        except InputError:
            raise
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}). Save the classifier again.") from error
        return cls(**(saved | parameters)).fit(series[: len(labels)], labels, series[len(labels) :])


def fit_many(classifier: MICLClassifier, tasks: Iterable[tuple[Any, Any, Any]]) -> list[MICLClassifier]:
    """Return a fitted copy of `classifier` for each (X, y, unlabelled), sending the example sets through in batches."""
    tasks = list(tasks)
    copies = [copy.copy(classifier) for _ in tasks]
    _fit_together(copies, tasks)
    return copies


def _fit_together(classifiers: list[MICLClassifier], tasks: list[tuple[Any, Any, Any]]) -> None:
    fitted = [classifier._new_task(*task) for classifier, task in zip(classifiers, tasks, strict=True)]
    encode_tasks(fitted)
    for classifier, task, (X, _, unlabelled) in zip(classifiers, fitted, tasks, strict=True):
        task.set_prior(classifier.class_prior, unlabelled)
        classifier._adopt(task, X)


def _is_table(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2


def _checked(X: Any) -> Batch:
    """Arrays and data frames get scikit-learn's own checks and messages."""
    ragged = len(getattr(X, "shape", ())) == 1 and X.dtype == object
    if issparse(X) or (hasattr(X, "__array__") and not ragged and not isinstance(X, torch.Tensor)):
        return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False, allow_nd=True, input_name="X")
    return as_series(X, "X")
