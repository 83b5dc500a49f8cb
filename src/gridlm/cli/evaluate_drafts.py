"""The half of `gridlm evaluate` that scores drafts."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from gridlm.cli.printing import say, show_remarks, show_table, show_written
from gridlm.datasets_scripts.read_errors import counted

_option = partial(Option, rich_help_panel="To score drafts")

Drafts = Annotated[Path | None, _option(help="JSON Lines or a spreadsheet, with a strategy in each row.")]
References = Annotated[Path | None, _option(help="The right strategies, with the same ids or in the same order.")]
Metrics = Annotated[str, _option(help="Any of rouge, ter and bertscore, with commas between.")]
Encoder = Annotated[str | None, _option(help="BERTScore's model: a folder or Hub id. By default, by language.")]
LanguageModel = Annotated[str | None, _option(help="Add the drafts' perplexity per character under this causal LM.")]


def score_drafts(
    drafts: Path,
    references: Path,
    out: Path | None,
    metrics: str,
    encoder: str | None,
    language_model: str | None,
    device: str | None,
    encoding: str | None = None,
) -> None:
    from gridlm.draft_scores import evaluate_drafts

    names = metrics.lower().replace(",", " ").split()
    found = evaluate_drafts(
        drafts,
        references,
        out,
        metrics=names,
        encoder=encoder,
        language_model=language_model,
        device=device,
        encoding=encoding,
    )
    say(f"{counted(found.count, 'draft')}. Lower is better for ter and perplexity, higher for the rest.")
    show_remarks(found.remarks)
    show_table(found.scores.assign(value=found.scores["value"].map("{:.3f}".format)), most=len(found.scores))
    show_written(out)
