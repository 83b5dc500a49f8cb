"""What the text metrics share."""

from typing import Any, ClassVar

import evaluate
from datasets import Features, Value


class TextMetric(evaluate.Metric):
    """A metric over columns of text, which it keeps in memory and not in evaluate's cache files."""

    columns: ClassVar[tuple[str, ...]] = ("predictions", "references")

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"keep_in_memory": options.get("num_process", 1) == 1, **options})

    def _info(self) -> evaluate.MetricInfo:
        features = Features({name: Value("string") for name in self.columns})
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)
