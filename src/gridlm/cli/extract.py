"""`gridlm extract`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gridlm._common import InputError
from gridlm.cli.printing import say, show_remarks, show_written, warn
from gridlm.datasets_scripts.read_errors import counted

PLACES_SHOWN = 5


def _show_skipped(skipped: Sequence[tuple[str, str]]) -> None:
    """Name every file. Its rows, pages or parts that share a reason share a line."""
    groups: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for source, reason in skipped:
        file, *place = re.split(r"(?=, (?:line|row|item|page|part|case) \d)", source, maxsplit=1)
        groups[file, reason] += place
    for (file, reason), places in groups.items():
        more = f" and {len(places) - PLACES_SHOWN:,} more" if len(places) > PLACES_SHOWN else ""
        warn(f"Skipped {file}{''.join(places[:PLACES_SHOWN])}{more}: {reason}")


def extract(
    reports: Annotated[
        list[Path], Argument(help="Files or folders: Word, PDF, Markdown, text, JSON Lines or spreadsheets.")
    ],
    *,
    out: Annotated[Path, Option(help="Write a row per case: .jsonl, .csv, .tsv, .xlsx or .parquet.")],
    skipped: Annotated[Path | None, Option(help="Also write a table of all that was skipped, and why.")] = None,
    classifier: Annotated[
        Literal["ensemble", "crf", "rcnn", "cues"], Option(help="What sorts the sentences that lie under no heading.")
    ] = "ensemble",
    all_reports: Annotated[bool, Option("--all-reports", help="Take every document for a case report.")] = False,
    encoding: Annotated[str | None, Option(help="Of text files that are not Unicode or GBK, such as big5.")] = None,
) -> None:
    """Turn an archive of fault reports into cases: fault, cause, strategy, equipment, voltage and date."""
    from gridlm.extract import extract_cases

    found = extract_cases(
        reports,
        out,
        skipped_out=skipped,
        classifier=classifier,
        all_reports=all_reports,
        encoding=encoding,
        progress=True,
    )
    _show_skipped(found.skipped)
    show_remarks(found.remarks)
    if not len(found.cases):
        raise InputError(
            f"No case was found, so {out} was not written. If a document above is a case report, give --all-reports."
        )
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in Counter(found.cases["equipment"][:]).most_common())
    say(f"{counted(len(found.cases), 'case')}: {kinds}.")
    show_written(out, skipped)
