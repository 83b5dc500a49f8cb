"""Scores a file of drafted strategies against a file of references."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.case_columns import Row
from gridlm.datasets_scripts.case_rows import read_rows
from gridlm.datasets_scripts.read_errors import counted, listed
from gridlm.datasets_scripts.report_words import FAULT, STRATEGY
from gridlm.outputs import Place, check_outputs, write_result
from gridlm.trainers.metrics.rouge import Rouge
from gridlm.trainers.metrics.ter import Ter

METRICS = ("rouge", "ter", "bertscore")
LONGEST_TEXT = 10_000  # characters; BERTScore grows with the square of it


@dataclass(frozen=True)
class DraftScores:
    """What `evaluate_drafts` found."""

    count: int
    scores: pd.DataFrame  # metric, value. Fractions, but for perplexity
    remarks: list[str]


def _read(path: Path, encoding: str | None) -> list[Row]:
    rows = list(read_rows(path, encoding))
    for row in rows:
        if row.problem:
            raise InputError(f"{row.place}: {row.problem}. Correct it, or export the file again.")
        if STRATEGY not in row.fields:
            raise InputError(f"{row.place}: there is no strategy. Name its column strategy or 处理措施.")
        if len(row.fields[STRATEGY]) > LONGEST_TEXT:
            raise InputError(f"{row.place}: the strategy is over the limit of {LONGEST_TEXT:,} characters. Shorten it.")
    if not rows:
        raise InputError(f"{path} has no rows.")
    return rows


def _differ(draft: Row, reference: Row, field: str) -> bool:
    return len({"".join(row.fields.get(field, "").split()) for row in (draft, reference)} - {""}) > 1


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
        for name in ("id", FAULT):
            if _differ(draft, reference, name):
                raise InputError(f"{draft.place} and {reference.place} have different {name}s. Put both in one order.")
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
    encoding: str | None = None,
) -> DraftScores:
    """Compare the `strategy` of two files. `encoder` adds BERTScore, and `language_model` the drafts' perplexity."""
    if not set(metrics) <= set(METRICS) or not (metrics or encoder or language_model):
        raise InputError(f"The metrics are {listed(list(metrics)) or 'none'}. Choose among {', '.join(METRICS)}.")
    check_outputs([drafts, references], tables=[out])
    pairs = _paired(_read(Path(drafts), encoding), _read(Path(references), encoding))
    if blank := [reference.place for _, reference in pairs if not reference.fields[STRATEGY]]:
        raise InputError(f"{blank[0]}: the reference is empty. Fill it in, or remove the row from both files.")
    texts = {
        "predictions": [draft.fields[STRATEGY] for draft, _ in pairs],
        "references": [reference.fields[STRATEGY] for _, reference in pairs],
    }
    scores, remarks = {}, []
    if odd := [draft.place for draft, reference in pairs if _differ(draft, reference, FAULT)]:
        remarks.append(f"In {counted(len(odd), 'pair')} with one id, the faults differ. The first is {odd[0]}.")
    if empty := texts["predictions"].count(""):
        remarks.append(f"{counted(empty, 'empty draft')} scored as wrong.")
    if language_model is not None:  # models first, so that a wrong name is known at once
        from gridlm.trainers.metrics.perplexity import Perplexity  # transformers' models take seconds to import

        found = Perplexity().compute(predictions=texts["predictions"], language_model=language_model, device=device)
        scores["perplexity"] = found["perplexity"]
        if found["unknown_tokens"]:
            remarks.append(f"{counted(found['unknown_tokens'], 'unknown token')} made the perplexity too low.")
    if "bertscore" in metrics or encoder is not None:
        from gridlm.trainers.metrics.bertscore import BertScore

        scores |= BertScore().compute(**texts, encoder=encoder, device=device)
    for unit in ("character", "word") if "rouge" in metrics else ():
        scores |= {f"{unit}_{name}": value for name, value in Rouge().compute(**texts, unit=unit).items()}
    if "ter" in metrics:
        scores |= Ter().compute(**texts)
    table = pd.DataFrame(scores.items(), columns=["metric", "value"])
    if out is not None:
        write_result(table, out)
    return DraftScores(len(pairs), table, remarks)
