"""`gridlm classify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from gridlm.cli.options import Device, Lang, Meters, Model, Only, PriorText, parse_prior, with_read_options
from gridlm.cli.printing import say, show_remarks, show_table, show_written
from gridlm.datasets_scripts.read_options import ReadOptions

if TYPE_CHECKING:
    from gridlm.classify import Classification


@with_read_options
def classify(
    meters: Meters,
    *,
    labels: Annotated[Path | None, Option(help="Labelled days: date,label and, for several meters, meter.")] = None,
    classifier: Annotated[Path | None, Option(help="A folder that --save wrote, in place of --labels.")] = None,
    out: Annotated[Path | None, Option(help="Write a row per day: .csv, .tsv, .xlsx or .parquet.")] = None,
    report: Annotated[Path | None, Option(help="Write a self-contained .html report.")] = None,
    ranking: Annotated[Path | None, Option(help="Write a row per meter, those that need attention first.")] = None,
    save: Annotated[Path | None, Option(help="Keep the classifier in this new folder, for later files.")] = None,
    lang: Lang = "en",
    flag: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL",
            help="Flag days of this class. May be repeated. Without it: all but 'normal', or faults and rare classes.",
        ),
    ] = None,
    only: Only = None,
    prior: PriorText = "estimate",
    model: Model = None,
    device: Device = None,
    options: ReadOptions,
) -> None:
    """Classify every day of one meter or a fleet, from a few labelled days."""
    from gridlm.classify import classify_days

    found = classify_days(
        meters,
        labels,
        classifier=classifier,
        out=out,
        report=report,
        ranking=ranking,
        save=save,
        lang=lang,
        flag=flag or (),
        only=only or (),
        prior=parse_prior(prior),
        model=model,
        device=device,
        options=options,
        progress=True,
    )
    if found is None:
        return
    _show(found)
    show_written(out, report, ranking, save)
    if out is None and report is None:
        say("To see each day, add --out days.csv or --report days.html.")


def _show(found: "Classification") -> None:
    from gridlm.fleet.processes import process_count

    say(found.understood)
    show_remarks(found.remarks)
    usable = found.ranking["problem"].isna()
    show_remarks([f"{row.meter} is not judged: {row.problem}" for row in found.ranking[~usable].itertuples()])
    counts = [f"{count:,} {label or 'only ranked by novelty (one class)'}" for label, count in found.counts.items()]
    say(f"Days: {', '.join(counts)}. Flagged: {found.ranking['flagged'].sum():,}.")
    if len(found.ranking) > 1:
        say(f"Meters judged: {usable.sum():,} of {len(usable):,}. Processes: {process_count()}.")
        show_table(found.ranking.loc[usable, ["meter", "flagged", "last_flagged", "days", "basis"]])
