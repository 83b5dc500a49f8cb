"""Stage 1's data: a split by report, similar cases side by side, and blocks of tokens with no padding."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
from datasets import Dataset
from scipy.cluster.hierarchy import DisjointSet
from sklearn.feature_extraction.text import TfidfTransformer

from gridlm.datasets_scripts.cases import Case
from gridlm.modeling.case_prompts import CasePrompts
from gridlm.modeling.case_terms import count_terms

IGNORED = -100
MOST_HELD_OUT = 200  # reports; more would only slow each evaluation
CHAIN = 2_000  # cases ordered at a time, which keeps the work linear
PROBE_CHARACTERS = 24


@dataclass(frozen=True)
class Texts:
    """One side of the split."""

    pairs: list[Case]
    documents: list[str]


def split_by_report(cases: Sequence[Case], corpus: Sequence[str], share: float, seed: int) -> tuple[Texts, Texts]:
    """Training and validation texts. Cases of one report, or with the same fault, stay on one side.

    So does a document of the corpus that holds a validation case: users often give their reports as the corpus.
    """
    linked = DisjointSet(case["report"] for case in cases)
    first_report: dict[str, str] = {}
    for case in cases:
        linked.merge(first_report.setdefault(case["fault"], case["report"]), case["report"])
    groups = sorted(linked.subsets(), key=min)
    count = min(MOST_HELD_OUT, len(groups) - 1, max(1, round(share * len(groups)))) if share else 0
    held_reports = set().union(*random.Random(seed).sample(groups, count))
    held, kept = ([case for case in cases if (case["report"] in held_reports) == side] for side in (True, False))
    probes = ["".join(case["fault"].split())[:PROBE_CHARACTERS] for case in held]
    probes = [probe for probe in probes if len(probe) == PROBE_CHARACTERS]
    holds_one = {text: any(map("".join(text.split()).__contains__, probes)) for text in corpus}

    def side(own: Sequence[Case], is_held: bool) -> Texts:
        pairs = {(case["fault"], case["strategy"]): case for case in own if case["strategy"]}
        whole = [case["text"] for case in own if case["text"]]
        documents = dict.fromkeys([*whole, *(text for text, found in holds_one.items() if found == is_held)])
        return Texts(list(pairs.values()), list(documents))

    return side(kept, False), side(held, True)


def _chain(cases: Sequence[Case]) -> list[Case]:
    vectors = TfidfTransformer(sublinear_tf=True).fit_transform(count_terms([case["fault"] for case in cases]))
    similarity = (vectors @ vectors.T).toarray()
    order = [0]
    for _ in cases[1:]:
        similarity[:, order[-1]] = -1
        order.append(int(similarity[order[-1]].argmax()))
    return [cases[index] for index in order]


def side_by_side(cases: Sequence[Case]) -> list[Case]:
    """Each case behind a similar one, so that the model learns to use the past cases in a drafting prompt."""
    ordered = sorted(cases, key=lambda case: case["equipment"])
    kinds = (list(kind) for _, kind in groupby(ordered, lambda case: case["equipment"]))
    return [case for kind in kinds for start in range(0, len(kind), CHAIN) for case in _chain(kind[start:][:CHAIN])]


def pack(texts: Texts, prompts: CasePrompts, instructions: bool = False) -> Dataset:
    """Blocks as long as the context. With `instructions`, only the pairs' strategies are learnt."""
    ids: list[list[int]] = [] if instructions else [[prompts.end, *prompts.encode(text)] for text in texts.documents]
    labels = list(ids)
    for case in side_by_side(texts.pairs):
        question, answer = prompts.question(case["fault"]), prompts.answer(case["strategy"])
        ids.append(question + answer)
        labels.append([prompts.end, *[IGNORED] * (len(question) - 1), *answer] if instructions else ids[-1])
    size = prompts.settings.context

    def blocks(parts: list[list[int]], filler: int) -> np.ndarray:
        stream = np.fromiter(chain(*parts, [prompts.end]), np.int32)
        return np.pad(stream, (0, -len(stream) % size), constant_values=filler).reshape(-1, size)

    inputs, targets = blocks(ids, prompts.end), blocks(labels, IGNORED)
    useful = (targets[:, 1:] != IGNORED).any(1)
    return Dataset.from_dict({"input_ids": inputs[useful], "labels": targets[useful]}).with_format("torch")
