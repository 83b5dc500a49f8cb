"""Cases: which incidents are ones, and how an incident or a row becomes one."""

import re
from collections.abc import Sequence
from typing import Any

from datasets import Dataset, Features, Value

from gridlm.datasets_scripts.archive import Document, Skipped, digest
from gridlm.datasets_scripts.case_attributes import (
    KINDS,
    OTHER,
    find_date,
    find_equipment,
    find_voltage,
    stated_date,
    stated_voltage,
)
from gridlm.datasets_scripts.cue_words import OPENING, cue_counts, reads_as_a_report, tells_of_an_event
from gridlm.datasets_scripts.incidents import Incident, find_incidents
from gridlm.datasets_scripts.paragraphs import Break
from gridlm.datasets_scripts.report_words import CAUSE, FAULT, MIXED, ROLES, STRATEGY, TROUBLE

Case = dict[str, Any]

FIELDS = (
    *("id", "report", "title", "equipment", "equipment_name", "voltage_kv", "date"),
    *(*ROLES, "text", "source", "labelled_by"),
)
FEW_PARTS = 3
NO_REPORT = "no case report: it tells of no particular fault and its remedy"
# The labels of a troubleshooting guide.
_POSSIBLE_CAUSES = re.compile("^(?:可能的?(?:故障)?原因|处理原则)[:：]", re.MULTILINE)


def is_headed(incident: Incident) -> bool:
    """Whether headings mark both what went wrong and why, or what to do."""
    roles = {passage.role for passage in incident.passages if passage.body}
    return FAULT in roles and bool(roles & {CAUSE, STRATEGY, MIXED})


def incidents_of(document: Document, all_reports: bool = False) -> tuple[list[Incident], list[Skipped]]:
    """The document's incidents that are cases, and the parts of it that are none."""
    incidents = list(find_incidents(document.paragraphs))
    # A textbook has the odd 故障现象 heading too, but most of its text lies under no such heading.
    headed = sum(len(incident.text) for incident in incidents if is_headed(incident))
    mostly_headed = 2 * headed > sum(len(incident.text) for incident in incidents)
    kept, skipped = [], []
    for number, incident in enumerate(incidents, 1):
        sentences = incident.sentences()
        if all_reports or (is_headed(incident) and mostly_headed and not _POSSIBLE_CAUSES.search(incident.text)):
            is_case = bool(sentences)
        elif is_headed(incident):
            is_case = tells_of_an_event("".join(sentence.text for sentence in sentences if sentence.role == FAULT))
        else:
            # Among the many sections of a book some will read like a report by chance, but not with a date.
            is_placed = len(incidents) <= FEW_PARTS or bool(find_date(incident.text[:OPENING]))
            is_case = is_placed and reads_as_a_report(incident.title, [sentence.text for sentence in sentences])
        if is_case:
            kept.append(incident)
        else:
            place = f"{document.source}, part {number} ({incident.title or incident.text[:20]})"
            skipped.append(Skipped(place, NO_REPORT if sentences else "headings with no text under them"))
    if not kept:
        return [], [Skipped(document.source, NO_REPORT if incidents else "has no text")]
    return kept, skipped


def _explains(sentence: str) -> bool:
    counts = dict(zip(ROLES, cue_counts(sentence), strict=True))
    return counts[CAUSE] > counts[STRATEGY]


def incident_fields(incident: Incident, guesses: Sequence[str]) -> dict[str, str]:
    """The text of each role. `guesses` has a role for each sentence, which counts where no heading gives one."""
    parts: dict[str, list[str]] = {role: [] for role in ROLES}
    for index, sentence in enumerate(incident.sentences()):
        roles = [sentence.role or guesses[index]]
        if sentence.role == MIXED:  # one sentence often gives both, so the strategy keeps the section whole
            roles = [STRATEGY, CAUSE] if _explains(sentence.text) else [STRATEGY]
        for role in roles:
            parts[role].append(sentence.text if sentence.after == Break.NONE else f"\n{sentence.text}")
    fields = {role: "".join(texts).strip() for role, texts in parts.items()}
    if not fields[FAULT] and TROUBLE.search(incident.title):
        fields[FAULT] = incident.title
    return fields | {"title": incident.title, "text": incident.text}


def make_case(fields: dict[str, str]) -> Case:
    """Complete the fields that a report or a row gave. An id made here depends on the text alone, so it lasts."""
    case: Case = {name: fields.get(name, "").encode(errors="replace").decode() for name in FIELDS}
    title, fault, kind, name, voltage = (
        case[key] for key in ("title", FAULT, "equipment", "equipment_name", "voltage_kv")
    )
    if kind not in KINDS:
        stated = find_equipment(kind or name)
        case["equipment"], word = stated if stated[1] else find_equipment(title, fault)
        if kind and not stated[1]:
            case["equipment"] = OTHER
        case["equipment_name"] = name or kind or word
    is_main = case["equipment"] == "transformer" and "主变" in (name + title or fault)
    case["voltage_kv"] = stated_voltage(voltage) or find_voltage(name, title, fault, main_transformer=is_main)
    case["date"] = stated_date(case["date"]) or find_date(case["date"]) or case["date"] or find_date(fault)
    case["id"] = case["id"] or digest(case["text"] or fault, "" if case["text"] else case[STRATEGY])
    case["report"] = case["report"] or case["id"]
    return case


def as_dataset(cases: Sequence[Case]) -> Dataset:
    """The cases, with ids made unique."""
    counts: dict[str, int] = {}
    ids = []
    for case in cases:
        name = case["id"]
        while name in counts:
            counts[case["id"]] += 1
            name = f"{case['id']}~{counts[case['id']]}"
        counts[name] = 1
        ids.append(name)
    features = Features({name: Value("float64" if name == "voltage_kv" else "string") for name in FIELDS})
    return Dataset.from_dict({name: [case[name] for case in cases] for name in FIELDS} | {"id": ids}, features)
