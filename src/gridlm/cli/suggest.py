"""`gridlm suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gridlm.cli.options import Device, Lang, Meters, Model, Only, with_read_options
from gridlm.cli.printing import say, show_remarks, show_table, show_written
from gridlm.datasets_scripts.read_options import ReadOptions


@with_read_options
def suggest(
    meters: Meters,
    *,
    count: Annotated[int, Option(help="How many days to pick for each meter.")] = 6,
    labels: Annotated[Path | None, Option(help="Days labelled so far; the next ones are picked.")] = None,
    out: Annotated[Path | None, Option(help="Write a labels file to fill in: .csv, .tsv or .xlsx.")] = None,
    report: Annotated[Path | None, Option(help="Draw the days on a self-contained .html page.")] = None,
    lang: Lang = "en",
    only: Only = None,
    model: Model = None,
    device: Device = None,
    options: ReadOptions,
) -> None:
    """Pick the few days most worth labelling, both typical and odd."""
    from gridlm.suggest import suggest_days

    found = suggest_days(
        meters,
        count,
        labels,
        out=out,
        report=report,
        lang=lang,
        only=only or (),
        model=model,
        device=device,
        options=options,
        progress=True,
    )
    say(found.understood)
    show_remarks(found.remarks)
    show_table(found.days, most=max(count, 12))
    show_written(out, report)
    if out is not None:
        say(f"Fill in its label column, then run gridlm classify with --labels {out}.")
