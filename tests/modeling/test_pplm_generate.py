"""PPLM among the other things that `generate` does."""

import gc

import pytest
import torch
from peft import LoraConfig, PromptTuningConfig, get_peft_model
from transformers import DynamicCache, GenerationConfig, TextIteratorStreamer, pipeline

import gridlm

BAG = ["power", "grid", "cable"]
PROMPTS = [" the day was", " a", " the long sea wave was a day"]
RULES = {"authors": {"stepsize": 0.3}, "strength": {}, "fast": {"pplm_preset": "fast"}}
each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


def assert_same(one, other):
    assert one.new == other.new
    torch.testing.assert_close(one.logits, other.logits, atol=1e-4, rtol=0)


def test_without_an_attribute_it_is_stock_generate(build_lm, write):
    stock = write(build_lm(mixin=False), PROMPTS, num_beams=2).new
    assert write(build_lm(), PROMPTS, num_beams=2, stepsize=0.1).new == stock
    assert write(build_lm(), PROMPTS, num_beams=2, bag_of_words=BAG, strength=0).new == stock


@pytest.mark.parametrize("preset", ["exact", "fast"])
def test_a_zero_step_samples_as_stock_generate_does(each_lm, write, preset):
    prompts = [*PROMPTS, " the day" * 70]  # the last is read in two chunks
    sampling = {"do_sample": True, "top_k": 20, "repetition_penalty": 1.3, "num_return_sequences": 2, "tokens": 3}
    torch.manual_seed(0)
    stock = write(each_lm, prompts, **sampling)
    torch.manual_seed(0)
    steered = write(each_lm, prompts, bag_of_words=BAG, stepsize=0, num_iterations=1, pplm_preset=preset, **sampling)
    assert_same(steered, stock)


@each_rule
def test_a_row_is_the_same_alone_and_in_a_batch(each_lm, write, rule):
    bags = [BAG, [["sea"], ["ship", "long wave", "电"]], None]
    keywords = {"window_length": 3, "decay": True, "num_iterations": 2, "tokens": 3, **rule}
    batch = write(each_lm, PROMPTS, bag_of_words_per_row=bags, **keywords)
    for row, (prompt, bag) in enumerate(zip(PROMPTS, bags, strict=True)):
        alone = write(each_lm, prompt, bag_of_words=bag, **keywords)
        assert alone.new[0] == batch.new[row]
        torch.testing.assert_close(alone.logits[-1][0], batch.logits[-1][row], atol=2e-3, rtol=0)


@each_rule
def test_a_discriminator_moves_its_loss_alike_alone_and_in_a_batch(lm, write, head, rule):
    keywords = {"discriminator": head, "tokens": 2, "num_iterations": 2, **rule}
    batch, alone = write(lm, PROMPTS, class_label=1, **keywords), write(lm, class_label="stormy", **keywords)
    torch.testing.assert_close(alone.logits[-1][0], batch.logits[-1][0], atol=2e-3, rtol=0)
    assert (write(lm, class_label="calm", **keywords).logits[0] - alone.logits[0]).abs().max() > 0.1


def test_samples_of_a_prompt_share_its_bag(lm, write):
    keywords = {"bag_of_words_per_row": [["sea"], ["oil"]], "tokens": 1}
    single = write(lm, [" the day"] * 2, **keywords).logits[0]
    sampled = write(lm, [" the day"] * 2, do_sample=True, num_return_sequences=3, **keywords).logits[0]
    assert not torch.allclose(single[0], single[1], atol=0.01)
    torch.testing.assert_close(sampled, single.repeat_interleave(3, 0), atol=1e-4, rtol=0)


def test_end_of_text_pads_one_row_and_ends_the_batch(lm, write):
    free = write(lm, PROMPTS, bag_of_words=BAG).new
    end = free[0][1]
    ended = write(lm, PROMPTS, bag_of_words=BAG, eos_token_id=end)
    for row, whole in zip(ended.new, free, strict=True):
        kept = whole.index(end) + 1 if end in whole else len(whole)
        assert row == (whole[:kept] + [0] * 5)[: len(row)]
    assert write(lm, bag_of_words=BAG, eos_token_id=end).new == [free[0][: free[0].index(end) + 1]]


def test_stop_strings_in_the_call_and_in_the_config(lm, write):
    keywords = {"bag_of_words": ["oil"], "strength": 1, "tokens": 12}
    before, found, after = write(lm, **keywords).texts[0].partition(" oil")
    assert found
    assert after
    assert write(lm, stop_strings=["oil"], **keywords).texts == [before + found]
    lm.generation_config.stop_strings = ["oil"]
    assert write(lm, **keywords).texts == [before + found]


def test_logits_processors_scores_and_streamers(lm, write, byte_tokenizer):
    first = write(lm, bag_of_words=BAG).new[0][0]
    streamer = TextIteratorStreamer(byte_tokenizer, skip_prompt=True, timeout=5)
    processors = [lambda _, scores: scores.index_fill(1, torch.tensor(first), -torch.inf)]
    output = write(lm, bag_of_words=BAG, logits_processor=processors, streamer=streamer, output_scores=True)
    assert first not in output.new[0]
    assert output.scores[0][0, first] == -torch.inf < output.logits[0][0, first]
    assert "".join(streamer) == output.texts[0]


def test_pipeline_and_generation_config_take_the_keywords(lm, write, byte_tokenizer):
    expected = write(lm, bag_of_words=BAG, stepsize=0.5)
    assert expected.new != write(lm).new
    pipe = pipeline("text-generation", model=lm, tokenizer=byte_tokenizer, do_sample=False, temperature=1.0)
    found = pipe(PROMPTS[0], bag_of_words=BAG, stepsize=0.5, max_new_tokens=5, return_tensors=True)
    assert found[0]["generated_token_ids"] == expected.sequences[0].tolist()
    config = GenerationConfig(bag_of_words=BAG, stepsize=0.5, max_new_tokens=5)
    assert lm.generate(expected.sequences[:, :-5], config).equal(expected.sequences)


def test_a_call_overrides_the_defaults(build_lm, write):
    lm, plain = gridlm.with_pplm(build_lm(), bag_of_words=BAG, stepsize=0.5), build_lm()
    assert_same(write(lm), write(plain, bag_of_words=BAG, stepsize=0.5))
    assert_same(write(lm, strength=0.3), write(plain, bag_of_words=BAG, strength=0.3))
    assert_same(write(lm, bag_of_words=None), write(plain))


@each_rule
def test_inference_mode(build_lm, write, head, rule):
    keywords = {"bag_of_words": ["电", "oil"], "discriminator": head, "class_label": 0, "tokens": 2, **rule}
    with torch.inference_mode():
        inside = write(build_lm(), **keywords)
    assert_same(inside, write(build_lm(), **keywords))


@each_rule
def test_bf16_steers_like_fp32(each_lm, write, rule):
    clean, full = write(each_lm, tokens=1).logits[0], write(each_lm, bag_of_words=BAG, tokens=1, **rule).logits[0]
    half = write(each_lm.bfloat16(), bag_of_words=BAG, tokens=2, **rule).logits[0]
    assert torch.cosine_similarity(half - clean, full - clean) > 0.9


@each_rule
def test_lora_steers_like_its_merged_model(build_lm, write, byte_tokenizer, rule):
    config = LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    adapted = gridlm.with_pplm(get_peft_model(build_lm("llama", mixin=False), config), byte_tokenizer)
    output = write(adapted, bag_of_words=BAG, tokens=2, **rule)
    assert all(parameter.grad is None for parameter in adapted.parameters())
    assert_same(output, write(adapted.merge_and_unload(), bag_of_words=BAG, tokens=2, **rule))


@each_rule
def test_the_model_is_left_as_it_was_even_after_an_error(lm, write, byte_tokenizer, rule):
    def snapshot():
        modules = [(type(m), m.training, sorted(vars(m)), len(m._forward_hooks)) for m in lm.modules()]
        weights = [(p.requires_grad, p.grad, p.sum().item()) for p in lm.parameters()]
        return modules, weights, lm.config._attn_implementation, lm.generation_config.to_dict()

    def fail(*_):
        raise KeyError("from a processor")

    without_dropout = write(lm, bag_of_words=BAG, tokens=2, **rule)
    lm.train()
    before, streamer = snapshot(), TextIteratorStreamer(byte_tokenizer, timeout=5)
    assert_same(write(lm, bag_of_words=BAG, tokens=2, **rule), without_dropout)
    with pytest.raises(KeyError, match="from a processor"):
        write(lm, bag_of_words=BAG, logits_processor=[fail], streamer=streamer, **rule)
    assert snapshot() == before
    assert "".join(streamer) == PROMPTS[0]  # it was ended


@each_rule
def test_no_tensors_pile_up(lm, rule):
    counts = []

    def count(text, scores):
        if text.shape[1] in (6, 16):
            counts.append(sum(type(thing) is torch.Tensor for thing in gc.get_objects()))
        return scores

    gc.collect(0)
    gc.disable()  # what only the cycle collector frees piles up between its runs
    try:
        lengths = {"min_new_tokens": 14, "max_new_tokens": 14}
        lm.generate(torch.tensor([[5, 6, 7]]), bag_of_words=BAG, logits_processor=[count], **lengths, **rule)
    finally:
        gc.enable()
    assert counts[1] <= counts[0]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"num_beams": 2}, "num_beams cannot be used"),
        ({"cache_implementation": "static"}, "two caches of its own"),
        ({"cache": DynamicCache()}, "two caches of its own"),
        ({"output_attentions": True}, "several passes"),
        ({"prompts": " the day" * 100}, "prompt has 200 tokens.*context is 192"),
        ({"tokens": 191}, "Take 1 from the prompt or from max_new_tokens"),
        ({"bag_of_words_per_row": [BAG, BAG]}, "2 bags for a batch of 1"),
        ({"strength": 2}, "strength is 2. Give a number from 0 to 1"),
        ({"stepsize": float("nan")}, "stepsize is nan"),
        ({"num_iterations": 1.5}, "whole number"),
        ({"strength": 0.5, "stepsize": 0.1}, "not both"),
        ({"decay": True}, "Set window_length"),
        ({"pplm_preset": "quick"}, "'exact' or 'fast'"),
        ({"discriminator": gridlm.PPLMDiscriminator(32, ["a", "b"])}, r"one of the discriminator's \['a', 'b'\]"),
        ({"discriminator": gridlm.PPLMDiscriminator(8, ["a", "b"]), "class_label": 0}, "reads 8 features"),
        ({"stepsiz": 0.1}, "stepsiz"),
    ],
)
def test_what_cannot_work_is_refused(lm, write, keywords, message):
    with pytest.raises(ValueError, match=message):
        write(lm, bag_of_words=BAG, **keywords)


def test_right_padding_and_virtual_tokens_are_refused(lm, write):
    with pytest.raises(ValueError, match="padded on the right"):
        lm.generate(torch.tensor([[5, 0]]), attention_mask=torch.tensor([[1, 0]]), bag_of_words=BAG, max_new_tokens=1)
    tuned = get_peft_model(lm, PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
    with pytest.raises(ValueError, match="virtual tokens"):
        write(tuned, bag_of_words=BAG)


@pytest.mark.parametrize(
    ("kind", "changes", "cause"),
    [("bert", {"is_decoder": False}, "not causal"), ("bloom", {}, "its own attention"), ("mamba", {}, "layers of")],
)
def test_other_kinds_of_model_are_refused(build_lm, write, kind, changes, cause):
    with pytest.raises(ValueError, match=f"cannot steer this model.*{cause}"):
        write(build_lm(kind, **changes), bag_of_words=BAG)
