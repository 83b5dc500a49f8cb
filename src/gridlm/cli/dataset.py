"""`gridlm dataset`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from gridlm._common import InputError
from gridlm.cli.options import with_read_options
from gridlm.cli.printing import say, show_remarks, show_written
from gridlm.datasets_scripts.read_options import ReadOptions

if TYPE_CHECKING:
    from datasets import DatasetDict

Kind = Literal["days", "ucr", "cambridge", "simulated", "cases"]
SIMULATED = "For simulated meters"
SOURCES = {
    "days": "meter files with --labels, and the options for ambiguous files",
    "ucr": "folders, zip files, addresses, .tsv or .ts files, or the names of sets",
    "cambridge": "one folder, zip file or address, or nothing",
    "simulated": "only --meters, --days, --points and --seed",
    "cases": "reports or a table of cases, and --encoding",
}


def _cases(reports: list[str], encoding: str | None) -> "DatasetDict":
    from gridlm.datasets_scripts.case_splits import split_by_report
    from gridlm.extract import extract_cases

    found = extract_cases(reports, encoding=encoding, progress=True)
    show_remarks([*found.remarks, *(f"Skipped {source}: {reason}" for source, reason in found.skipped)])
    if not len(found.cases):
        raise InputError("No case was found. `gridlm extract` has more options, and this command takes its table.")
    return split_by_report(found.cases)


def _build(kind: Kind, sources: list[str], labels: Path | None, sizes: dict, options: ReadOptions) -> "DatasetDict":
    from gridlm.datasets_scripts.cambridge import cambridge_dataset
    from gridlm.datasets_scripts.labelled_days import labelled_days
    from gridlm.datasets_scripts.simulated_days import simulated_days
    from gridlm.datasets_scripts.ucr import ucr_dataset

    if kind == "days" and sources and labels and not sizes:
        return labelled_days(sources, labels, options)
    if kind == "cases" and sources and not (labels or sizes) and replace(options, encoding=None) == ReadOptions():
        return _cases(sources, options.encoding)
    if not labels and options == ReadOptions():
        if kind == "simulated" and not sources:
            return simulated_days(**sizes)
        if kind == "ucr" and sources and not sizes:
            return ucr_dataset(*sources)
        if kind == "cambridge" and len(sources) < 2 and not sizes:
            return cambridge_dataset(*sources)
    raise InputError(f"`gridlm dataset {kind}` takes {SOURCES[kind]}.")


@with_read_options
def dataset(
    kind: Annotated[Kind, Argument(help="Your labelled days, a public archive, simulated meters or fault reports.")],
    sources: Annotated[list[str] | None, Argument(help="Files or folders. A public archive can be downloaded.")] = None,
    *,
    out: Annotated[Path, Option(help="A new folder for the Parquet files and the card.")],
    labels: Annotated[Path | None, Option(help="Labelled days: date,label and, for several meters, meter.")] = None,
    credit: Annotated[str | None, Option(help="For the card: whose data it is, and who labelled it.")] = None,
    license: Annotated[str | None, Option(help="For the card: a licence as the Hub spells it, like cc-by-4.0.")] = None,
    meters: Annotated[int | None, Option(help="How many. By default, 13.", rich_help_panel=SIMULATED)] = None,
    days: Annotated[int | None, Option(help="Of each meter. By default, 365.", rich_help_panel=SIMULATED)] = None,
    points: Annotated[int | None, Option(help="Readings a day. By default, 96.", rich_help_panel=SIMULATED)] = None,
    seed: Annotated[int | None, Option(help="Another seed gives other meters.", rich_help_panel=SIMULATED)] = None,
    options: ReadOptions,
) -> None:
    """Build a dataset with a card, which load_dataset opens and gridlm publish uploads."""
    from datasets import disable_progress_bars

    from gridlm.hub_cards.dataset_folder import export_dataset
    from gridlm.outputs import check_outputs

    disable_progress_bars()
    check_outputs([], folder=out)
    sizes = {"meters": meters, "days": days, "points": points, "seed": seed}
    splits = _build(kind, sources or [], labels, {key: n for key, n in sizes.items() if n is not None}, options)
    export_dataset(splits, out, credit=credit, license=license)
    say(f"Rows: {', '.join(f'{len(split):,} {name}' for name, split in splits.items())}.")
    show_written(out)
