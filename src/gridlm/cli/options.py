"""Options that several commands take, each declared once."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from typer import Argument, Option

from gridlm._common import InputError
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.report import Language

if TYPE_CHECKING:
    from gridlm.fleet.setup import Prior

Meters = Annotated[list[Path], Argument(help="Meter data: files or folders of CSV, TSV, Excel or Parquet.")]
Only = Annotated[list[str] | None, Option(metavar="METER", help="Work on this meter only. May be repeated.")]
Lang = Annotated[Language, Option(help="The language of the report.")]
Model = Annotated[str | None, Option(help="A model's folder or Hub id, in place of the shipped one.")]
Device = Annotated[str | None, Option(help="Where the model runs, such as cpu or cuda.")]
PriorText = Annotated[
    str,
    Option(
        "--prior",
        help="How common each class is: 'estimate' from each meter's days, 'equal', or normal=0.98,fault=0.02.",
    ),
]


def parse_prior(text: str) -> "Prior":
    """The value of --prior."""
    if text == "estimate":
        return "estimate"
    if text == "equal":
        return "equal"
    try:
        return {label.strip(): float(share) for label, share in (part.rsplit("=", 1) for part in text.split(","))}
    except ValueError:
        raise InputError(
            f"--prior is {text!r}. Write estimate, equal, or shares as in normal=0.98,fault=0.02."
        ) from None


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options` parameter by one command-line option for each field of `ReadOptions`."""
    types = get_type_hints(ReadOptions)
    added = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=Option(field.default, help=field.metadata["help"], rich_help_panel="If the files are ambiguous"),
            annotation=types[field.name],
        )
        for field in fields(ReadOptions)
    ]

    @wraps(command)
    def expanded(**arguments: Any) -> None:
        options = ReadOptions(**{parameter.name: arguments.pop(parameter.name) for parameter in added})
        command(**arguments, options=options)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "options"]
    expanded.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return expanded
