"""Uploads a classifier, a drafter, a steered model, a discriminator or a dataset to the Hub."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, constants
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalTokenNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, validate_repo_id

from gridlm._common import InputError
from gridlm.hub_cards.cards import CARD, hub_id
from gridlm.hub_cards.folders import (
    CASES,
    CONFIG,
    DISCRIMINATOR,
    DRAFTER,
    TRAINED_ON_CASES,
    WEIGHTS,
    Kind,
    kind_of,
    matching,
    read_json,
)
from gridlm.hub_cards.uploads import Files, files_to_upload

# Left over from an earlier upload, these would be loaded with the new files, or stay on show.
REPLACED = (*WEIGHTS, CASES, DISCRIMINATOR)
_BOOKKEEPING = ("transformers_version", "auto_map", "custom_pipelines", "use_cache")


@dataclass(frozen=True)
class Publication:
    """What was uploaded, or would be."""

    kind: Kind
    files: dict[str, int]  # sizes in bytes, by name in the repository
    left_out: list[str]  # the folder's other files, and subfolders of which nothing is taken
    private: bool
    url: str | None = None  # None after a dry run


@contextmanager
def _explaining_the_hub(repo_id: str) -> Iterator[None]:
    log_in = "Log in with `hf auth login`, or set HF_TOKEN, with a token that may write there."
    try:
        yield
    except LocalTokenNotFoundError:
        raise InputError(f"Publishing {repo_id} needs a token. {log_in}") from None
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = log_in if status in (401, 403) else "Nothing was published."
        raise InputError(f"The Hub refused {repo_id} ({error.server_message or status}). {advice}") from None
    except (httpx.TransportError, OfflineModeIsEnabled):
        raise InputError(
            f"{constants.ENDPOINT} cannot be reached, so nothing was published. Check the network, HF_ENDPOINT and "
            "HF_HUB_OFFLINE."
        ) from None


def _check_id(repo_id: str) -> None:
    try:
        validate_repo_id(repo_id)
    except HFValidationError:
        raise InputError(f"{repo_id} is no Hub id. Write org/name, in ASCII letters, digits, -, _ and dots.") from None


def open_repository(repo_id: str, private: bool | None, token: str | None, repo_type: str = "model") -> Any:
    """Create the repository if it is new, and return the Hub's facts on it. One that exists keeps its visibility."""
    _check_id(repo_id)
    api, private = HfApi(token=token), private is not False
    with _explaining_the_hub(repo_id):
        repo_id = api.create_repo(repo_id, private=private, repo_type=repo_type, exist_ok=True).repo_id
        info = api.repo_info(repo_id, repo_type=repo_type)
    if private and not info.private:
        raise InputError(
            f"{repo_id} exists and is public, so nothing was uploaded. Choose another name, make it private on the "
            "Hub, or give --public (private=False; --hub_private_repo false in training)."
        )
    return info


def _publishable_kind(folder: Path, reveal_weights: bool) -> Kind:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Check the path.")
    kind = kind_of(folder)
    if kind is None:
        raise InputError(
            f"{folder} holds no classifier, drafter, steered model, discriminator or dataset of gridlm's. Give the "
            "folder that training, `gridlm adapt` or `gridlm dataset` wrote."
        )
    if kind == "fitted classifier":
        raise InputError(
            f"{folder} holds your meters' readings and labels, and is not published. Publish the model that it uses "
            "or, to share the days, what `gridlm dataset days` makes of them."
        )
    recites = kind == "drafter" or (kind == "steered model" and read_json(folder / CONFIG).get(TRAINED_ON_CASES))
    if recites and not reveal_weights:
        raise InputError(
            "A drafter's weights can recite the cases that it was trained on, and its index holds them word for word. "
            "To upload the weights all the same, give --reveal-weights (reveal_weights=True), and for the index too, "
            "add --reveal-cases."
        )
    return kind


def _left_out(folder: Path, files: Files) -> list[str]:
    used = {name.split("/")[0] for name in files}
    paths = [each for path in folder.iterdir() for each in ([path, *path.rglob("*")] if path.name in used else [path])]
    names = [path.relative_to(folder).as_posix() + "/" * path.is_dir() for path in paths]
    return sorted(name for name in names if not any(f"{file}/".startswith(f"{name.rstrip('/')}/") for file in files))


def publish(
    folder: str | os.PathLike[str],
    repo_id: str,
    *,
    private: bool | None = True,
    dry_run: bool = False,
    reveal_weights: bool = False,
    reveal_cases: bool = False,
    base_model: str | None = None,
    token: str | None = None,
    commit_message: str | None = None,
    revision: str | None = None,
) -> Publication:
    """Upload the files that belong to what `folder` holds, and its card, in one commit.

    Args:
        private: Only False allows a public repository.
        dry_run: List the files, without the network.
        reveal_weights: Upload a drafter, though its weights, vocabulary and bag can give its cases away.
        reveal_cases: Upload its index of cases too.
        base_model: The Hub id of a language model that training read from a folder.
        revision: A branch that exists, in place of main.
    """
    folder = Path(folder)
    for name in (repo_id, *filter(None, [base_model])):
        _check_id(name)
    kind = _publishable_kind(folder, reveal_weights)
    files = files_to_upload(folder, kind, repo_id, base_model, reveal_cases)
    sizes = {name: len(file) if isinstance(file, bytes) else file.stat().st_size for name, file in files.items()}
    planned = Publication(kind, sizes, _left_out(folder, files), private is not False)
    if dry_run:
        return planned
    repo_type = "dataset" if kind == "dataset" else "model"
    info = open_repository(repo_id, private, token, repo_type)
    if info.id != repo_id:  # the Hub has put the user's name in front, and the card's examples need it
        files = files_to_upload(folder, kind, info.id, base_model, reveal_cases)
    api = HfApi(token=token)
    with _explaining_the_hub(info.id):
        there = api.list_repo_files(info.id, repo_type=repo_type, revision=revision)
        stale = [name for name in there if name not in files and any(fnmatch(name, pattern) for pattern in REPLACED)]
        commit = api.create_commit(
            info.id,
            [
                *(CommitOperationAdd(name, file) for name, file in files.items()),
                *map(CommitOperationDelete, stale),
            ],
            commit_message=commit_message or f"Publish the {kind}",
            repo_type=repo_type,
            revision=revision,
        )
    return replace(planned, private=info.private, url=str(commit.repo_url))


def _is_unchanged(saved: Path, origin: Path) -> bool:
    weights = list(matching(saved, *WEIGHTS))
    if filecmp.cmpfiles(saved, origin, weights, shallow=False)[0] != weights:
        return False
    config = read_json(saved / CONFIG)
    return all(config.get(key) == value for key, value in read_json(origin / CONFIG).items() if key not in _BOOKKEEPING)


def publish_object(model: Any, repo_id: str, **options: Any) -> Publication:
    """Save a loaded model and `publish` it. It keeps its folder's card, with the results, if it has not changed."""
    name = str(getattr(model, "name_or_path", ""))
    with tempfile.TemporaryDirectory(prefix="gridlm-") as scratch:
        saved, origin = Path(scratch), Path(name)
        model.save_pretrained(saved)
        if not os.path.isdir(name):
            if kind_of(saved) == "steered model":
                options.setdefault("base_model", hub_id(name))
        elif (kind := kind_of(origin)) == "drafter" or (kind == "classifier" and _is_unchanged(saved, origin)):
            for path in matching(origin, CARD, DRAFTER).values():  # a drafter's language model is still a drafter
                shutil.copy(path, saved)
        return publish(saved, repo_id, **options)
