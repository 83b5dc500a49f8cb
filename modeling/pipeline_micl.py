"""`pipeline("time-series-classification")`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor
from transformers import Pipeline

from .micl_fitted import FittedTask

TASK = "time-series-classification"
_TASK_KEYS = ("examples", "labels", "unlabelled", "class_prior")


class TimeSeriesClassificationPipeline(Pipeline):
    """`pipe(days, examples=X, labels=y)` gives each day a list of `{label, score}`, best first.

    One flat series gives one such list. `examples`, `labels`, `unlabelled`, `class_prior`, `top_k` (default: all
    classes) and `batch_size` may be given to the call or to `pipeline()`.
    """

    _load_tokenizer: Any = False
    _load_processor: Any = False
    _load_image_processor: Any = False
    _load_video_processor: Any = False
    _load_feature_extractor: Any = False

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload the model, but none of the examples."""
        return self.model.push_to_hub(repo_id, **options)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict, dict, dict]:
        if unknown := kwargs.keys() - {*_TASK_KEYS, "top_k"}:
            raise TypeError(f"The pipeline takes {', '.join(_TASK_KEYS)}, top_k and batch_size, not {min(unknown)}.")
        if (top_k := kwargs.get("top_k")) is not None and top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        return (
            {key: kwargs[key] for key in _TASK_KEYS if key in kwargs},
            {},
            {"top_k": top_k} if "top_k" in kwargs else {},
        )

    def __call__(self, inputs: Any, *, batch_size: int | None = None, **kwargs: Any) -> Any:  # type: ignore[override]
        # The base class would run the examples once for each series.
        task, _, postprocess = self._sanitize_parameters(**kwargs)
        if "series" in (inputs if isinstance(inputs, Mapping) else getattr(inputs, "column_names", ())):
            inputs = inputs["series"]
        inputs = inputs if hasattr(inputs, "__len__") else list(inputs)
        single = getattr(inputs, "ndim", 1) == 1 and len(inputs) > 0 and np.ndim(next(iter(inputs))) == 0
        prepared = self.preprocess([inputs] if single else inputs, **(self._preprocess_params | task))
        outputs = self._forward(prepared, batch_size=self._batch_size if batch_size is None else batch_size)
        results = self.postprocess(outputs, **(self._postprocess_params | postprocess))
        return results[0] if single else results

    def preprocess(self, input_: Any, **task: Any) -> dict[str, Any]:
        if task.get("examples") is None or task.get("labels") is None:
            raise ValueError("The pipeline learns the classes from examples: pass examples=[series] and labels=[name].")
        model: Any = self.model
        fitted = FittedTask(model, task["examples"], task["labels"], task.get("unlabelled"))
        fitted.set_prior(task.get("class_prior"), task.get("unlabelled"))
        return {"task": fitted, "series": input_}

    def _forward(self, input_tensors: dict[str, Any], **parameters: Any) -> Any:
        task = input_tensors["task"]
        return task.classes.tolist(), task.assess(input_tensors["series"], parameters.get("batch_size"))[0]

    def postprocess(self, model_outputs: Any, **parameters: Any) -> list[list[dict[str, Any]]]:
        names: list[Any] = model_outputs[0]
        probabilities: Tensor = model_outputs[1]
        ranked = probabilities.sort(descending=True, stable=True)
        scores, classes = (tensor[:, : parameters.get("top_k")].tolist() for tensor in ranked)
        return [
            [{"label": names[number], "score": score} for number, score in zip(*row, strict=True)]
            for row in zip(classes, scores, strict=True)
        ]
