"""The card that training writes into a classifier's folder."""

from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

TEMPLATE = Path(__file__).with_name("templates") / "classifier.md"


def write_classifier_card(folder: Path, config: dict[str, Any], metrics: dict[str, float], **training: Any) -> None:
    """`training` says what the run used: a count of `episodes`, their `sources`, and whether it `continued`."""
    backbone = config["backbone_name"]
    # A folder's path says nothing to a reader elsewhere, and may be private.
    on_hub = backbone is not None and not Path(backbone).is_dir()
    data = ModelCardData(
        library_name="transformers",
        base_model=backbone if on_hub else None,
        tags=["gridlm", "time-series-classification"],
    )
    shown = backbone if on_hub or backbone is None else Path(backbone).name
    card = ModelCard.from_template(
        data, str(TEMPLATE), name=folder.resolve().name, backbone=shown, config=config, metrics=metrics, **training
    )
    card.save(folder / "README.md")
