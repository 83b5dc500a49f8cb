"""`gridlm demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from gridlm.cli.draft import show_draft
from gridlm.cli.options import Device, Lang, Model
from gridlm.cli.printing import say, show_confusion
from gridlm.report.drafts import draft_phrases


def demo(
    *,
    out: Annotated[Path | None, Option(help="A new folder for its files, in place of ./gridlm-demo.")] = None,
    lang: Lang = "en",
    model: Model = None,
    device: Device = None,
) -> None:
    """Classify a simulated meter's days, and draft a strategy from invented cases."""
    from gridlm.demo import LABELS_PER_CLASS, run_demo

    say(f"Classifying half a year of a simulated office, from {LABELS_PER_CLASS} labelled days of each class.")
    result = run_demo(out, lang=lang, model=model, device=device)
    counts, folder = result.confusion.to_numpy(), result.folder
    say(f"{counts.trace()} of the {counts.sum()} other days are right.\n")
    show_confusion(result.confusion, "simulated as \\ classified as")
    say(f"\nOpen {folder / 'days.html'} for the report. This command does the same, and works on your own files:")
    say(f"  gridlm classify {folder / 'meter.csv'} --labels {folder / 'labels.csv'} --out days.csv --report days.html")
    say("\nDrafting a maintenance strategy from a few invented cases, by quoting them.\n")
    show_draft(result.drafts[0], draft_phrases(lang))
    say(f"Open {folder / 'drafts.html'} for the draft beside its sources. This command does the same:")
    say(f"  gridlm draft --cases {folder / 'cases.csv'} --faults {folder / 'faults.csv'} --report drafts.html")
