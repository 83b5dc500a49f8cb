"""Tokenizers that give the domain's text back unchanged, with one token for each common character."""

import copy
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast
from transformers.convert_slow_tokenizer import bytes_to_unicode

FEWEST_USES = 3  # a rarer character stays in bytes: its own token would not be learnt
PROBE = "110kV SF6 1#主变，𨭎 (2.5MΩ)\nRe-torqued."

# For each token of the new vocabulary from some id on, the old tokens whose mean it starts from.
Origins = list[list[int]]


def survives(tokenizer: Any, text: str) -> bool:
    return tokenizer.decode(tokenizer.encode(text, add_special_tokens=False, verbose=False)) == text


def _common_characters(texts: Sequence[str]) -> list[str]:
    counts: Counter[str] = Counter()
    for text in texts:
        counts.update(text)
    return sorted(character for character, count in counts.items() if count >= FEWEST_USES)


def _pieces(tokenizer: Any, text: str) -> list[int]:
    return tokenizer.encode(text, add_special_tokens=False)


def _character_tokenizer(old: Any, characters: Sequence[str]) -> tuple[Any, Origins]:
    """For a WordPiece model, whose tokenizer loses spaces, case and rare characters: characters, or else bytes."""
    known = old.get_vocab()
    special = {"pad_token": old.pad_token, "eos_token": old.sep_token or old.eos_token, "unk_token": old.unk_token}
    singles = {*(token for token in known if len(token) == 1), *string.printable, *characters}
    tokens = [*dict.fromkeys(filter(None, special.values())), *(f"<0x{byte:02X}>" for byte in range(256))]
    tokens += sorted(singles)
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, [], byte_fallback=True))
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    new = PreTrainedTokenizerFast(
        tokenizer_object=backend,
        bos_token=special["eos_token"],
        split_special_tokens=True,
        model_max_length=old.model_max_length,
        model_input_names=["input_ids", "attention_mask"],
        **special,
    )

    def origin(token: str) -> list[int]:
        if token in known:
            return [known[token]]
        plain = unicodedata.normalize("NFKC", token).lower() if len(token) == 1 else ""
        # White space starts as the punctuation that it works like.
        return _pieces(old, {"\n": "；", " ": "·"}.get(token, plain)) or [old.unk_token_id]

    return new, [origin(token) for token in tokens]


def _extended_tokenizer(old: Any, characters: Sequence[str]) -> tuple[Any, Origins]:
    # A byte-level decoder would read a token made of its own alphabet, such as ×, as a byte.
    alphabet = set(bytes_to_unicode().values())
    split = [each for each in characters if each not in alphabet and each.isprintable() and len(_pieces(old, each)) > 1]
    new = copy.deepcopy(old)
    new.add_tokens(split)
    if not survives(new, "a" + "b c".join(split[:50]) + PROBE):  # some put a space behind each added token
        return old, []
    return new, [_pieces(old, token) for token in new.convert_ids_to_tokens(list(range(len(old), len(new))))]


@torch.no_grad()
def _start_rows(model: Any, size: int, origins: Origins) -> None:
    """Resize the vocabulary, and start its last rows from their origins."""

    def tables() -> list[torch.Tensor]:
        head = model.get_output_embeddings()
        return [each for each in (model.get_input_embeddings().weight, head.weight, head.bias) if each is not None]

    rows = [torch.stack([table[origin].mean(0) for origin in origins]) for table in tables()]
    model.resize_token_embeddings(size, mean_resizing=False)
    for table, started in zip(tables(), rows, strict=True):
        table[size - len(origins) :] = started


def fit_vocabulary(model: Any, tokenizer: Any, texts: Sequence[str]) -> tuple[Any, list[int]]:
    """Change the model's vocabulary in place to suit the texts. Returns the tokenizer and the ids of new tokens."""
    tokenizer.clean_up_tokenization_spaces = False
    make = _extended_tokenizer if survives(tokenizer, PROBE) else _character_tokenizer
    new, origins = make(tokenizer, _common_characters(texts))
    if origins:
        _start_rows(model, len(new), origins)
    new.pad_token = new.pad_token or new.eos_token
    new.padding_side = "left"
    for config in (model.config, model.generation_config):
        config.bos_token_id = config.eos_token_id = new.eos_token_id
    model.generation_config.pad_token_id = new.pad_token_id
    known = tokenizer.get_vocab()
    return new, sorted(index for token, index in new.get_vocab().items() if token not in known)
