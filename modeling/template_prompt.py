"""The paper's prompt (Algorithm 1) as token ids, with slots for the series."""

import string
from copy import copy
from dataclasses import dataclass

from transformers import PreTrainedTokenizerBase

SLOT = -1
MAX_TOKENS = 12_000


@dataclass
class Prefix:
    """The instruction and the examples. Window 0 is the instruction; the examples fill windows from 1."""

    ids: list[int]
    positions: list[int]
    windows: list[int]


class Template:
    """Classes appear as one-token symbols, 0, 1, 2 as in the paper, so their names may be in any language."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, masked: bool, context: int) -> None:
        def encode(text: str) -> list[int]:
            return tokenizer.encode(text, add_special_tokens=False)

        self.context = context
        start = tokenizer.cls_token_id if masked else tokenizer.bos_token_id
        self.start = [] if start is None else [start]
        self.opening = [*self.start, *encode("Please classify the time series data into the following categories:")]
        self.comma, self.heading = encode(","), encode(".\nExamples:")
        self.input, self.label = encode("\n### Input:"), encode("\n### Label:")
        # A masked model answers at its mask token; a causal one at the token before the answer.
        self.blank = [tokenizer.mask_token_id] if masked else []
        symbols = []
        for symbol in [*map(str, range(50)), *string.ascii_letters]:
            spellings = [ids for ids in (encode(f" {symbol}"), encode(symbol)) if len(ids) == 1]
            symbols += [ids[0] for ids in spellings[:1] if ids[0] != tokenizer.unk_token_id]
        self.symbols = list(dict.fromkeys(symbols))
        self.lists_classes = True

    def without_text(self) -> "Template":
        """The paper's ablation: after the start token, series and labels alternate, and no line names the classes."""
        bare = copy(self)
        bare.opening, bare.lists_classes = self.start, False
        bare.comma = bare.heading = bare.input = bare.label = []
        return bare

    def question(self, channels: int) -> list[int]:
        """What follows the examples under the direct rule."""
        return [*self.input, *[SLOT] * channels, *self.label, *self.blank]

    def candidate(self, label: int) -> list[int]:
        """What follows them under the posterior rule: the last two rows swapped."""
        return [*self.label, self.symbols[label], *self.input, *self.blank]

    def prefix(self, labels: list[int], channels: int) -> Prefix:
        """Examples that overflow the context start a new window, which uses the same positions again."""
        if max(labels) >= len(self.symbols):
            raise ValueError(f"The backbone's tokenizer has single tokens for only {len(self.symbols)} class symbols.")
        classes = sorted(set(labels)) if self.lists_classes else []
        listed = [token for label in classes for token in (*self.comma, self.symbols[label])]
        header = [*self.opening, *listed[len(self.comma) :], *self.heading]
        length = len(self.input) + channels + len(self.label) + 1
        per_window = (self.context - len(header) - length - len(self.blank)) // length
        if per_window < 1:
            raise ValueError(f"The backbone's context of {self.context} tokens is too short for this many classes.")
        if len(labels) * length > MAX_TOKENS:
            raise ValueError(f"The template takes at most {MAX_TOKENS // length:,} examples, not {len(labels):,}.")
        prefix = Prefix(list(header), list(range(len(header))), [0] * len(header))
        for index, label in enumerate(labels):
            window, place = divmod(index, per_window)
            prefix.ids += [*self.input, *[SLOT] * channels, *self.label, self.symbols[label]]
            prefix.positions += range(len(header) + place * length, len(header) + (place + 1) * length)
            prefix.windows += [window + 1] * length
        return prefix
