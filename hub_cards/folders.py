"""What kind of thing a folder holds, and which of its files belong to that thing."""

import json
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from gridlm._common import InputError
from gridlm.hub_cards.cards import read_card

Kind = Literal["classifier", "drafter", "steered model", "discriminator", "dataset", "fitted classifier"]

CONFIG = "config.json"
DISCRIMINATOR = "pplm_discriminator.safetensors"
TRAINED_ON_CASES = "trained_on_cases"  # a key of the config, so it goes wherever the weights are saved
DRAFTER = "drafter.json"
CASES = "cases.jsonl"
STEERING_CODE = "custom_generate/generate.py"
WEIGHTS = ("model.safetensors", "model-?????-of-?????.safetensors", "model.safetensors.index.json")
VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt", "tokenizer.model", "spiece.model", "*.bpe.model")
# A list of what belongs, since a list of what does not could never be complete.
LANGUAGE_MODEL = (
    *(CONFIG, "generation_config.json", *WEIGHTS, *VOCABULARIES),
    *("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt", "chat_template.jinja"),
    *(DISCRIMINATOR, DRAFTER, CASES, STEERING_CODE, "custom_generate/pplm_*.py", "custom_generate/hub_access.py"),
)
LICENCES = ("LICENSE", "LICENSE.md", "LICENSE.txt", "NOTICE")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged: it holds no JSON object. Save or copy the model again.") from None


def json_bytes(content: Any) -> bytes:
    return (json.dumps(content, ensure_ascii=False, indent=2) + "\n").encode()


def weights_metadata(path: Path) -> dict[str, str]:
    """Reading it shows that the file is whole, too."""
    try:
        with safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except SafetensorError:
        raise InputError(f"{path} is damaged or cut short. Save or copy the model again.") from None


def kind_of(folder: Path) -> Kind | None:
    """None is anything that gridlm did not make, such as a plain language model."""
    if (folder / DRAFTER).is_file():
        return "drafter"
    if (folder / CONFIG).is_file():
        if read_json(folder / CONFIG).get("model_type") == "micl":
            return "classifier"
        if (folder / STEERING_CODE).is_file():
            return "drafter" if (folder / CASES).exists() else "steered model"
    if (folder / DISCRIMINATOR).is_file():
        return "discriminator"
    if (folder / "classifier.safetensors").is_file() or (folder / "meters.json").is_file():
        return "fitted classifier"
    card = read_card(folder)
    return "dataset" if card and card.data.get("configs") else None


def matching(folder: Path, *patterns: str) -> dict[str, Path]:
    """The folder's files that fit a pattern, by their names within it."""
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


def model_files(folder: Path, kind: Kind | None) -> dict[str, Path]:
    """The files that a model needs, which are checked to be there and whole, and its licence."""
    if kind == "discriminator":
        files = matching(folder, DISCRIMINATOR)
    else:
        files = matching(folder, *((CONFIG, *WEIGHTS) if kind == "classifier" else LANGUAGE_MODEL))
        needed = [CONFIG, WEIGHTS[0]]
        if WEIGHTS[2] in files:
            needed[1:] = read_json(files[WEIGHTS[2]]).get("weight_map", {}).values()
        for name in (name for name in needed if name not in files):
            raise InputError(f"{folder} has no {name}. Give a whole model with safetensors weights, and no adapter.")
    for path in (path for path in files.values() if path.suffix == ".safetensors"):
        weights_metadata(path)
    return files | matching(folder, *LICENCES)


def base_of(folder: Path, kind: Kind | None) -> str | None:
    """The Hub id or folder of the language model that a classifier or a discriminator cannot run without."""
    if kind == "classifier":
        return read_json(folder / CONFIG).get("backbone_name")
    return (weights_metadata(folder / DISCRIMINATOR).get("base_model") or None) if kind == "discriminator" else None
