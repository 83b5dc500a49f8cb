"""A draft, with what it rests on and what its reader must know."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gridlm.drafting.composing import Line
from gridlm.drafting.steps import join_steps
from gridlm.modeling.case_index import Match, equipment_of
from gridlm.modeling.case_store import Case

Status = Literal["draft", "no similar case", "no draft"]


@dataclass(frozen=True)
class Sentence:
    text: str
    origin: Literal["quoted", "generated"]
    case: str | None  # the id of the case that it is quoted from


@dataclass(frozen=True)
class Source:
    """A past case that the draft quotes, or that the model read."""

    id: str
    title: str
    source: str
    equipment: str
    voltage_kv: float | None
    date: str
    similarity: float
    quoted: bool
    other_voltage: bool
    other_equipment: bool
    fault: str
    strategy: str


@dataclass(frozen=True)
class Draft:
    """`strategy` is the plain text, empty unless `status` is "draft". `notes` says in words what to beware of."""

    id: str
    status: Status
    fault: str
    equipment: str
    voltage_kv: float | None
    strategy: str
    sentences: list[Sentence]
    sources: list[Source]
    notes: list[str]
    method: str


def _source(match: Match, fault: Case, quoted: bool) -> Source:
    case = match.case
    voltages, kinds = (case["voltage_kv"], fault["voltage_kv"]), (equipment_of(case), equipment_of(fault))
    return Source(
        **{name: case[name] for name in ("id", "title", "source", "voltage_kv", "date", "fault", "strategy")},
        equipment=kinds[0],
        similarity=round(match.similarity, 3),
        quoted=quoted,
        other_voltage=all(voltages) and voltages[0] != voltages[1],
        other_equipment=all(kinds) and kinds[0] != kinds[1],
    )


def make_draft(
    fault: Case,
    status: Status,
    lines: Sequence[Line],
    read: Sequence[Match],
    notes: Sequence[str],
    *,
    method: str,
    language: str,
    say: dict[str, Any],
) -> Draft:
    """`read` are the cases that the model read. `language` is that of the text, and `say` has the notes' wording."""
    quoted = {line.match.case["id"]: line.match for line in lines if line.match}
    used = {match.case["id"]: match for match in read if lines} | quoted
    ranked = sorted(used.values(), key=lambda match: -match.similarity)
    sources = [_source(match, fault, match.case["id"] in quoted) for match in ranked]
    warnings = [
        say["other_voltage"].format(id=source.id, theirs=source.voltage_kv, ours=fault["voltage_kv"])
        for source in sources
        if source.other_voltage
    ]
    if any(source.other_equipment for source in sources):
        warnings.append(say["other_equipment"])
    sentences = [
        Sentence(step.text, "quoted", match.case["id"]) if match else Sentence(step.text, "generated", None)
        for step, match in lines
    ]
    return Draft(
        fault["id"],
        status,
        fault["fault"],
        equipment_of(fault),
        fault["voltage_kv"],
        join_steps([line.step for line in lines], language),
        sentences,
        sources,
        [say["statuses"][status], *warnings, *notes],
        method,
    )
