"""What is uploaded from a folder: its own files, with a card, and with nothing that names this machine."""

import json
import os
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

from huggingface_hub import RepoCard
from safetensors.numpy import load_file, save

from gridlm._common import InputError
from gridlm.hub_cards.cards import CARD, is_local, public_name, read_card, rename
from gridlm.hub_cards.classifier_card import classifier_card
from gridlm.hub_cards.folders import (
    CASES,
    CONFIG,
    DISCRIMINATOR,
    DRAFTER,
    LICENCES,
    Kind,
    base_of,
    json_bytes,
    matching,
    model_files,
    read_json,
    weights_metadata,
)
from gridlm.hub_cards.steering_cards import discriminator_card, steered_card

Files = dict[str, Path | bytes]

AUTO_MAP = {
    "AutoConfig": "configuration_micl.MICLConfig",
    "AutoModel": "modeling_micl.MICLForTimeSeriesClassification",
}


def check_base(name: str | None, base_model: str | None) -> None:
    """A model that needs a folder of this machine would load nowhere else."""
    if name and is_local(name) and not base_model:
        raise InputError(
            f"The model runs on the language model in the folder {name}, which others do not have. Put that on the "
            "Hub, if it is not there, and give its id to `gridlm publish` as --base-model."
        )


def _without_paths(settings: Any, key: str = "") -> Any:
    if isinstance(settings, dict):
        return {name: _without_paths(value, name) for name, value in settings.items()}
    # Tokens and templates may look like paths.
    names_a_file = key.endswith(("path", "file", "dir"))
    return public_name(settings) if names_a_file and isinstance(settings, str) else settings


def classifier_code() -> dict[str, Path]:
    """The installed files that `trust_remote_code=True` runs. A folder's own copies may be stale, or missing."""
    from transformers.dynamic_module_utils import get_relative_import_files  # takes seconds, so only if needed

    entry_point = str(package_files("gridlm.modeling") / "modeling_micl.py")
    return {Path(path).name: Path(path) for path in (entry_point, *get_relative_import_files(entry_point))}


def _classifier_files(folder: Path, base: str | None) -> Files:
    config = _without_paths(read_json(folder / CONFIG)) | {"auto_map": AUTO_MAP, "backbone_name": base}
    config.pop("custom_pipelines", None)  # with it, `pipeline` would want trust_remote_code even where gridlm is
    return {**model_files(folder, "classifier"), **classifier_code(), CONFIG: json_bytes(config)}


def _cases(path: Path) -> bytes:
    try:
        cases = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        cases = [case | {"source": public_name(case.get("source") or "")} for case in cases]
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged: a line of it holds no case. Copy the folder again.") from None
    return "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases).encode()


def _text_model_files(folder: Path, kind: Kind, base: str | None, reveal_cases: bool) -> Files:
    files: Files = {}
    for name, path in model_files(folder, kind).items():
        if name == CASES:
            if reveal_cases:
                files[name] = _cases(path)
        elif name == DISCRIMINATOR:
            metadata = weights_metadata(path)
            metadata["base_model"] = base or public_name(metadata.get("base_model", ""))
            files[name] = save(load_file(path), metadata)
        elif name in (CONFIG, DRAFTER, "tokenizer_config.json", "generation_config.json"):
            files[name] = json_bytes(_without_paths(read_json(path)))
        else:
            files[name] = path
    return files


def _dataset_files(folder: Path, card: RepoCard) -> Files:
    try:
        listed = [entry["path"] for config in card.data["configs"] for entry in config["data_files"]]
        patterns = [each for paths in listed for each in ([paths] if isinstance(paths, str) else paths)]
    except (KeyError, TypeError):
        raise InputError(f"{folder / CARD} must list its data_files, each with a split and a path.") from None
    for pattern in patterns:
        if is_local(pattern) or ".." in pattern or not pattern.endswith(".parquet") or not matching(folder, pattern):
            raise InputError(f"{folder / CARD} lists {pattern}, which is no Parquet file in the folder. Correct it.")
    return {**matching(folder, *patterns, *LICENCES)}


def _new_card(folder: Path, kind: Kind, name: str, base: str | None) -> RepoCard:
    if kind == "classifier":
        return classifier_card(name, read_json(folder / CONFIG) | {"backbone_name": base})
    if kind == "discriminator":
        return discriminator_card(name, base or "", json.loads(weights_metadata(folder / DISCRIMINATOR)["labels"]))
    if kind == "drafter":
        raise InputError(f"{folder} has lost its card, {CARD}, which warns of the drafts' limits. Put it back.")
    return steered_card(name, base, read_json(folder / "generation_config.json"))


def _card_bytes(card: RepoCard, folder: Path) -> bytes:
    for place in (Path.home(), folder.resolve().parent):
        if len(place.parts) > 1 and f"{place}{os.sep}" in card.content:
            raise InputError(f"{folder / CARD} names a path in {place}, which would be uploaded. Take it out.")
    return card.content.encode()


def files_to_upload(folder: Path, kind: Kind, repo_id: str, base_model: str | None, reveal_cases: bool) -> Files:
    """By their names in the repository. `base_model` is the Hub id of a language model that was used from a folder."""
    needed = base_of(folder, kind)
    check_base(needed, base_model)
    if base_model and (kind == "dataset" or (kind == "classifier" and not needed)):
        raise InputError(f"--base-model is given, but {folder} uses no language model. Leave it out.")
    if base_model and needed and not is_local(needed) and needed != base_model:
        raise InputError(
            f"{folder} was trained on {needed}, and would go wrong on {base_model}. Leave --base-model out."
        )
    if kind == "discriminator" and not (needed or base_model):
        raise InputError("The discriminator does not say which model it fits. Give that Hub id as --base-model.")
    base = base_model or needed
    card = read_card(folder) or _new_card(folder, kind, repo_id, base)
    rename(card, repo_id)
    if base:
        card.data["base_model"] = base
    for quote in '"`' if needed else "":
        card.text = card.text.replace(f"{quote}{public_name(needed or '')}{quote}", f"{quote}{base}{quote}")
    if kind == "dataset":
        files = _dataset_files(folder, card)
    elif kind == "classifier":
        files = _classifier_files(folder, base)
    else:
        files = _text_model_files(folder, kind, base, reveal_cases)
    return dict(sorted((files | {CARD: _card_bytes(card, folder)}).items()))
