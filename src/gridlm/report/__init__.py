"""Self-contained HTML pages. They hold no script and fetch nothing, so they open anywhere and print."""

from functools import cache
from pathlib import Path
from tomllib import loads
from typing import Any, Literal, get_args

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gridlm._common import InputError

Language = Literal["en", "zh"]

TEMPLATES = Path(__file__).with_name("templates")


@cache
def phrases(lang: Language) -> dict[str, Any]:
    """The pages' wording in one language."""
    if lang not in get_args(Language):
        raise InputError(f"--lang is {lang!r}; it must be one of {', '.join(get_args(Language))}.")
    return loads((TEMPLATES / f"{lang}.toml").read_text(encoding="utf-8"))


def write_page(path: Path, template: str, say: dict[str, Any], **content: Any) -> None:
    """Fill a template. Whatever it is given is escaped."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["say"] = say
    environment.filters["thousands"] = "{:,}".format
    environment.get_template(template).stream(content).dump(str(path), encoding="utf-8")
