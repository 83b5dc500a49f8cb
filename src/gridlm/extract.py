"""From an archive of fault reports to one case for each incident."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

import pandas as pd
from datasets import Dataset
from rich.console import Console
from rich.progress import track

from gridlm._common import InputError
from gridlm.datasets_scripts.archive import Document, Skipped, list_files, read_archive
from gridlm.datasets_scripts.case_columns import Row
from gridlm.datasets_scripts.cases import (
    Case,
    as_dataset,
    incident_fields,
    incidents_of,
    is_headed,
    make_case,
)
from gridlm.datasets_scripts.incidents import Incident
from gridlm.datasets_scripts.read_errors import counted, listed
from gridlm.datasets_scripts.report_words import FAULT, ROLES, STRATEGY
from gridlm.modeling.sentence_classifier import Scorer
from gridlm.outputs import Place, check_outputs, is_untouched, paths_of, write_result
from gridlm.trainers.sentence_training import FEWEST_TEACHERS, Method, as_report, choose_teachers, fit_classifier

_Entry = Row | tuple[Document, int, Incident]  # a case to be: a row, or a document's incident and its number


@dataclass(frozen=True)
class Extraction:
    """What `extract_cases` found."""

    cases: Dataset
    skipped: list[Skipped]  # every file, page, row or part that gave no case, with the reason
    remarks: list[str]


class _Sorter(NamedTuple):
    """What gives roles to text under no heading."""

    classifier: Scorer
    method: Method  # the one that the archive allowed
    description: str


def _input_files(sources: Sequence[Path], outputs: Sequence[Path]) -> list[Path]:
    """The files to read. What an earlier run wrote into one of the folders is no report."""
    earlier = {os.path.realpath(path) for path in outputs if is_untouched(path)} - set(map(os.path.realpath, sources))
    return [file for file in list_files(sources) if os.path.realpath(file) not in earlier]


def _sift(items: Sequence[Document | Row | Skipped], all_reports: bool) -> tuple[list[_Entry], list[Skipped]]:
    """The rows and incidents to make cases of. A row, which somebody may have corrected, outranks its report."""
    seen = {"".join(item.fields.get("text", "").split()): item.place for item in items if isinstance(item, Row)}
    entries: list[_Entry] = []
    skipped: list[Skipped] = []
    for item in items:
        if isinstance(item, Skipped):
            skipped.append(item)
        elif isinstance(item, Row):
            entries.append(item)
        else:
            incidents, others = incidents_of(item, all_reports)
            skipped += others
            for number, incident in enumerate(incidents, 1):
                place = item.source if len(incidents) == 1 else f"{item.source}, case {number}"
                if (first := seen.setdefault("".join(incident.text.split()), place)) == place:
                    entries.append((item, number, incident))
                else:
                    skipped.append(Skipped(place, f"the same text as {first}"))
    return entries, skipped


def _train(incidents: Iterable[Incident], method: Method) -> _Sorter:
    if method != "cues" and (teachers := choose_teachers(filter(is_headed, incidents))):
        description = f"the {method} classifier, from {len(teachers)} headed reports"
        return _Sorter(fit_classifier(teachers, method), method, description)
    why = "" if method == "cues" else f" (training needs {FEWEST_TEACHERS} reports with fault and strategy headings)"
    return _Sorter(fit_classifier([], "cues"), "cues", f"cue words{why}")


def _needs_sorting(incident: Incident) -> bool:
    return any(sentence.role is None for sentence in incident.sentences())


def _case(entry: _Entry, sorter: _Sorter | None) -> Case:
    if isinstance(entry, Row):
        return make_case({"source": entry.place, "labelled_by": "columns"} | entry.fields)
    document, number, incident = entry
    guesses, makers = [], ["headings"] * bool(incident.roles)
    if sorter and _needs_sorting(incident):
        guesses = [ROLES[role] for role in sorter.classifier(as_report(incident)).argmax(1)]
        makers.append(sorter.method)
    fields = incident_fields(incident, guesses)
    if number == 1:  # a row's title, equipment and date are those of its first incident
        fields |= {name: text for name, text in document.fields.items() if text and name not in (*ROLES, "text")}
    names = {"id": document.id if number == 1 else f"{document.id}-{number}", "report": document.id}
    return make_case({"source": document.source} | fields | names | {"labelled_by": "+".join(makers)})


def _extract(items: Sequence[Document | Row | Skipped], method: Method, all_reports: bool) -> Extraction:
    entries, skipped = _sift(items, all_reports)
    remarks, sorter = [], None
    incidents = [entry[2] for entry in entries if not isinstance(entry, Row)]
    if count := sum(map(_needs_sorting, incidents)):
        sorter = _train(incidents, method)
        remarks.append(f"In {counted(count, 'case')}, unheaded text was sorted by {sorter.description}. Check it.")
    cases = [_case(entry, sorter) for entry in entries]
    skipped += [Skipped(case["source"], "describes no fault") for case in cases if not case[FAULT]]
    cases = [case for case in cases if case[FAULT]]
    if unread := {column: None for entry in entries if isinstance(entry, Row) for column in entry.unread}:
        remarks.append(f"Columns that were not read: {listed(list(unread), most=30)}.")
    if count := sum(not case[STRATEGY] for case in cases):
        remarks.append(f"The strategy is empty in {counted(count, 'case')}.")
    # A file's name may not be valid Unicode, as after unpacking a Windows archive.
    skipped = [Skipped(*(text.encode(errors="replace").decode() for text in each)) for each in skipped]
    return Extraction(as_dataset(cases), skipped, remarks)


def extract_cases(
    reports: Place | Sequence[Place],
    out: Place | None = None,
    *,
    skipped_out: Place | None = None,
    classifier: Method = "ensemble",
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
        raise InputError(f"classifier is {classifier!r}. Choose among {', '.join(get_args(Method))}.")
    outputs = [Path(path) for path in (out, skipped_out) if path is not None]
    files = _input_files(paths_of(reports), outputs)
    if not files:
        raise InputError(f"There are no files to read in {listed(list(map(str, paths_of(reports))))}.")
    check_outputs(files, outputs)
    console = Console(stderr=True)
    shown = track(files, "Reading", console=console, transient=True, disable=not (progress and console.is_terminal))
    found = _extract(list(read_archive(shown, encoding)), classifier, all_reports)
    if skipped_out is not None:
        write_result(pd.DataFrame(found.skipped, columns=Skipped._fields), skipped_out)
    if out is not None and len(found.cases):
        write_result(found.cases.to_pandas(), out)
    return found
