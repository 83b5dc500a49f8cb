"""Keeps steered text valid UTF-8 under tokenizers that split characters into bytes."""

import re
from functools import lru_cache

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase
from transformers.convert_slow_tokenizer import bytes_to_unicode

# A state is the ranges of the bytes that the current character still needs (RFC 3629, section 4).
_State = tuple[tuple[int, int], ...]
_TAIL = (0x80, 0xBF)
_AFTER_LEAD: dict[int, _State] = {
    **dict.fromkeys(range(0x80), ()),
    **dict.fromkeys(range(0xC2, 0xE0), (_TAIL,)),
    **dict.fromkeys(range(0xE0, 0xF0), (_TAIL, _TAIL)),
    **dict.fromkeys(range(0xF0, 0xF5), (_TAIL, _TAIL, _TAIL)),
    0xE0: ((0xA0, 0xBF), _TAIL),
    0xED: ((0x80, 0x9F), _TAIL),
    0xF0: ((0x90, 0xBF), _TAIL, _TAIL),
    0xF4: ((0x80, 0x8F), _TAIL, _TAIL),
}
_STATES = sorted(set(_AFTER_LEAD.values()), key=len)
_INVALID = len(_STATES)
_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")
_REPLACEMENT = "\ufffd".encode()


def _follow(state: _State, spelling: bytes) -> int:
    for byte in spelling:
        if state and state[0][0] <= byte <= state[0][1]:
            state = state[1:]
        elif not state and byte in _AFTER_LEAD:
            state = _AFTER_LEAD[byte]
        else:
            return _INVALID
    return _INVALID if _REPLACEMENT in spelling else _STATES.index(state)


@lru_cache(maxsize=4)
def _transitions(tokenizer: PreTrainedTokenizerBase, known: int, size: int) -> Tensor:
    """(states, size): the state after each token. `known` is in the key because tokens can be added."""
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    vocabulary, added = tokenizer.get_vocab(), tokenizer.get_added_vocab()
    byte_level = "Ġ" in vocabulary and tokenizer.convert_tokens_to_string(["a", "Ġ", "b"]) == "a b"
    spellings = [b" "] * size
    for token, index in vocabulary.items():
        if index >= size:
            continue
        if match := _BYTE_TOKEN.fullmatch(token):
            spellings[index] = bytes.fromhex(match[1])
        elif byte_level and token not in added and all(character in byte_of for character in token):
            spellings[index] = bytes(byte_of[character] for character in token)
        else:
            spellings[index] = token.encode()
    return torch.tensor([[_follow(state, spelling) for spelling in spellings] for state in _STATES])


class CharacterGuard:
    """Knows, for each row, which tokens would break a character."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, size: int, prompt: Tensor, guarded: Tensor) -> None:
        self.guarded = guarded  # (batch,); the other rows may write anything
        self.transitions = _transitions(tokenizer, len(tokenizer), size).to(prompt.device)
        self.missing_bytes = torch.tensor([*map(len, _STATES), torch.inf], device=prompt.device)[self.transitions]
        self.states = torch.zeros_like(prompt[:, 0])
        for tokens in prompt[:, -3:].T:  # a prompt may end inside a character
            self.advance(tokens)

    def allowed(self, tokens_left: int) -> Tensor:
        """(batch, vocabulary). No character is begun that the tokens left after this one might not finish."""
        missing = self.missing_bytes[self.states]
        return (missing <= missing.amin(1, keepdim=True).clamp_min(tokens_left)) | ~self.guarded[:, None]

    def advance(self, tokens: Tensor) -> None:
        # A logits processor can force an invalid token; the next character then starts afresh.
        states = self.transitions[self.states, tokens]
        afresh = self.transitions[0, tokens]
        self.states = states.where(states != _INVALID, afresh.where(afresh != _INVALID, 0))
