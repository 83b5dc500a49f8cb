"""Cases as tokens, the same in training and in drafting, and how they share the context."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .drafter_settings import DrafterSettings

# No token is longer than this, so the rest of a longer text need not be tokenized to be cut.
LONGEST_TOKEN = 32
FEWEST_STRATEGY_TOKENS = 8


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    fault_characters: int  # how much of the fault the model reads
    cases_shown: int
    case_was_cut: bool


class CasePrompts:
    def __init__(self, tokenizer: Any, settings: DrafterSettings) -> None:
        self.tokenizer, self.settings = tokenizer, settings
        self.end: Any = tokenizer.eos_token_id  # also what each text begins with

    def encode(self, text: str) -> list[int]:
        """A user's text that spells a special token stays text."""
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)

    def cut(self, text: str, tokens: int) -> str:
        """The start of a text that fits in so many tokens, in whole characters."""
        start = text[: (tokens + 1) * LONGEST_TOKEN]
        options: Any = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        offsets = self.tokenizer(start, return_offsets_mapping=True, **options)["offset_mapping"]
        return start if len(offsets) <= tokens else start[: offsets[tokens][0]]

    def question(self, fault: str, tokens: int | None = None) -> list[int]:
        return [self.end, *self.encode(self.settings.prompt(self.cut(fault, tokens or self.settings.fault_tokens)))]

    def answer(self, strategy: str) -> list[int]:
        return self.encode(self.settings.answer(strategy))

    def prompt(self, fault: str, similar: Sequence[Mapping[str, Any]], new_tokens: int) -> Prompt:
        """The fault, behind as many of the similar cases as fit. The most similar stands next to it."""
        ids = self.question(fault)
        shown, was_cut = 0, False
        for case in similar:
            question = self.question(case["fault"], self.settings.fault_tokens // 3)
            room = self.settings.context - new_tokens - len(ids) - len(question)
            if room < FEWEST_STRATEGY_TOKENS:
                break
            strategy = self.cut(case["strategy"], room - 1)
            if strategy != case["strategy"]:
                if shown:  # the model would learn from it to stop in mid-sentence; only one case is worth that
                    break
                was_cut = True
            ids, shown = [*question, *self.answer(strategy)[:room], *ids], shown + 1
        return Prompt(ids, len(self.cut(fault, self.settings.fault_tokens)), shown, was_cut)
