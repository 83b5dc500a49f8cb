"""Gathers models in one folder, for machines with no network.

`hub/` is a Hugging Face cache of plain files, without the links that a USB stick would lose, so that Hub ids work as
they always do. `models/` has a copy of each folder that was named.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from huggingface_hub.file_download import repo_folder_name
from transformers.utils import cached_file

from gridlm._common import InputError, atomic_path
from gridlm.hub_cards import SHIPPED_CHECKPOINT
from gridlm.hub_cards.cards import CARD, hub_id, is_local
from gridlm.hub_cards.folders import (
    CONFIG,
    DISCRIMINATOR,
    LANGUAGE_MODEL,
    LICENCES,
    VOCABULARIES,
    Kind,
    base_of,
    json_bytes,
    kind_of,
    matching,
    model_files,
    read_json,
)
from gridlm.hub_cards.uploads import classifier_code
from gridlm.modeling.hub_access import WEIGHTS, check_available
from gridlm.outputs import Place, check_outputs

Defaults = Literal["all", "load", "text", "none"]

INSTRUCTIONS = """\
Models for gridlm on a machine with no network. Set two variables, with the full path of this folder for DIR:

    export HF_HUB_CACHE=DIR/hub HF_HUB_OFFLINE=1                   (sh)
    $env:HF_HUB_CACHE = "DIR\\hub"; $env:HF_HUB_OFFLINE = "1"       (PowerShell)

Then run gridlm as usual. Hub ids keep their names, and folders are now in DIR/models. Each model keeps its licence.

"""


def default_models(defaults: Defaults) -> list[str]:
    """The Hub ids that the commands load when they are given no model."""
    from gridlm.trainers.domain_model import DEFAULT_BASES
    from gridlm.trainers.metrics import bertscore

    load = [read_json(Path(SHIPPED_CHECKPOINT, CONFIG))["backbone_name"]]
    text = [*DEFAULT_BASES.values(), bertscore.CHINESE, bertscore.ENGLISH]
    return {"all": load + text, "load": load, "text": text, "none": []}[defaults]


def _download(name: str, revision: str | None) -> Path:
    try:
        check_available(name, revision, (*WEIGHTS, DISCRIMINATOR))
    except OSError as error:
        raise InputError(str(error)) from None
    try:
        snapshot = Path(snapshot_download(name, revision=revision, allow_patterns=[*LANGUAGE_MODEL, "*.py"]))
    except LocalEntryNotFoundError:
        raise InputError(
            f"Only a part of {name} is on this machine. Make the bundle where there is a network."
        ) from None
    except HfHubHTTPError as error:
        raise InputError(
            f"{name} is no folder, and the Hub refuses it ({error.server_message or error.response.status_code}). "
            "Check the name and, for a private model, log in with `hf auth login`."
        ) from None
    for notice in (CARD, *LICENCES) if not constants.HF_HUB_OFFLINE else ():
        cached_file(name, notice, revision=snapshot.name, _raise_exceptions_for_missing_entries=False)
    return snapshot


def _copy(folder: Path, kind: Kind | None, target: Path, name: str) -> int:
    """Copy a model and nothing that lies about it. Returns the size in bytes."""
    if kind in ("fitted classifier", "dataset"):
        raise InputError(f"{name} is a {kind}, which is data. Copy it as it is, and name here the model that it uses.")
    files = model_files(folder, kind) | matching(folder, CARD)
    if kind == "classifier":
        files |= matching(folder, *classifier_code())
    elif kind != "discriminator" and not matching(folder, *VOCABULARIES):
        raise InputError(
            f"{name} has no tokenizer here. Save it with one, or make the bundle where there is a network."
        )
    for file, path in files.items():
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target / file)
    return sum(path.stat().st_size for path in files.values())


class _Bundle:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.sizes: dict[str, int] = {}
        self._folders: dict[str, Path] = {}

    def add_from_hub(self, name: str, revision: str | None = None) -> None:
        snapshot = _download(name, revision)
        home = self.root / "hub" / repo_folder_name(repo_id=name, repo_type="model")
        kind, target = kind_of(snapshot), home / "snapshots" / snapshot.name
        ref = home / "refs" / (revision or "main")
        ref.parent.mkdir(parents=True, exist_ok=True)
        ref.write_text(snapshot.name)
        if target.exists():
            return
        self.sizes[name] = self.sizes.get(name, 0) + _copy(snapshot, kind, target, name)
        if base := base_of(snapshot, kind):
            if not hub_id(base):
                raise InputError(f"{name} needs the folder {base} of its author's machine. Ask for a whole copy.")
            self.add_from_hub(base, _base_revision(snapshot, kind))

    def add_folder(self, folder: Path) -> str:
        """Returns its name in models/."""
        folder = folder.resolve()
        if (known := self._folders.get(folder.name)) == folder:
            return folder.name
        if known:
            raise InputError(f"{known} and {folder} would have the same name in the bundle. Rename one.")
        self._folders[folder.name] = folder
        kind, target = kind_of(folder), self.root / "models" / folder.name
        self.sizes[f"models/{folder.name}"] = _copy(folder, kind, target, str(folder))
        if (base := base_of(folder, kind)) and is_local(base):
            if not (folder / base).is_dir():
                raise InputError(f"{folder} runs on the language model in {base}, which is not there. Put it back.")
            beside = {"backbone_name": f"../{self.add_folder(folder / base)}"}
            if kind == "classifier":
                (target / CONFIG).write_bytes(json_bytes(read_json(target / CONFIG) | beside))
        elif base:
            self.add_from_hub(base, _base_revision(folder, kind))
        return folder.name


def _base_revision(folder: Path, kind: Kind | None) -> str | None:
    return read_json(folder / CONFIG).get("backbone_revision") if kind == "classifier" else None


def bundle(folder: Place, models: Sequence[Place] = (), *, defaults: Defaults = "all") -> dict[str, int]:
    """Write `models`, which are folders or Hub ids, and what they run on to a new folder. Returns each one's bytes.

    `defaults` adds the models that the commands use for load curves, for text, for all, or none.
    """
    check_outputs([], folder=folder)
    if not (names := dict.fromkeys([*map(str, models), *default_models(defaults)])):
        raise InputError("There is nothing to bundle. Name a model, or leave --defaults out.")
    with atomic_path(folder) as scratch:
        (scratch / "hub").mkdir(parents=True)
        gathered = _Bundle(scratch)
        for name in names:
            if Path(name).is_dir():
                gathered.add_folder(Path(name))
            else:
                gathered.add_from_hub(name)
        (scratch / "README.txt").write_text(INSTRUCTIONS + "\n".join([*gathered.sizes, ""]), encoding="utf-8")
    return gathered.sizes
