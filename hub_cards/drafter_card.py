"""The card that stage 1 writes into a drafter's folder. It quotes no case."""

from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from gridlm.hub_cards.cards import hub_id, public_name, render, save_card


def write_drafter_card(folder: Path, name: str, base: str, language: str, **training: Any) -> None:
    """`training` has the counts of `cases`, `documents`, `epochs` and `trained_parameters`, and `perplexity`."""
    base = str(Path(base).resolve()) if Path(base).is_dir() else base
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
        base_model=hub_id(base),
        tags=["gridlm", "pplm", "maintenance"],
        eval_results=results,
    )
    save_card(render("drafter.md", data, name=name, base=public_name(base), **training), folder)
