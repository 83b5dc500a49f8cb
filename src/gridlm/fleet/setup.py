"""What the jobs on meters have in common: the classifier that they start from, its fitting, and a progress bar.

The model's libraries take seconds to import, so a job imports them only once its input has been accepted.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from copy import copy
from math import inf
from typing import TYPE_CHECKING, Literal, TypeVar

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from gridlm._common import InputError
from gridlm.fleet.lessons import Lesson

if TYPE_CHECKING:
    from gridlm.estimator import MICLClassifier

Prior = Literal["estimate", "equal"] | Mapping[str, float]
Batch = TypeVar("Batch", bound=Sized)


@contextmanager
def loading_model(name: str, device: str | None) -> Iterator[None]:
    """Explain a device that is not there, or a model that does not load inside the block."""
    import torch
    from huggingface_hub.errors import StrictDataclassError
    from safetensors import SafetensorError

    try:
        torch.ones(1, device=device).item()
    except (AssertionError, RuntimeError, ImportError):
        raise InputError(f"--device {device} is not available on this machine. Leave it out to use the CPU.") from None
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError, StrictDataclassError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        is_damaged = isinstance(error, TypeError | RuntimeError | SafetensorError | StrictDataclassError)
        advice = " Its files seem damaged: copy or download them again." * is_damaged
        raise InputError(f"Could not load {name}: {cause}.{advice}") from error


def new_classifier(model: str | None, device: str | None, prior: Prior, classes: Sequence[str]) -> "MICLClassifier":
    """An unfitted classifier, whose model is known to load."""
    if isinstance(prior, Mapping) and set(prior) != set(classes):
        raise InputError(f"--prior must give a share for each label and no other: {', '.join(classes)}.")
    if isinstance(prior, Mapping) and not all(0 < share < inf for share in prior.values()):
        raise InputError("--prior: every share must be a number above 0.")
    from gridlm.estimator import MICLClassifier

    classifier = MICLClassifier(model=model, class_prior=None if prior == "equal" else prior, device=device)
    # A model that does not load is the job's fault. Found later, it would be blamed on every meter in turn.
    with loading_model(model or "the shipped model", device):
        MICLClassifier(model=model, device=device).fit(np.eye(2, 24), [0, 1]).predict(np.eye(1, 24))
    return classifier


def fit_lessons(template: "MICLClassifier", tasks: Sequence[tuple[Lesson, np.ndarray]]) -> list["MICLClassifier"]:
    """A fitted copy of `template` for each lesson and its unlabelled days."""
    from gridlm.estimator import fit_many

    prior = template.class_prior
    if not isinstance(prior, Mapping):
        return fit_many(template, [(lesson.series, lesson.labels, unlabelled) for lesson, unlabelled in tasks])
    return [  # a stated prior names all of a fleet's classes, and a meter may have only some
        copy(template)
        .set_params(class_prior={example.label: prior[example.label] for example in lesson.examples})
        .fit(lesson.series, lesson.labels, unlabelled)
        for lesson, unlabelled in tasks
    ]


def count_meters(batches: Iterable[Batch], total: int, show: bool) -> Iterator[Batch]:
    """Pass batches of meters through, with a progress bar on standard error if there is more than one meter."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), disable=not show or total < 2, refresh_per_second=2) as bar:
        task = bar.add_task("Meters", total=total)
        for batch in batches:
            yield batch
            bar.advance(task, len(batch))
