"""Bags, and what steering by them does."""

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, normalizers
from transformers import BertTokenizer, PreTrainedTokenizerFast

from gridlm.modeling.pplm_bag import TokenBag, parse_bags
from gridlm.modeling.pplm_characters import CharacterGuard

RULES = {"authors": {"stepsize": 0.3}, "strength": {}, "fast": {"pplm_preset": "fast"}}


@pytest.fixture
def chance(lm, write, byte_tokenizer):
    """The probability of a word as the next token."""

    def find(word, prompt=" the day was", **keywords):
        (token,) = byte_tokenizer.encode(f" {word}")
        return write(lm, prompt, tokens=1, **keywords).logits[0].softmax(-1)[0, token].item()

    return find


def test_forms_of_a_bag(tmp_path):
    file = tmp_path / "bag.txt"
    file.write_text("绝缘\n\n power cut\t2.5\n", encoding="utf-8-sig")
    assert parse_bags(file) == parse_bags(str(file)) == [{"绝缘": 1, "power cut": 2.5}]
    assert parse_bags(["a", "b"]) == parse_bags({"a", "b"}) == [{"a": 1, "b": 1}]
    assert parse_bags([["a", [7, 8]], {"b": 3}]) == [{"a": 1, (7, 8): 1}, {"b": 3}]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("power", "no bag file 'power'"),
        ([], "empty"),
        ([["a"], []], "empty"),
        (["a", [1, 2]], "mixes words"),
        ([[1, 2]], "1 is no word"),
        ([1, 2], "1 is no bag"),
        ({"a": -1}, "use avoid_words"),
    ],
)
def test_bad_bags_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        parse_bags(given)


@pytest.mark.parametrize(("content", "message"), [(b"a\nb\tmuch", "line 2"), ("绝缘".encode("gbk"), "not UTF-8")])
def test_bad_files_are_refused(tmp_path, content, message):
    (tmp_path / "bag.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        parse_bags(tmp_path / "bag.txt")


def test_unusable_entries_are_reported():
    tokenizer = BertTokenizer(vocab={token: index for index, token in enumerate(["[UNK]", "绝", "缘"])})
    with pytest.warns(UserWarning, match=r"'龘' \(unknown.*'' \(empty\).*\(99,\) \(outside"):
        bag = TokenBag(dict.fromkeys(["绝缘", "龘", "", (99,)], 1.0), tokenizer, 3)
    assert bag.weights == {(1, 2): 1}
    with pytest.raises(ValueError, match="No entry of a bag can be used: '龘'"):
        TokenBag({"龘": 1.0}, tokenizer, 3)


def test_the_token_that_starts_or_continues_an_entry_is_rewarded():
    bag = TokenBag({(1, 2, 3): 2.0, (4,): 1.0, (4, 5): 2.0}, None, 10)
    assert bag.rewarded([9]) == bag.rewarded([1, 2, 3]) == ({1: 1, 4: 1}, False)
    assert bag.rewarded([9, 1]) == ({2: 1}, True)
    assert bag.rewarded([1, 2]) == ({3: 1}, True)
    assert bag.rewarded([4]) == ({1: 1, 4: 1, 5: 1}, False)  # whole, and the start of a longer entry
    assert bag.rewarded([1, 2, 3, 9], recent=2) == ({4: 1}, False)
    assert TokenBag({(1, 2, 1, 3): 1.0}, None, 10).rewarded([1, 2, 1]) == ({3: 1}, True)
    assert bag.completing([9]) == {4: 0.5}
    assert bag.completing([1, 2]) == {4: 0.5, 3: 1}


def test_chinese_takes_no_leading_space(byte_tokenizer):
    bag = TokenBag({"绝缘": 1.0, "SF6": 1.0}, byte_tokenizer, len(byte_tokenizer))
    assert {byte_tokenizer.decode(list(tokens)) for tokens in bag.weights} == {"绝缘", "SF6", " SF6"}


def test_sentencepiece_style_tokenizers_with_byte_fallback():
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"▁": 256}
    backend = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True))
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.decoder = decoders.ByteFallback()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    assert TokenBag({"电": 1.0}, tokenizer, 257).weights == {tuple("电".encode()): 1}
    guard = CharacterGuard(tokenizer, 257, torch.tensor([[256, 0xE7]]), torch.tensor([True]))
    assert guard.allowed(5)[0].nonzero().flatten().tolist() == list(range(0x80, 0xC0))


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_steering_moves_the_next_token(chance, rule):
    plain = chance("oil")
    assert chance("oil", bag_of_words=["oil"], **rule) > 2 * plain
    assert chance("oil", avoid_words=["oil"], **rule) < plain / 1.5
    heavy, light = (chance("oil", bag_of_words={"oil": weight, "sea": 1}, **rule) for weight in (100, 0.01))
    assert heavy > 1.5 * light


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_phrase_counts_only_once_begun(chance, rule):
    assert chance("cut", " the power", bag_of_words=["power cut"], **rule) > 2 * chance("cut", " the power")
    assert chance("cut", " the power", avoid_words=["power cut"], **rule) < chance("cut", " the power")
    assert chance("power", avoid_words=["power cut"], **rule) == pytest.approx(chance("power"), rel=1e-3)


def test_more_strength_steers_more(chance):
    chances = [chance("oil", bag_of_words=["oil"], strength=strength) for strength in (0, 0.1, 0.3)]
    assert chances == sorted(set(chances))


@pytest.mark.parametrize("rule", [{"stepsize": 1.0, "gamma": 1}, {"strength": 1}], ids=["authors", "strength"])
def test_a_chinese_bag_under_a_byte_tokenizer_breaks_no_character(lm, write, rule):
    torch.manual_seed(0)
    sampling = {"do_sample": True, "top_k": 10, "num_return_sequences": 8, "tokens": 14}
    assert "\ufffd" in "".join(write(lm, **sampling).texts)
    text = "".join(write(lm, bag_of_words=["绝缘", "油"], **sampling, **rule).texts)
    assert "\ufffd" not in text
    assert not text.isascii()
