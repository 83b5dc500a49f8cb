"""The cards of a PPLM discriminator, and of a language model that was saved with PPLM."""

from collections.abc import Mapping, Sequence
from typing import Any

from huggingface_hub import ModelCardData, RepoCard

from gridlm.hub_cards.cards import eval_results, hub_id, public_name, render


def discriminator_card(
    name: str,
    base: str,
    labels: Sequence[str],
    *,
    texts: int | None = None,
    metrics: Mapping[str, float] | None = None,
    credit: str | None = None,
    license: str | None = None,
) -> RepoCard:
    """`texts` counts the training texts, and `metrics` are on held-out ones, as `Trainer.evaluate` names them."""
    results = eval_results("text-classification", "held-out texts", metrics or {})
    data = ModelCardData(
        library_name="gridlm",
        license=license,
        base_model=hub_id(base),
        tags=["gridlm", "pplm", "discriminator"],
        model_name=name if results else None,
        eval_results=results,
    )
    values = {"labels": labels, "texts": texts, "metrics": metrics, "credit": credit}
    return render("discriminator.md", data, name=name, base=public_name(base), **values)


def steered_card(name: str, base: str | None, generation: Mapping[str, Any]) -> RepoCard:
    """`generation` is the saved generation config."""
    data = ModelCardData(
        library_name="transformers", pipeline_tag="text-generation", base_model=base, tags=["gridlm", "pplm"]
    )
    words = {"bag_of_words": "a bag of words", "avoid_words": "words to avoid", "discriminator": "a discriminator"}
    saved = [text for keyword, text in words.items() if generation.get(keyword) is not None]
    return render("steered.md", data, name=name, base=base, saved=saved)
