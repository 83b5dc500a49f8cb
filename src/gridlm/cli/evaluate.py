"""`gridlm evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gridlm.cli.options import Device, Meters, Model, Only, PriorText, parse_prior, with_read_options
from gridlm.cli.printing import say, show_confusion, show_remarks, show_table, show_written
from gridlm.datasets_scripts.read_options import ReadOptions

HEADINGS = {
    "own": "Each labelled day, judged by its meter's other labels",
    "shared": "Each labelled meter, judged by the other meters' labels",
}


@with_read_options
def evaluate(
    meters: Meters,
    *,
    labels: Annotated[Path, Option(help="Labelled days: date,label and, for several meters, meter.")],
    out: Annotated[Path | None, Option(help="Write a row per tested day: .csv, .tsv, .xlsx or .parquet.")] = None,
    only: Only = None,
    prior: PriorText = "estimate",
    model: Model = None,
    device: Device = None,
    options: ReadOptions,
) -> None:
    """See how far to trust the classifier on your own labels, and which labels look wrong."""
    from gridlm.label_check import evaluate_labels

    found = evaluate_labels(
        meters,
        labels,
        out=out,
        only=only or (),
        prior=parse_prior(prior),
        model=model,
        device=device,
        options=options,
        progress=True,
    )
    say(found.understood)
    show_remarks(found.remarks)
    for basis, days in found.days.groupby("basis"):
        share, low, high = found.accuracy(basis)
        say(f"\n{HEADINGS[basis]}: {share:.0%} of {len(days):,} agree (95% interval {low:.0%} to {high:.0%}).")
        show_confusion(found.confusion(basis), "your label \\ predicted")
    suspects = found.days[found.days["looks_wrong"]].sort_values("confidence", ascending=False)
    if suspects.empty:
        say("\nNo label looks wrong.")
    else:
        say("\nLabels that look wrong:")
        show_table(suspects[["meter", "date", "label", "predicted", "confidence"]])
    show_written(out)
