"""Each strategy's defining property, through the Trainer, beside a vanilla run that lacks it."""

from copy import deepcopy

import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div
from transformers import TrainerCallback

from gridlm.trainers.baselines import STRATEGIES, TunedClassifier, TuningArguments, TuningTrainer, Vanilla
from gridlm.trainers.baselines.strategies import BSS, R3F, ChildTuneD, ChildTuneF, Mixout, NoisyTune, RecAdam, ReInit


@pytest.fixture(scope="module", params=["gpt2", "bert"])
def backbone(request, build_model):
    backbone = build_model(request.param, architecture="template").backbone
    for part in backbone.modules():  # what is then random is the strategy's doing
        if isinstance(part, torch.nn.Dropout):
            part.p = 0
    return backbone


@pytest.fixture
def start(backbone):
    torch.manual_seed(0)
    return TunedClassifier(backbone, 0, 96, 2)


@pytest.fixture(scope="module")
def batch(make_days):
    days, labels = make_days(3)
    return {"curves": torch.from_numpy(days[:, None] / days.mean() - 1), "labels": torch.from_numpy(labels)}


@pytest.fixture
def tune(start, batch, tmp_path):
    """Returns the trainer. Its `gradients` are those of the blocks that each step used."""

    def run(strategy, steps, **settings):
        class Watcher(TrainerCallback):
            def on_optimizer_step(self, *args, model, **kwargs):
                trainer.gradients.append(flat(weight.grad for weight in model.blocks.parameters()))

        defaults = {"learning_rate": 1e-2, "weight_decay": 0, "target_loss": 0, "bf16": False, "use_cpu": True}
        args = TuningArguments(tmp_path, max_steps=steps, disable_tqdm=True, **defaults | settings)
        trainer = TuningTrainer(deepcopy(start), args, strategy, **batch)
        trainer.gradients = []
        trainer.add_callback(Watcher())
        trainer.train()
        return trainer

    return run


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


def moved(part, origin):
    return flat(part.parameters()) - flat(origin.parameters())


@pytest.mark.parametrize("name", STRATEGIES)
def test_each_stops_once_it_fits_its_examples(tune, batch, name):
    trainer = tune(STRATEGIES[name](), 200, target_loss=0.05)
    assert (40 if name == "RecAdam" else 5) <= trainer.state.global_step < 200
    assert cross_entropy(trainer.logits(batch["curves"]), batch["labels"]).item() == trainer.fitted_loss < 0.05


def test_vanilla_trains_every_weight_of_a_copy(tune, start, backbone):
    before, model = flat(backbone.parameters()), tune(Vanilla(), 8).model
    assert not any(map(torch.equal, model.parameters(), start.parameters()))
    assert torch.equal(flat(backbone.parameters()), before)


def test_bss_shrinks_the_smallest_singular_value(tune, start, batch):
    def smallest(model):
        return torch.linalg.svd(model(batch["curves"])[1]).S.min()

    torch.testing.assert_close(
        BSS().loss(start, **batch) - Vanilla().loss(start, **batch), 1e-3 * smallest(start) ** 2, atol=2e-7, rtol=0
    )
    assert smallest(tune(BSS(weight=100), 15).model) < 0.5 * smallest(tune(Vanilla(), 15).model)


def test_childtune_f_keeps_a_new_three_tenths_of_the_gradient_at_each_step(tune):
    (plain,), (first, second) = tune(Vanilla(), 1).gradients, tune(ChildTuneF(), 2).gradients
    live = plain.abs() > 1e-7
    assert (first[live] != 0).float().mean() == pytest.approx(0.3, abs=0.02)
    assert ((first * second)[live] != 0).float().mean() == pytest.approx(0.09, abs=0.02)
    torch.testing.assert_close(first[first != 0], plain[first != 0] / 0.3)


def test_childtune_d_moves_only_the_three_tenths_with_the_largest_gradients(tune, start):
    sizes = tune(Vanilla(), 1).gradients[0].abs()
    changed = moved(tune(ChildTuneD(), 8).model.blocks, start.blocks) != 0
    assert changed.float().mean() == pytest.approx(0.3, abs=0.002)
    assert sizes[changed].min() >= 0.999 * sizes[~changed].max()


def test_mixout_gives_nine_tenths_of_the_input_features_their_pretrained_weights(tune, start):
    model = tune(Mixout(), 30).model
    layers = [
        (layer, origin.weight)
        for name, origin in start.blocks.named_modules()
        if getattr(origin, "weight", torch.zeros(1)).ndim == 2
        for layer in [model.blocks.get_submodule(name)]
    ]
    assert len(layers) >= 8
    kept = []
    for layer, pretrained in layers:
        learnt, mixed = layer.eval().weight - pretrained, layer.train().weight - pretrained
        if isinstance(layer, torch.nn.Linear):
            learnt, mixed = learnt.T, mixed.T
        used = mixed.abs().amax(1) > 0  # one for each input feature
        torch.testing.assert_close(mixed, 10 * learnt * used[:, None], atol=1e-5, rtol=0)
        kept.append(used)
    assert torch.cat(kept).float().mean() == pytest.approx(0.1, abs=0.05)


def test_noisytune_adds_uniform_noise_in_proportion_to_each_tensor(tune, start):
    model = tune(NoisyTune(), 1, learning_rate=0).model
    for weight, origin in zip(model.backbone.parameters(), start.backbone.parameters(), strict=True):
        if origin.ndim == 2 and origin.numel() > 1000:
            noise = (weight - origin).detach() / (0.15 * origin.detach().std())
            assert (noise.abs().max(), noise.std()) == pytest.approx((0.5, 12**-0.5), abs=0.02)
    assert not moved(model.projector, start.projector).any()


def test_r3f_adds_the_symmetric_divergence_under_noise(tune, start, batch):
    strategy, seen = R3F(noise=0.5), []
    strategy.prepare(start, [])
    hook = start.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[1][6:]))
    loss = strategy.loss(start, **batch)
    hook.remove()
    clean, noised = (start(batch["curves"], noise)[0].log_softmax(-1) for noise in (None, seen[0]))
    pairs = ((clean, noised), (noised, clean))
    divergence = sum(kl_div(one, other, log_target=True, reduction="batchmean") for one, other in pairs)
    assert 0.45 < seen[0].abs().max() <= 0.5
    assert divergence > 1e-4
    torch.testing.assert_close(loss - Vanilla().loss(start, **batch), divergence, atol=1e-6, rtol=1e-3)
    assert not torch.allclose(tune(strategy, 1).gradients[0], tune(Vanilla(), 1).gradients[0], atol=1e-5)


def test_recadam_holds_the_backbone_at_first_and_lets_go_later(tune, start):
    def distance(strategy, steps):
        return moved(tune(strategy, steps, learning_rate=1e-4).model.backbone, start.backbone).norm().item()

    plain = distance(Vanilla(), 20)
    assert distance(RecAdam(midpoint=40), 20) < 0.02 * plain
    assert distance(RecAdam(midpoint=3, steepness=2), 20) > 0.9 * plain
    # At half the step throughout, only the pull tells these two apart.
    assert distance(RecAdam(steepness=0, pull=0), 20) == pytest.approx(plain / 2, rel=0.1)
    assert distance(RecAdam(steepness=0), 20) < 0.25 * plain


def test_reinit_redraws_the_top_blocks_and_no_others(tune, start):
    for weight in start.parameters():
        weight.data += 1
    model = tune(ReInit(top_blocks=1), 1, learning_rate=0).model
    assert not moved(model.blocks[0], start.blocks[0]).any()
    for name, weight in model.blocks[1].named_parameters():
        expected = (0, 0.2) if weight.ndim == 2 else (int(name.endswith("weight")), 0)
        assert (weight.mean().item(), weight.std().item()) == pytest.approx(expected, abs=0.03)
