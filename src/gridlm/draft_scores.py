"""Scores a file of drafted strategies against a file of references."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.case_rows import Row, read_rows
from gridlm.datasets_scripts.read_errors import counted, listed
from gridlm.datasets_scripts.report_words import FAULT, STRATEGY
from gridlm.outputs import Place, check_outputs, write_result
from gridlm.trainers.metrics.bertscore import BertScore
from gridlm.trainers.metrics.perplexity import Perplexity
from gridlm.trainers.metrics.rouge import Rouge
from gridlm.trainers.metrics.ter import Ter

METRICS = ("rouge", "ter", "bertscore")
LONGEST_TEXT = 10_000  # characters; TER and BERTScore grow with the square of it


@dataclass(frozen=True)
class DraftScores:
    """What `evaluate_drafts` found."""

    count: int
    scores: pd.DataFrame  # metric, value. Fractions, but for perplexity
    remarks: list[str]


def _read(path: Path) -> list[Row]:
    rows = list(read_rows(path))
    for row in rows:
        if row.problem or STRATEGY not in row.fields:
            raise InputError(f"{row.place}: {row.problem or 'there is no strategy'}. Each row needs a strategy.")
        if len(row.fields[STRATEGY]) > LONGEST_TEXT:
            raise InputError(f"{row.place}: the strategy is over the limit of {LONGEST_TEXT:,} characters. Shorten it.")
    if not rows:
        raise InputError(f"{path} has no rows.")
    return rows


def _paired(drafts: list[Row], references: list[Row]) -> list[tuple[Row, Row]]:
    """By id where both files give each row its own, and otherwise in order."""
    ours, theirs = ({row.fields.get("id", ""): row for row in rows} for rows in (drafts, references))
    if "" not in ours | theirs and (len(ours), len(theirs)) == (len(drafts), len(references)):
        if alone := sorted(ours.keys() ^ theirs.keys()):
            raise InputError(f"Only one of the two files has the id {listed(alone)}. Give a draft for each reference.")
        return [(ours[name], theirs[name]) for name in theirs]
    if len(drafts) != len(references):
        raise InputError(
            f"There are {counted(len(drafts), 'draft')} for {counted(len(references), 'reference')}. "
            "Give one for each, in the same order."
        )
    for draft, reference in zip(drafts, references, strict=True):
        faults = {"".join(row.fields.get(FAULT, "").split()) for row in (draft, reference)} - {""}
        if len(faults) > 1:
            raise InputError(f"{draft.place} and {reference.place} have different faults. Put both in the same order.")
    return list(zip(drafts, references, strict=True))


def evaluate_drafts(
    drafts: Place,
    references: Place,
    out: Place | None = None,
    *,
    metrics: Sequence[str] = ("rouge",),
    encoder: str | None = None,
    language_model: str | None = None,
    device: str | None = None,
) -> DraftScores:
    """Compare the `strategy` of two files. `encoder` adds BERTScore, and `language_model` the drafts' perplexity."""
    if unknown := [name for name in metrics if name not in METRICS]:
        raise InputError(f"{listed(unknown)} is no metric. Choose among {', '.join(METRICS)}.")
    check_outputs([drafts, references], tables=[out])
    pairs = _paired(_read(Path(drafts)), _read(Path(references)))
    if blank := [reference.place for _, reference in pairs if not reference.fields[STRATEGY]]:
        raise InputError(f"{blank[0]}: the reference is empty. Fill it in, or remove the row from both files.")
    texts = {
        "predictions": [draft.fields[STRATEGY] for draft, _ in pairs],
        "references": [reference.fields[STRATEGY] for _, reference in pairs],
    }
    scores, remarks = {}, []
    if empty := texts["predictions"].count(""):
        remarks.append(f"{counted(empty, 'empty draft')} scored as wrong.")
    if language_model is not None:  # models first, so that a wrong name is known at once
        found = Perplexity().compute(predictions=texts["predictions"], language_model=language_model, device=device)
        scores["perplexity"] = found["perplexity"]
        if found["unknown_tokens"]:
            remarks.append(f"{counted(found['unknown_tokens'], 'unknown token')} made the perplexity too low.")
    if "bertscore" in metrics or encoder is not None:
        scores |= BertScore().compute(**texts, encoder=encoder, device=device)
    for unit in ("character", "word") if "rouge" in metrics else ():
        scores |= {f"{unit}_{name}": value for name, value in Rouge().compute(**texts, unit=unit).items()}
    if "ter" in metrics:
        scores |= Ter().compute(**texts)
    table = pd.DataFrame(scores.items(), columns=["metric", "value"])
    if out is not None:
        write_result(table, out)
    return DraftScores(len(pairs), table, remarks)
