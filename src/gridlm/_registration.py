"""Makes the classifier known to `AutoModel` and `pipeline`, as soon as anything imports transformers.

Importing torch and transformers takes seconds, and reading a file or asking for `--help` needs neither.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Watcher:
    """An import finder that finds nothing new. It notices when transformers has been imported."""

    def __init__(self) -> None:
        self.actions: list[Callable[[], None]] = []
        self._unfinished = 0

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # Our model files import transformers, and cannot be registered while one of them is only half run.
        if not self.actions or not (name == "transformers" or name.startswith("gridlm.modeling.")):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None:
            loader: Any = spec.loader
            loader.exec_module = self._watched(loader.exec_module)
        return spec

    def _watched(self, execute: Callable[[ModuleType], None]) -> Callable[[ModuleType], None]:
        def watched(module: ModuleType) -> None:
            self._unfinished += 1
            try:
                execute(module)
            finally:
                self._unfinished -= 1
            self.act()

        return watched

    def act(self) -> None:
        if "transformers" in sys.modules and not self._unfinished:
            actions, self.actions = self.actions, []
            for action in actions:
                action()


_watcher = _Watcher()
sys.meta_path.insert(0, _watcher)


def with_transformers(action: Callable[[], None]) -> None:
    """Do `action` once transformers is imported, which may be now, and without importing it."""
    _watcher.actions.append(action)
    _watcher.act()


def register_classifier() -> None:
    from transformers import AutoConfig, AutoModel
    from transformers.pipelines import PIPELINE_REGISTRY

    from gridlm.hub_cards import SHIPPED_CHECKPOINT
    from gridlm.modeling.configuration_micl import MICLConfig
    from gridlm.modeling.modeling_micl import MICLForTimeSeriesClassification
    from gridlm.modeling.pipeline_micl import TASK, TimeSeriesClassificationPipeline

    AutoConfig.register(MICLConfig.model_type, MICLConfig)
    AutoModel.register(MICLConfig, MICLForTimeSeriesClassification)
    # Saving then copies the model's code beside its weights, for use where gridlm is not installed.
    MICLConfig.register_for_auto_class()
    MICLForTimeSeriesClassification.register_for_auto_class("AutoModel")
    PIPELINE_REGISTRY.register_pipeline(
        TASK, TimeSeriesClassificationPipeline, AutoModel, default={"model": (SHIPPED_CHECKPOINT, "main")}
    )
