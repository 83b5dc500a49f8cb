"""TER's search for shifts. It has sacreBLEU's limits and ties, but scores all of a round's candidates at once."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import numpy as np

LONGEST_SHIFT = 10
FARTHEST_SHIFT = 50
MOST_CANDIDATES = 1_000
BAND = 25
_OUTSIDE = 2**30


def _bands(drafts: np.ndarray, reference: list[int]) -> Iterator[tuple[range, np.ndarray]]:
    """The rows of the edit-distance table, near its diagonal, for `drafts` (tokens, batch): columns, and costs."""
    ratio, end = len(reference) / len(drafts), len(reference) + 1
    half = math.ceil(ratio / 2 + BAND) if ratio > 2 * BAND else BAND
    wanted, steps = np.array([-1, *reference])[:, None], np.arange(end, dtype=np.int32)[:, None]
    row = np.full((1 + end, drafts.shape[1]), _OUTSIDE, np.int32)  # column j is row[j + 1]
    low, high, costs = 0, end, steps
    yield range(end), costs
    for number, tokens in enumerate(drafts, 1):
        above = slice(low + 1, high + 1)
        row[above] = costs
        middle = math.floor(number * ratio)
        low, high = max(0, middle - half), end if number == len(drafts) else min(end, middle + half)
        costs = np.minimum(row[low:high] + (tokens != wanted[low:high]), row[low + 1 : high + 1] + 1)
        costs = np.minimum.accumulate(costs - steps[low:high]) + steps[low:high]  # insertions
        row[above] = _OUTSIDE
        yield range(low, high), costs


def _align(draft: list[int], reference: list[int]) -> tuple[int, list[int], set[int], set[int]]:
    """The distance, where each prefix of the reference ends in the draft, and the places that match in each."""
    table = [
        dict(zip(columns, costs[:, 0].tolist(), strict=True)) for columns, costs in _bands(np.c_[draft], reference)
    ]
    ends, ours, theirs = [0] * (len(reference) + 1), set(), set()
    i, j = len(draft), len(reference)
    while i and j:
        same = draft[i - 1] == reference[j - 1]
        if table[i][j] == table[i - 1].get(j - 1, _OUTSIDE) + (not same):
            ends[j], i, j = i, i - 1, j - 1
            if same:
                ours.add(i)
                theirs.add(j)
        elif table[i][j] == table[i - 1].get(j, _OUTSIDE) + 1:
            i -= 1
        else:
            ends[j], j = i, j - 1
    return table[-1][len(reference)], ends, ours, theirs


def _shifts(
    draft: list[int], reference: list[int], ends: list[int], ours: set[int], theirs: set[int]
) -> Iterator[tuple[int, int, int]]:
    """Start, length and target of each shift to try: a run that both texts have, and that is misplaced in both."""
    for start, token in enumerate(draft):
        for place in range(max(0, start - FARTHEST_SHIFT), min(len(reference), start + FARTHEST_SHIFT + 1)):
            for length in range(1, LONGEST_SHIFT + 1) if reference[place] == token else ():
                if start + length > len(draft) or draft[start : start + length] != reference[place : place + length]:
                    break
                if ours.issuperset(range(start, start + length)) or theirs.issuperset(range(place, place + length)):
                    continue
                if not start < ends[place + 1] <= start + length:
                    yield from ((start, length, target) for target, _ in groupby(ends[place : place + length + 1]))


def _shifted(draft: list[int], start: int, length: int, target: int) -> list[int]:
    rest = draft[:start] + draft[start + length :]
    place = target - length if target > start + length else target
    return rest[:place] + draft[start : start + length] + rest[place:]


def count_edits(prediction: Sequence[str], expected: Sequence[str]) -> int:
    """Shifts, insertions, deletions and substitutions. The best shift is made while one helps, within limits."""
    if not (prediction and expected):
        return len(prediction) + len(expected)
    codes: dict[str, int] = {}
    draft, reference = ([codes.setdefault(token, len(codes)) for token in text] for text in (prediction, expected))
    made, allowed = 0, MOST_CANDIDATES
    while True:
        distance, ends, ours, theirs = _align(draft, reference)
        shifts = list(islice(_shifts(draft, reference, ends, ours, theirs), allowed))
        allowed -= len(shifts)
        if not (shifts and allowed):
            return made + distance
        shifts.sort(key=lambda shift: (-shift[1], shift[0], shift[2]))  # of equals, the longest and then the first
        candidates = [_shifted(draft, *shift) for shift in shifts]
        [(_, costs)] = deque(_bands(np.array(candidates, np.int32).T, reference), maxlen=1)
        if costs[-1].min() >= distance:
            return made + distance
        made, draft = made + 1, candidates[costs[-1].argmin()]
