"""`gridlm draft`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from gridlm._common import InputError
from gridlm.cli.adapt import Encoding
from gridlm.cli.options import Device
from gridlm.cli.printing import say, show_written
from gridlm.datasets_scripts.read_errors import counted
from gridlm.report import Language
from gridlm.report.drafts import attributed_lines, describe, draft_phrases, source_lines

if TYPE_CHECKING:
    from gridlm.drafting.draft import Draft


def show_draft(draft: "Draft", words: dict[str, Any]) -> None:
    known = describe(draft, words)
    say(f"{words['fault']}{f' ({known})' if known else ''}: {draft.fault}\n\n{draft.notes[0]}")
    for line in attributed_lines(draft, words):
        say(f"  {line}")
    if draft.sources:
        say("\n  ".join([f"\n{words['sources']}:", *source_lines(draft, words)]))
    say("\n".join(["", *draft.notes[1:], ""]) if draft.notes[1:] else "")


def draft(
    fault: Annotated[str | None, Argument(help="A fault's description, in quotes.")] = None,
    *,
    model: Annotated[str | None, Option(help="The folder that `gridlm adapt` wrote, or a Hub id.")] = None,
    cases: Annotated[Path | None, Option(help="In place of a model: a table of past cases, to quote from.")] = None,
    faults: Annotated[Path | None, Option(help="JSON Lines or a spreadsheet, with a fault in each row.")] = None,
    out: Annotated[Path | None, Option(help="Write a row per draft: .jsonl, .csv, .tsv, .xlsx or .parquet.")] = None,
    report: Annotated[Path | None, Option(help="Write a page with each draft beside its sources.")] = None,
    method: Annotated[
        Literal["consensus", "p2ft", "quote"] | None,
        Option(help="consensus: cases and model, the default if it is fluent. quote: cases. p2ft: the model."),
    ] = None,
    equipment: Annotated[str | None, Option(help="The faulty equipment, if the description misleads.")] = None,
    seed: Annotated[int, Option(min=0, help="Another seed gives other samples.")] = 0,
    lang: Annotated[Language | None, Option(help="Of the notes and the page. By default, the cases'.")] = None,
    encoding: Encoding = None,
    device: Device = None,
) -> None:
    """Draft a maintenance strategy for a new fault, or for each in a file."""
    if (fault is None) == (faults is None):
        raise InputError("Give either a fault's description or --faults FILE.")
    if (model is None) == (cases is None):
        raise InputError("Give either --model FOLDER or, to quote without a model, --cases FILE.")
    if faults and equipment:
        raise InputError("--equipment is for one fault. In a file, give an equipment (设备类型) column.")
    if fault and fault.lower().endswith((".jsonl", ".csv", ".xlsx", ".txt", ".docx")):
        raise InputError(f"{fault} looks like a file's name. Give a table of faults with --faults.")
    from gridlm.drafting.drafter import StrategyDrafter
    from gridlm.drafting.files import draft_file
    from gridlm.outputs import check_outputs

    check_outputs([cases], [out], report)
    if cases is not None:
        drafter = StrategyDrafter.from_cases(cases, encoding=encoding)
    else:
        drafter = StrategyDrafter.from_pretrained(str(model), device=device)
    rows: Any = faults or [{"fault": fault, "equipment": equipment}]
    drafts = draft_file(
        drafter, rows, out, report=report, method=method, seed=seed, lang=lang, encoding=encoding, progress=True
    )
    if fault or not (out or report):
        for each in drafts:
            show_draft(each, draft_phrases(lang or drafter.language))
    if faults:
        counts = ", ".join(f"{status} {count:,}" for status, count in Counter(each.status for each in drafts).items())
        say(f"{counted(len(drafts), 'fault')}: {counts}.")
    show_written(out, report)
