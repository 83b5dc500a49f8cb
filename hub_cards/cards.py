"""What all cards share: how they are rendered and saved, and how they name a model."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from huggingface_hub import CardData, EvalResult, RepoCard
from yaml import YAMLError

from gridlm._common import InputError

CARD = "README.md"
TEMPLATES = Path(__file__).with_name("templates")

logger = logging.getLogger(__name__)


def is_local(name: str) -> bool:
    """Whether a stored name is a path on some machine, of any system, and so no Hub id."""
    return bool(re.match(r"[/\\]|[A-Za-z]:[/\\]|(~|\.\.?)[/\\]", name))


def public_name(name: str) -> str:
    """A path says nothing to a reader elsewhere, and may be private, so only its last part is shown."""
    return PureWindowsPath(name).name if is_local(name) else name


def hub_id(name: str | None) -> str | None:
    return None if not name or is_local(name) else name


def eval_results(task: str, data: str, metrics: Mapping[str, float]) -> list[EvalResult] | None:
    """The `model-index` entries, in percent, for the accuracies among a Trainer's metrics."""
    names = [name for name in ("accuracy", "balanced_accuracy") if f"eval_{name}" in metrics]
    return [EvalResult(task, "held-out", data, name, round(100 * metrics[f"eval_{name}"], 1)) for name in names] or None


def render(template: str, data: CardData, **values: Any) -> RepoCard:
    return RepoCard.from_template(data, str(TEMPLATES / template), **values)


def read_card(folder: Path) -> RepoCard | None:
    """The folder's card. A README with no metadata at its top is somebody's notes, and no card."""
    path = folder / CARD
    try:
        if not path.is_file() or not (content := path.read_text(encoding="utf-8-sig")).startswith("---"):
            return None
        return RepoCard(content)
    except (YAMLError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} is no UTF-8 text with valid YAML at its top ({cause}). Correct it.") from None


def save_card(card: RepoCard, folder: Path) -> None:
    """Write the card, unless that would replace a README of something else."""
    earlier = read_card(folder)
    if (folder / CARD).exists() and not (earlier and earlier.data.get("tags") == card.data.get("tags")):
        logger.warning(f"{folder / CARD} is about something else, so it was kept and no card was written.")
    else:
        card.save(folder / CARD)


def credit_in(folder: Path) -> str:
    """What the folder's card says under "Data and credit", for the cards of what is made from it."""
    card = read_card(folder)
    section = card and re.search(r"^## Data and credit\n(.*?)(?=^## |\Z)", card.text, re.DOTALL | re.MULTILINE)
    return section[1].strip() if section else ""


def rename(card: RepoCard, repo_id: str) -> None:
    """A card's title and examples name its folder. On the Hub they must name the repository."""
    if title := re.search(r"^# (.+)$", card.text, re.MULTILINE):
        loads = rf'(\(|model=|discriminator=|"text-generation", )"{re.escape(title[1].strip())}"'
        card.text = re.sub(loads, rf'\1"{repo_id}"', card.text.replace(title[0], f"# {repo_id}", 1))
    for entry in card.data.get("model-index") or []:
        entry["name"] = repo_id
