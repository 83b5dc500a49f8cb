"""`gridlm evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gridlm._common import InputError
from gridlm.cli import evaluate_drafts as text
from gridlm.cli.options import Device, Model, Only, PriorText, parse_prior, with_read_options
from gridlm.cli.printing import say, show_confusion, show_remarks, show_table, show_written
from gridlm.datasets_scripts.read_options import ReadOptions

HEADINGS = {
    "own": "Each labelled day, judged by its meter's other labels",
    "shared": "Each labelled meter, judged by the other meters' labels",
}


@with_read_options
def evaluate(
    meters: Annotated[list[Path] | None, Argument(help="Meter data: files or folders, as for classify.")] = None,
    *,
    labels: Annotated[Path | None, Option(help="Labelled days: date,label and, for several meters, meter.")] = None,
    out: Annotated[Path | None, Option(help="Write a row per day or metric: .csv, .xlsx, .jsonl or .parquet.")] = None,
    only: Only = None,
    prior: PriorText = "estimate",
    model: Model = None,
    device: Device = None,
    drafts: text.Drafts = None,
    references: text.References = None,
    metrics: text.Metrics = "rouge",
    encoder: text.Encoder = None,
    language_model: text.LanguageModel = None,
    options: ReadOptions,
) -> None:
    """See how far to trust the classifier on your own labels, and which labels look wrong. Or score drafts."""
    if drafts and references and not (meters or labels or only or model):
        return text.score_drafts(drafts, references, out, metrics, encoder, language_model, device, options.encoding)
    if not (meters and labels) or drafts or references or encoder or language_model:
        raise InputError("Give either METERS with --labels, or --drafts with --references, and no option of the other.")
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
