"""Bags of words: the forms a user may give, their tokens, and which tokens start or continue an entry."""

import math
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase

Tokens = tuple[int, ...]
Word = str | Tokens
Bag = dict[Word, float]  # word -> weight

# Thai, Lao, CJK punctuation, kana, ideographs and full-width forms: scripts with no space before a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")


def read_bag(path: str | os.PathLike[str]) -> Bag:
    """Read a UTF-8 file with one word or phrase a line, each optionally followed by a tab and a weight."""
    if not os.path.isfile(path):
        raise ValueError(f"There is no bag file {str(path)!r}. To give words, put them in a list: [{str(path)!r}].")
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Save it as UTF-8, one word a line.") from error
    bag: Bag = {}
    for number, line in enumerate(lines, 1):
        word, _, weight = line.strip().partition("\t")
        try:
            if word:
                bag[word.strip()] = _weight(word, float(weight or 1))
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {weight!r} is no weight. Use a positive number.") from error
    return bag


def _weight(word: Any, weight: Any) -> float:
    if not isinstance(weight, Real) or not 0 < float(weight) < math.inf:
        raise ValueError(
            f"The weight of {word!r} is {weight!r}, not a positive number. To steer away from a word, use avoid_words."
        )
    return float(weight)


def _word(word: Any) -> Word:
    if isinstance(word, str):
        return word.strip()
    if isinstance(word, Iterable) and all(isinstance(token, Integral) for token in word):
        return tuple(int(token) for token in word)
    raise ValueError(
        f"{word!r} is no word. Give a string or, inside a list of bags, a list of token ids: [[[1176], [1007, 16354]]]."
    )


def _bag(bag: Any) -> Bag:
    if isinstance(bag, str | os.PathLike):
        return read_bag(bag)
    if isinstance(bag, Mapping):
        return {_word(word): _weight(word, weight) for word, weight in bag.items()}
    if not isinstance(bag, Iterable):
        raise ValueError(f"{bag!r} is no bag. Give a list of words, a dict of words and weights, or a file.")
    return {_word(word): 1.0 for word in bag}


def parse_bags(given: Any) -> list[Bag]:
    """Turn nothing, one bag or a list of bags into a list of bags. A bag is a list, a dict of weights or a file."""
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        given = list(given)
        words = [isinstance(item, str) for item in given]
        if any(words) and not all(words):
            raise ValueError(
                "A bag mixes words with other things. Give words, or a list of bags; token ids go inside the latter: "
                '[["grid", [1007, 16354]]].'
            )
        bags = [_bag(given)] if all(words) else [_bag(bag) for bag in given]
    else:
        bags = [_bag(given)]
    if not all(bags):
        raise ValueError("A bag is empty. Put words in it, or pass None to generate without one.")
    return bags


def bags_to_json(given: Any) -> Any:
    """The same bags in a form that a generation config can hold, with files read in."""
    stored: list[Any] = []
    for bag in parse_bags(given):
        if set(bag.values()) == {1.0}:
            stored.append([word if isinstance(word, str) else list(word) for word in bag])
        elif all(isinstance(word, str) for word in bag):
            stored.append(bag)
        else:
            raise ValueError("A bag with weights on token ids cannot be saved. Give those words as text.")
    if len(stored) == 1 and all(isinstance(word, str) for word in stored[0]):
        return stored[0]
    return stored or None


def _spellings(word: str, tokenizer: PreTrainedTokenizerBase, among_unspaced: bool) -> set[Tokens]:
    """The word's tokens in running text: after a space, but not in Chinese, where "SF6" may come either way."""
    texts = [word] if _UNSPACED.match(word) else [f" {word}", word] if among_unspaced else [f" {word}"]
    # Some tokenizers add a space at the start of a text, so the word goes behind a line break.
    lead = tokenizer.encode("\n", add_special_tokens=False)
    spellings = set()
    for text in texts:
        tokens = tokenizer.encode(f"\n{text}", add_special_tokens=False)
        if tokens[: len(lead)] != lead:
            tokens = lead + tokenizer.encode(text, add_special_tokens=False)
        spellings.add(tuple(tokens[len(lead) :]))
    return spellings


class TokenBag:
    """A bag in one model's tokens. Entries that cannot be used are reported in a warning."""

    def __init__(self, bag: Bag, tokenizer: PreTrainedTokenizerBase | None, vocabulary_size: int) -> None:
        self.weights: dict[Tokens, float] = {}
        among_unspaced = any(isinstance(word, str) and _UNSPACED.search(word) for word in bag)
        heaviest = max(bag.values())
        unusable = []
        for word, weight in bag.items():
            if not isinstance(word, str):
                spellings, unknown = {word}, None
            elif tokenizer is not None:
                spellings = _spellings(word, tokenizer, among_unspaced) if word else {()}
                unknown = tokenizer.unk_token_id
            else:
                raise ValueError("Words need a tokenizer. Call with_pplm(model, tokenizer), or pass tokenizer=.")
            for tokens in spellings:
                if not tokens:
                    unusable.append(f"{word!r} (empty)")
                elif unknown in tokens:
                    unusable.append(f"{word!r} (unknown to the tokenizer)")
                elif not all(0 <= token < vocabulary_size for token in tokens):
                    unusable.append(f"{word!r} (outside the model's {vocabulary_size} tokens)")
                else:
                    self.weights[tokens] = max(weight / heaviest, self.weights.get(tokens, 0.0))
        report = ", ".join(dict.fromkeys(unusable))
        if not self.weights:
            raise ValueError(f"No entry of a bag can be used: {report}. Give words that the model can write.")
        if unusable:
            warnings.warn(f"PPLM leaves out these entries of a bag: {report}.", stacklevel=2)
        texts = [] if tokenizer is None else tokenizer.batch_decode([list(tokens) for tokens in self.weights])
        self.beyond_ascii = not all(text.isascii() for text in texts)
        self.longest = max(map(len, self.weights))
        self.first_tokens = {tokens[0] for tokens in self.weights}
        self._begun_by: dict[Tokens, list[Tokens]] = defaultdict(list)
        for tokens in self.weights:
            for length in range(len(tokens)):
                self._begun_by[tokens[:length]].append(tokens)

    def _endings(self, text: Sequence[int]) -> list[Tokens]:
        """The ends of the text that an entry may match, the empty one first."""
        return [tuple(text[len(text) - length :]) for length in range(min(self.longest, len(text)) + 1)]

    def _next_tokens(self, steps: Iterable[tuple[Tokens, int]]) -> dict[int, float]:
        tokens: dict[int, float] = {}
        for entry, done in steps:
            tokens[entry[done]] = max(self.weights[entry], tokens.get(entry[done], 0.0))
        return tokens

    def ends(self, text: Sequence[int]) -> int:
        """The length of the longest entry that the text ends with, or 0."""
        return max((len(end) for end in self._endings(text) if end in self.weights), default=0)

    def rewarded(self, text: Sequence[int], recent: int = 0) -> tuple[dict[int, float], bool]:
        """The weight of each token to reward after `text`, and whether they finish an entry that is begun.

        Inside an entry only its continuation counts, or the text would start phrases for ever and end none. Entries
        that ended in the last `recent` tokens rest.
        """
        resting = {end for back in range(recent) for end in self._endings(text[: len(text) - back])}
        endings = self._endings(text)
        steps = [(entry, len(end)) for end in endings for entry in self._begun_by.get(end, ()) if entry not in resting]
        whole = self.ends(text)
        # Only the longest match goes on: characters share their first bytes, so a shorter one would start over.
        furthest = max([1, whole, *(done for _, done in steps)])
        begun = [(entry, done) for entry, done in steps if done == furthest]
        if begun and not whole:
            return self._next_tokens(begun), True
        return self._next_tokens(begun + [(entry, done) for entry, done in steps if not done]), False

    def completing(self, text: Sequence[int]) -> dict[int, float]:
        """The weight of each token that would complete an entry: to avoid "power cut" is not to avoid "power"."""
        steps = ((entry, len(end)) for end in self._endings(text) for entry in self._begun_by.get(end, ()))
        return self._next_tokens((entry, done) for entry, done in steps if done == len(entry) - 1)
