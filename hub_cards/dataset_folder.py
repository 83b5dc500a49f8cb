"""A dataset as a folder of Parquet files with a card, which plain `load_dataset` opens."""

import os
from pathlib import Path

from datasets import ClassLabel, DatasetDict, List
from huggingface_hub import DatasetCardData

from gridlm._common import InputError, atomic_path
from gridlm.hub_cards.cards import CARD, render


def _type_name(feature: object) -> str:
    if isinstance(feature, ClassLabel):
        return f"one of {feature.num_classes} classes"
    return f"list of {_type_name(feature.feature)}" if isinstance(feature, List) else getattr(feature, "dtype", "other")


def export_dataset(
    splits: DatasetDict, folder: str | os.PathLike[str], *, credit: str | None = None, license: str | None = None
) -> None:
    """Write a new folder. The card takes its words from the dataset's `info`, and adds `credit` to its citation.

    `license` is an identifier of the Hub's, such as cc-by-4.0.
    """
    folder = Path(folder)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists. Name a new folder, or remove this one first.")
    filled = {str(name): split for name, split in splits.items() if len(split)}  # load_dataset refuses an empty one
    if not filled:
        raise InputError(f"The dataset has no rows, so {folder} was not written.")
    info = next(iter(filled.values())).info
    files = [{"split": name, "path": f"data/{name}.parquet"} for name in filled]
    data = DatasetCardData(
        license=license or info.license or None,
        tags=["gridlm"],
        configs=[{"config_name": "default", "data_files": files}],
    )
    card = render(
        "dataset.md",
        data,
        name=folder.resolve().name,
        description=info.description,
        credits=[text for text in (info.citation, credit) if text],
        rows={name: len(split) for name, split in filled.items()},
        columns={name: _type_name(feature) for name, feature in info.features.items()},
    )
    with atomic_path(folder) as scratch:
        card.save(scratch / CARD)
        (scratch / "data").mkdir()
        for file, split in zip(files, filled.values(), strict=True):
            split.to_parquet(scratch / file["path"])
