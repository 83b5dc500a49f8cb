"""What each row of a batch is steered towards and away from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .pplm_bag import Bag, TokenBag, parse_bags
from .pplm_discriminator import DISCRIMINATOR_FILE, PPLMDiscriminator
from .pplm_settings import PPLMSettings


@dataclass
class BagTargets:
    """The bags, as they apply to the next token. A row with fewer bags than another has empty ones."""

    weights: Tensor  # (batch, bags, vocabulary)
    signs: Tensor  # (batch, bags): 1 towards, -1 away, 0 where no token counts
    inside: Tensor  # (batch, bags): an entry is begun
    ended: Tensor  # (batch, bags): the text ends with an entry
    resting: Tensor  # (batch, bags, vocabulary): starts an entry, was written lately, and earns nothing

    def mass(self, probabilities: Tensor) -> Tensor:
        """(batch, bags), kept above zero for the logarithm."""
        return (self.weights * probabilities[:, None]).sum(-1).clamp_min(1e-30)


def load_discriminator(model: PreTrainedModel, given: PPLMDiscriminator | str | os.PathLike[str]) -> PPLMDiscriminator:
    if not isinstance(given, str | os.PathLike):
        return given
    saved_with_model = given == DISCRIMINATOR_FILE and not os.path.isfile(given)
    return PPLMDiscriminator.from_pretrained(str(model.name_or_path) if saved_with_model else given)


class Attributes:
    """The bags and the discriminator of one call, checked and in the model's tokens."""

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase | None, settings: PPLMSettings
    ) -> None:
        self.tokenizer = tokenizer
        self.vocabulary_size = model.config.get_text_config().vocab_size
        self.shared = self._tokenize(parse_bags(settings.bag_of_words))
        self.avoided = self._tokenize(parse_bags(settings.avoid_words))
        rows = settings.bag_of_words_per_row
        if rows is not None and (isinstance(rows, str) or not isinstance(rows, Sequence) or not rows):
            raise ValueError("bag_of_words_per_row must be a list with a bag, or None, for each prompt.")
        self.per_prompt = [self._tokenize(parse_bags(row)) for row in rows or [None]]
        self.has_class = settings.discriminator is not None
        if self.has_class:
            self.discriminator = load_discriminator(model, settings.discriminator)
            self.class_index = self.discriminator.class_index(settings.class_label)
            if self.discriminator.in_features != (size := model.config.get_text_config().hidden_size):
                raise ValueError(
                    f"The discriminator reads {self.discriminator.in_features} features and the model gives {size}. "
                    "Train a discriminator on this model."
                )

    def _tokenize(self, bags: list[Bag]) -> list[TokenBag]:
        return [TokenBag(bag, self.tokenizer, self.vocabulary_size) for bag in bags]

    def _own_bags(self, row: int, rows: int) -> list[TokenBag]:
        return self.shared + self.per_prompt[row * len(self.per_prompt) // rows]  # a prompt's samples are adjacent

    def beyond_ascii(self, rows: int) -> list[bool]:
        """For each row, whether a word of its bags may be split inside a character."""
        return [any(bag.beyond_ascii for bag in self._own_bags(row, rows) + self.avoided) for row in range(rows)]

    def class_loss(self, mean_hidden: Tensor) -> Tensor:
        """(batch,)"""
        return self.discriminator.loss(mean_hidden, self.class_index)

    def targets(self, text: Tensor, recent: int, allowed: Tensor | None) -> BagTargets:
        """After `text` (batch, length), among the `allowed` tokens. Entries in its last `recent` tokens rest."""
        count = len(self.shared) + max(map(len, self.per_prompt)) + len(self.avoided)
        weights = torch.zeros(len(text), count, self.vocabulary_size, device=text.device)
        signs = torch.zeros(len(text), count, device=text.device)
        inside = torch.zeros_like(signs, dtype=torch.bool)
        ended = torch.zeros_like(inside)
        resting = torch.zeros_like(weights, dtype=torch.bool)
        for row, tokens in enumerate(text.tolist()):
            own = self._own_bags(row, len(text))
            found = [(*bag.rewarded(tokens, recent), 1) for bag in own]
            found += [(bag.completing(tokens), False, -1) for bag in self.avoided]
            for index, bag in enumerate(own):
                ended[row, index] = bag.ends(tokens) > 0
                written = bag.first_tokens.intersection(tokens[len(tokens) - recent :])
                resting[row, index, list(written.difference(found[index][0]))] = True
            for index, (counted, begun, sign) in enumerate(found):
                weights[row, index, list(counted)] = weights.new_tensor(list(counted.values()))
                signs[row, index], inside[row, index] = sign, begun
        if allowed is not None:
            weights *= allowed[:, None]
        return BagTargets(weights, signs * (weights.amax(-1) > 0), inside, ended, resting)
