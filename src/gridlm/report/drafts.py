"""Drafts for people to read: as lines of text, and as a page with each draft beside its sources."""

import re
from collections.abc import Sequence
from pathlib import Path
from tomllib import loads
from typing import TYPE_CHECKING, Any

from gridlm.report import TEMPLATES, Language, phrases, write_page

if TYPE_CHECKING:
    from gridlm.drafting.draft import Draft, Source


def draft_phrases(lang: Language) -> dict[str, Any]:
    return {"lang": phrases(lang)["lang"], **loads((TEMPLATES / f"drafts.{lang}.toml").read_text(encoding="utf-8"))}


def attributed_lines(draft: "Draft", say: dict[str, Any]) -> list[str]:
    """Each sentence, behind its case's id or the word for generated."""
    return [f"[{sentence.case or say['generated']}] {sentence.text}" for sentence in draft.sentences]


def describe(thing: "Draft | Source", say: dict[str, Any]) -> str:
    """Its equipment and voltage class."""
    parts = [say["equipment"].get(thing.equipment, thing.equipment), thing.voltage_kv and f"{thing.voltage_kv:g} kV"]
    return " · ".join(part for part in parts if part)


def source_lines(draft: "Draft", say: dict[str, Any]) -> list[str]:
    return [
        f"[{source.id}] " + " · ".join(filter(None, [source.title, describe(source, say), source.date, source.source]))
        for source in draft.sources
    ]


def _marked(source: "Source", draft: "Draft") -> list[str]:
    """The source's strategy in parts, of which every second one is quoted."""
    quotes = [re.escape(sentence.text) for sentence in draft.sentences if sentence.case == source.id]
    return re.split(f"({'|'.join(quotes)})", source.strategy) if quotes else [source.strategy]


def write_drafts_page(path: Path, drafts: Sequence["Draft"], say: dict[str, Any]) -> None:
    write_page(path, "drafts.html", say, drafts=drafts, describe=describe, marked=_marked)
