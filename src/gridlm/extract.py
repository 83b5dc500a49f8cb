"""From an archive of fault reports to one case for each incident."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pandas as pd
from datasets import Dataset
from rich.console import Console
from rich.progress import track

from gridlm._common import InputError
from gridlm.datasets_scripts.archive import Document, Skipped, list_files, read_archive
from gridlm.datasets_scripts.case_rows import Row
from gridlm.datasets_scripts.cases import (
    Case,
    as_dataset,
    incident_fields,
    incidents_of,
    is_headed,
    make_case,
    report_id,
)
from gridlm.datasets_scripts.incidents import Incident
from gridlm.datasets_scripts.read_errors import counted, listed
from gridlm.datasets_scripts.report_words import FAULT, ROLES, STRATEGY
from gridlm.modeling.sentence_classifier import SentenceClassifier
from gridlm.outputs import Place, check_outputs, is_untouched, paths_of, write_result
from gridlm.trainers.sentence_training import FEWEST_TEACHERS, Method, as_report, choose_teachers, fit_classifier


@dataclass(frozen=True)
class Extraction:
    """What `extract_cases` found."""

    cases: Dataset
    skipped: list[Skipped]  # every file, page, row or part that gave no case, with the reason
    remarks: list[str]


def _input_files(sources: Sequence[Path], outputs: Sequence[Path]) -> list[Path]:
    """The files to read. What an earlier run wrote into one of the folders is no report."""
    earlier = {path.resolve() for path in outputs if is_untouched(path)} - {path.resolve() for path in sources}
    return [file for file in list_files(sources) if file.resolve() not in earlier]


def _train(incidents: Iterable[Incident], method: Method) -> tuple[SentenceClassifier, Method, str]:
    """A classifier, the method that the archive allowed, and a description of it."""
    if method != "cues" and (teachers := choose_teachers(filter(is_headed, incidents))):
        return fit_classifier(teachers, method), method, f"the {method} classifier, from {len(teachers)} headed reports"
    why = "" if method == "cues" else f" (training needs {FEWEST_TEACHERS} reports with fault and strategy headings)"
    return fit_classifier([], "cues"), "cues", f"cue words{why}"


def _needs_classifier(incident: Incident) -> bool:
    return any(sentence.role is None for sentence in incident.sentences())


def _document_cases(
    document: Document, incidents: Sequence[Incident], classifier: tuple[SentenceClassifier, Method] | None
) -> list[Case]:
    cases, report = [], report_id(document)
    for number, incident in enumerate(incidents, 1):
        guesses, makers = [], ["headings"] * bool(incident.roles)
        if classifier and _needs_classifier(incident):
            guesses = [ROLES[role] for role in classifier[0](as_report(incident))]
            makers.append(classifier[1])
        fields = incident_fields(incident, guesses)
        if number == 1:  # a row's title, equipment and date are those of its first incident
            fields |= {name: text for name, text in document.fields.items() if text and name not in (*ROLES, "text")}
        names = {"id": report if number == 1 else f"{report}-{number}", "report": report}
        cases.append(make_case({"source": document.source} | fields | names | {"labelled_by": "+".join(makers)}))
    return cases


def extract_cases(
    reports: Place | Sequence[Place],
    out: Place | None = None,
    *,
    skipped_out: Place | None = None,
    classifier: Method = "crf",
    all_reports: bool = False,
    encoding: str | None = None,
    progress: bool = False,
) -> Extraction:
    """Read files and folders of reports, and make a case of each incident.

    Headings give each sentence its role. Where there are none, a `classifier` does, which is trained on the headed
    reports among these. `all_reports` takes every document for a case report, whatever it looks like.
    Nothing is written to `out` if there is no case.
    """
    if classifier not in get_args(Method):
        raise InputError(f"classifier is {classifier!r}. Choose crf, rcnn or cues.")
    outputs = [Path(path) for path in (out, skipped_out) if path is not None]
    files = _input_files(paths_of(reports), outputs)
    check_outputs(files, outputs)
    console = Console(stderr=True)
    shown = track(files, "Reading", console=console, transient=True, disable=not (progress and console.is_terminal))

    entries: list[Row | tuple[Document, list[Incident]]] = []
    skipped: list[Skipped] = []
    first_seen: dict[str, str] = {}
    for item in read_archive(shown, encoding):
        if isinstance(item, Skipped):
            skipped.append(item)
        elif isinstance(item, Row):
            entries.append(item)
        else:
            kept, left = incidents_of(item, all_reports)
            text = "".join("".join(incident.text for incident in kept).split())
            if kept and first_seen.setdefault(text, item.source) != item.source:
                kept, left = [], [Skipped(item.source, f"the same text as {first_seen[text]}")]
            entries.append((item, kept))
            skipped += left

    remarks, trained = [], None
    incidents = [incident for entry in entries if not isinstance(entry, Row) for incident in entry[1]]
    if guessed := sum(map(_needs_classifier, incidents)):
        model, method, description = _train(incidents, classifier)
        trained = model, method
        remarks.append(f"In {counted(guessed, 'case')}, text under no heading was sorted by {description}. Check it.")
    cases: list[Case] = []
    unread: Counter[str] = Counter()
    for entry in entries:
        if isinstance(entry, Row):
            cases.append(make_case({"source": entry.place, "labelled_by": "columns"} | entry.fields))
            unread.update(entry.unread)
        else:
            cases += _document_cases(*entry, trained)
    skipped += [Skipped(case["source"], "describes no fault") for case in cases if not case[FAULT]]
    dataset = as_dataset([case for case in cases if case[FAULT]])
    # A file's name may not be valid Unicode, as after unpacking a Windows archive.
    skipped = [Skipped(*(text.encode(errors="replace").decode() for text in each)) for each in skipped]
    if unread:
        remarks.append(f"Columns that were not read: {listed(list(unread), most=30)}.")
    if open_ended := sum(not case[STRATEGY] for case in cases if case[FAULT]):
        remarks.append(f"The strategy is empty in {counted(open_ended, 'case')}.")

    if out is not None and len(dataset):
        write_result(dataset.to_pandas(), out)
    if skipped_out is not None:
        write_result(pd.DataFrame(skipped, columns=Skipped._fields), skipped_out)
    return Extraction(dataset, skipped, remarks)
