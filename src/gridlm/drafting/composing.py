"""From similar cases and the model's samples to the steps of one draft."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridlm.drafting.consensus import Consensus
from gridlm.drafting.grounding import foreign_details
from gridlm.drafting.steps import Sample, Step, split_steps
from gridlm.modeling.case_index import Match
from gridlm.modeling.case_terms import has_terms
from gridlm.modeling.domain_bag import count_entries

# Chosen by cross-validation on training cases.
CASES_QUOTED = 10
SHARPNESS = 3.5  # a case's vote is its similarity to this power
FAULT_VOTE = 0.25  # beside the cases' votes, which sum to 1
MODEL_VOTE = 1.5
ANECDOTE_TRUST = 0.9  # of a quotation with its own case's numbers, dates or names
BAG_ENTRIES = 40


class Line(NamedTuple):
    step: Step
    match: Match | None  # the case that it is quoted from


def quotable(matches: Sequence[Match]) -> list[Match]:
    """The best cases that may be quoted, each with a strategy of its own."""
    distinct: dict[str, Match] = {}
    for match in matches:
        if match.quotable and len(distinct) < CASES_QUOTED:
            distinct.setdefault(match.case["strategy"], match)
    return list(distinct.values())


def _votes(matches: Sequence[Match]) -> np.ndarray:
    votes = np.array([match.similarity for match in matches]) ** SHARPNESS
    return votes / votes.sum()


def bag_of(matches: Sequence[Match]) -> dict[str, float] | None:
    """The entries that most of the similar cases' strategies use."""
    shares: defaultdict[str, float] = defaultdict(float)
    for match, vote in zip(matches, _votes(matches), strict=True):
        for entry in count_entries([match.case["strategy"]] * match.quotable):
            shares[entry] += float(vote)
    return dict(sorted(shares.items(), key=lambda item: -item[1])[:BAG_ENTRIES]) or None


def grounded_steps(sample: Sample, fault: str) -> tuple[list[Step], int]:
    """The sample's steps that may be shown, and how many may not."""
    steps = split_steps(*sample)
    kept = [step for step in steps if "\ufffd" not in step.text and not foreign_details(step.text, fault)]
    return kept, len(steps) - len(kept)


def _trust(line: Line, fault: str) -> float:
    return ANECDOTE_TRUST if foreign_details(line.step.text, fault) else 1.0


def _in_order(lines: Sequence[Line]) -> list[Line]:
    """By their usual place in a strategy. A case's running text stays together, since it tells one story."""
    passages = defaultdict(list)
    for number, line in enumerate(lines):
        passages[line.match.case["id"] if line.match and not line.step.is_item else number].append(line)
    ordered = sorted(passages.values(), key=lambda passage: np.mean([line.step.place for line in passage]))
    return [line for passage in ordered for line in passage]


def compose(fault: str, matches: Sequence[Match], samples: Sequence[Sample]) -> list[Line]:
    """The steps on which the cases and the samples, or else the fault, agree most, in their usual order."""
    offered = [Line(step, match) for match in quotable(matches) for step in split_steps(match.case["strategy"])]
    offered += [Line(step, None) for sample in samples for step in grounded_steps(sample, fault)[0]]
    offered = [line for line in offered if line.step.stands_alone]
    # Of equal steps the first counts, so what the model recites from a case is attributed to it.
    lines = list({line.step.text: line for line in reversed(offered)}.values())[::-1]
    # The model has read the fault, and knows better which of its words a strategy repeats.
    others, share = ([sample.text for sample in samples], MODEL_VOTE) if samples else ([fault], FAULT_VOTE)
    voters = [*(match.case["strategy"] for match in matches), *others]
    votes = np.array([*_votes(matches), *[share / len(others)] * len(others)])
    heard = [index for index, text in enumerate(voters) if has_terms(text)]
    if not lines:
        return []
    trust = np.array([_trust(line, fault) for line in lines])
    sources = np.array([line.match.case["id"] if line.match else "" for line in lines])
    consensus = Consensus([line.step.text for line in lines], [voters[index] for index in heard], votes[heard])
    return _in_order([lines[index] for index in sorted(consensus.choose(trust, sources))])
