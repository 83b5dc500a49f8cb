"""The card that stage 1 writes into a drafter's folder. It quotes no case."""

from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

TEMPLATE = Path(__file__).with_name("templates") / "drafter.md"


def write_drafter_card(folder: Path, name: str, base: str, language: str, **training: Any) -> None:
    """`training` has the counts of `cases`, `documents`, `epochs` and `trained_parameters`, and `perplexity`."""
    # A folder's path says nothing to a reader elsewhere, and may be private.
    on_hub = not Path(base).is_dir()
    results = None
    if training["perplexity"] is not None:
        results = [
            EvalResult(
                task_type="text-generation",
                dataset_type="private",
                dataset_name="The owner's held-out fault reports",
                metric_type="perplexity",
                metric_name="perplexity per character",
                metric_value=round(training["perplexity"], 2),
            )
        ]
    data = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag="text-generation",
        language=language,
        base_model=base if on_hub else None,
        tags=["gridlm", "pplm", "maintenance"],
        eval_results=results,
    )
    shown = base if on_hub else Path(base).name
    ModelCard.from_template(data, str(TEMPLATE), name=name, base=shown, **training).save(folder / "README.md")
