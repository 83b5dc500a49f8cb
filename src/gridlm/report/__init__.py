"""Self-contained HTML pages. They hold no script and fetch nothing, so they open anywhere and print."""

from functools import cache, partial
from pathlib import Path
from tomllib import loads
from typing import Any, Literal, get_args

from gridlm._common import InputError
from gridlm.datasets_scripts.read_errors import Cause

Language = Literal["en", "zh"]

TEMPLATES = Path(__file__).with_name("templates")


@cache
def phrases(lang: Language) -> dict[str, Any]:
    """The pages' wording in one language."""
    if lang not in get_args(Language):
        raise InputError(f"--lang is {lang!r}; it must be one of {', '.join(get_args(Language))}.")
    return loads((TEMPLATES / f"{lang}.toml").read_text(encoding="utf-8"))


def _translate(text: str, say: dict[str, Any]) -> str:
    """Why a day or a meter is not judged, in the page's language."""
    if not isinstance(text, Cause):
        return say["other_cause"].format(text=text)
    facts = {name: _translate(fact, say) if isinstance(fact, Cause) else fact for name, fact in text.facts.items()}
    return say["causes"][text.key].format(**facts) if "causes" in say else text


def write_page(path: Path, template: str, say: dict[str, Any], **content: Any) -> None:
    """Fill a template. Whatever it is given is escaped."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # every command's --help imports this module

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["say"] = say
    environment.filters["thousands"] = "{:,}".format
    environment.filters["cause"] = partial(_translate, say=say)
    environment.get_template(template).stream(content).dump(str(path), encoding="utf-8")
