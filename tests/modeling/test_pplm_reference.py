"""Greedy runs of the PPLM authors' program on GPT-2, with the loss that it printed at each iteration."""

import json
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import gridlm

pytestmark = pytest.mark.weights

FIXTURES = Path(__file__).parents[1] / "fixtures"
BAG_RUNS = [json.loads(line) for line in (FIXTURES / "pplm_reference_runs.jsonl").read_text().splitlines()]
HEAD = json.loads((FIXTURES / "pplm_discriminator_runs.json").read_text())


@pytest.fixture(scope="module")
def gpt2():
    name = "openai-community/gpt2"
    return gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name))


@pytest.fixture
def head():
    head = gridlm.PPLMDiscriminator(768, ["first", "second"])
    head.load_state_dict({name: torch.tensor(HEAD[name], dtype=torch.float32) for name in ("weight", "bias")})
    return head


def loss_gaps(model, run, **attributes):
    """Check the tokens, and return each one's largest difference in loss."""
    prompt = torch.tensor([run["input_ids"]])
    output = model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=len(run["new_token_ids"]),
        return_dict_in_generate=True,
        window_side="oldest",
        **run["settings"],
        **attributes,
    )
    assert output.sequences[0, prompt.shape[1] :].tolist() == run["new_token_ids"]
    return (output.losses[0] - torch.tensor(run["losses"])).abs().amax(1)


@pytest.mark.parametrize("run", BAG_RUNS, ids=range(len(BAG_RUNS)))
def test_bag_runs_match_the_authors(gpt2, run):
    assert loss_gaps(gpt2, run, bag_of_words=run["bags"]).max() < 2e-3


@pytest.mark.parametrize(("run", "stable_tokens"), [(HEAD["runs"][0], 4), (HEAD["runs"][1], 12)], ids=range(2))
def test_discriminator_runs_match_the_authors(gpt2, head, run, stable_tokens):
    gaps = loss_gaps(gpt2, run, discriminator=head)
    assert gaps[:stable_tokens].max() < 2e-3
    # The first run's fourth token is all but certain, so its gradient is largely rounding error, which the authors'
    # rule scales up to a full step. Later losses depend on the kernels: in fp64 they also differ by 0.03.
    assert gaps.max() < 0.05


@pytest.mark.parametrize("rule", [{}, {"pplm_preset": "fast"}, {"stepsize": 0.2}], ids=["strength", "fast", "authors"])
def test_gpt2_writes_whole_chinese_words_from_its_bytes(gpt2, rule):
    bag = ["绝缘", "更换", "电缆", "检查"]
    prompt = gpt2.pplm_tokenizer("变压器的故障是", return_tensors="pt")
    torch.manual_seed(0)
    rows = gpt2.generate(**prompt, bag_of_words=bag, do_sample=True, num_return_sequences=4, max_new_tokens=18, **rule)
    texts = gpt2.pplm_tokenizer.batch_decode(rows)
    assert "\ufffd" not in "".join(texts)
    assert sum(any(word in text for word in bag) for text in texts) >= 2


def test_strength_steers_by_a_discriminator(gpt2, head):
    prompt = torch.tensor([HEAD["runs"][0]["input_ids"]])
    sampling = {"do_sample": True, "top_k": 10, "num_return_sequences": 8, "max_new_tokens": 12, "pplm_preset": "fast"}
    margins = []
    for label in head.labels:
        torch.manual_seed(0)
        rows = gpt2.generate(prompt, discriminator=head, class_label=label, **sampling)
        with torch.no_grad():
            margins.append(head(gpt2.base_model(rows).last_hidden_state.mean(1)).diff().mean().item())
    assert margins[1] > margins[0] + 0.5
