"""The factored, in-place gradient against plain autograd on the stock model and its stock cache."""

import copy

import pytest
import torch
from transformers import DynamicCache

BAG = [270, 275, 281]
PROMPT = [40, 41, 270, 43, 44, 45, 46]
SETTINGS = {"stepsize": 0.05, "num_iterations": 2, "gamma": 1.5, "gm_scale": 0.9, "kl_scale": 0.1}


def shifted(cache, changes):
    cache = copy.copy(cache)
    cache.layers = [copy.copy(layer) for layer in cache.layers]
    for layer, (keys, values) in zip(cache.layers, changes, strict=True):
        layer.keys, layer.values = layer.keys + keys, layer.values + values
    return cache


def slow_pplm(model, tokens, window=None, head=None, horizon=1):
    """PPLM as the paper states it, for one row. Returns each token's mixed logits, and the losses."""
    model.requires_grad_(False)
    text = torch.tensor([PROMPT])
    past = model(text[:, :-1], cache=DynamicCache()).cache
    largest, mixed, losses = 0, [], []
    for _ in range(tokens):
        clean = model(text, cache=DynamicCache(), output_hidden_states=True)
        log_p = clean.logits[0, -1].log_softmax(-1)
        weights = torch.ones(text.shape[1] - 1) if window is None else window(text.shape[1] - 1)
        for _ in range(SETTINGS["num_iterations"]):
            changes = [torch.zeros(2, *layer.keys.shape, requires_grad=True) for layer in past.layers]
            output = model(text[:, -1:], cache=shifted(past, changes), output_hidden_states=True)
            q = output.logits[0, -1].softmax(-1)
            loss = -q[BAG].sum().log() + SETTINGS["kl_scale"] * (q * (q.log() - log_p)).sum()
            if head is not None:
                total = clean.hidden_states[-1][0, :-1].sum(0) + output.hidden_states[-1][0, 0].detach()
                ahead, expected = copy.deepcopy(clean.cache), (q @ model.get_input_embeddings().weight)[None, None]
                for _ in range(horizon):
                    total = total + model.base_model(inputs_embeds=expected, cache=ahead).last_hidden_state[0, 0]
                loss = loss - head(total / (text.shape[1] + horizon)).log_softmax(-1)[1]
            gradients = torch.stack(torch.autograd.grad(loss, changes)) * weights[:, None]
            norms = gradients.flatten(1).norm(dim=1)
            largest = norms if head is not None else norms.clamp_min(largest)
            steps = [
                -SETTINGS["stepsize"] * g / n ** SETTINGS["gamma"] for g, n in zip(gradients, largest, strict=True)
            ]
            past = shifted(past, steps)
            losses.append(loss.item())
        mixed.append(0.9 * model(text[:, -1:], cache=past).logits[0, -1] + 0.1 * clean.logits[0, -1])
        text = torch.cat([text, mixed[-1].argmax().view(1, 1)], 1)
    return torch.stack(mixed), torch.tensor(losses)


def check(model, slow, **keywords):
    output = model.generate(
        torch.tensor([PROMPT]),
        bag_of_words=[[[token] for token in BAG]],
        max_new_tokens=3,
        return_dict_in_generate=True,
        output_logits=True,
        **SETTINGS,
        **keywords,
    )
    logits, losses = slow_pplm(model, 3, **slow)
    assert (losses[::2] - losses[1::2]).max() > 0.01  # the steps are large enough to tell
    torch.testing.assert_close(output.losses.flatten(), losses, atol=2e-4, rtol=0)
    torch.testing.assert_close(torch.cat(output.logits), logits, atol=5e-4, rtol=0)


def test_bag_steps_equal_autograd(each_lm):
    check(each_lm, {})


@pytest.mark.parametrize("kind", ["mistral", "gemma2", "gpt_oss"])
def test_sliding_capped_and_sink_attention_equal_autograd(build_lm, kind):
    check(build_lm(kind), {})


def test_discriminator_steps_equal_autograd(each_lm, head):
    check(each_lm, {"head": head, "horizon": 2}, discriminator=head, class_label="stormy", horizon_length=2)


@pytest.mark.parametrize(
    ("keywords", "window"),
    [
        ({"window_length": 3}, lambda n: torch.tensor([0] * (n - 3) + [1, 1, 1])),
        ({"window_length": 3, "decay": True}, lambda n: torch.tensor([0] * (n - 3) + [1, 2, 3]) / 3),
        (
            {"window_length": 2, "decay": True, "window_side": "oldest"},
            lambda n: torch.tensor([0.5, 1] + [0] * (n - 2)),
        ),
        ({"window_length": 8, "decay": True}, torch.ones),
    ],
)
def test_windows_equal_autograd(build_lm, keywords, window):
    check(build_lm("llama"), {"window": window}, **keywords)
