"""`gridlm cases`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gridlm._common import InputError
from gridlm.cli.adapt import Encoding
from gridlm.cli.printing import say
from gridlm.datasets_scripts.read_errors import counted

TITLE_SHOWN = 40


def cases(
    action: Annotated[Literal["add", "remove", "list"], Argument()],
    items: Annotated[list[str] | None, Argument(help="Tables of cases to add, or the ids of cases to remove.")] = None,
    *,
    model: Annotated[Path, Option(help="The folder that `gridlm adapt` wrote.")],
    replace: Annotated[bool, Option("--replace", help="Let an added case replace the one with its id.")] = False,
    encoding: Encoding = None,
) -> None:
    """Add, remove or list the past cases that a drafter quotes, without retraining."""
    from gridlm.drafting.folder import add_cases, open_folder, remove_cases

    if action == "list":
        for case in open_folder(model)[1]:
            say(
                "\t".join(
                    [case["id"], " ".join((case["title"] or case["fault"]).split())[:TITLE_SHOWN], case["source"]]
                )
            )
    elif not items:
        raise InputError(f"Name the {'tables of cases to add' if action == 'add' else 'ids of the cases to remove'}.")
    elif action == "add":
        change = add_cases(model, items, replace=replace, encoding=encoding)
        others = f" Passed over {change.passed_over:,} already there or with no strategy." * bool(change.passed_over)
        say(f"Added {counted(change.changed, 'case')}.{others} The index holds {change.total:,}.")
    else:
        change = remove_cases(model, items)
        say(f"Removed {counted(change.changed, 'case')}. The index holds {change.total:,}.")
        say("Weights that were trained on a case can still recite it. To be rid of that, run `gridlm adapt` again.")
