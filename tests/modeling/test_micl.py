import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, Trainer, TrainingArguments

import gridlm
from gridlm.modeling.micl_fitted import FittedTask
from gridlm.modeling.template_prompt import SLOT

TEMPLATES = [
    {"backbone": backbone, "architecture": "template", "rule": rule}
    for backbone in ("gpt2", "llama", "bert", "roberta")
    for rule in ("direct", "posterior")
]
BARE = [settings | {"template_text": False} for settings in TEMPLATES[::5]]
SETS = [{"backbone": backbone} for backbone in ("gpt2", "llama", "bert", "roberta", None)]
LORA = [{"lora": {"r": 2}}, {"lora": {"r": 2}, "backbone": "bert", "architecture": "template"}]


def describe(settings):
    return "-".join(map(str, settings.values()))


@pytest.fixture
def episodes(make_days):
    """Two episodes that differ in every size."""
    result = []
    for classes, shots, unlabelled in ((2, 1, 0), (3, 2, 7)):
        days, labels = make_days(shots + 3, classes, seed=classes)
        names, count = np.array(["正常", "défaut", "idle"])[labels].tolist(), shots * classes
        episode = {"examples": days[:count], "example_labels": names[:count], "queries": days[count:]}
        result.append(episode | {"labels": names[count:], "unlabelled": days[:unlabelled] * 1.1})
    return result


def logits_of(model, episodes):
    with torch.no_grad():
        return model(**gridlm.MICLCollator(model.featurise)(episodes)).logits


@pytest.mark.parametrize("settings", SETS + TEMPLATES + BARE, ids=describe)
def test_padding_changes_nothing(build_model, episodes, settings):
    model = build_model(**settings)
    together = logits_of(model, episodes)
    for index, episode in enumerate(episodes):
        alone = logits_of(model, [episode])[0]
        torch.testing.assert_close(
            together[index, : len(alone)].softmax(-1)[:, : alone.shape[1]], alone.softmax(-1), atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("settings", SETS[:1] + TEMPLATES, ids=describe)
def test_queries_are_independent_and_examples_are_read_once(build_model, make_days, settings):
    model, (days, labels) = build_model(**settings), make_days(22)
    task, passes = FittedTask(model, days[:4], labels[:4], days[4:20]), []
    together = task.assess(days[4:])[0]
    model.backbone.base_model.register_forward_pre_hook(
        lambda module, args, kwargs: passes.append(kwargs["inputs_embeds"].shape[1]), with_kwargs=True
    )
    torch.testing.assert_close(task.assess(days[:3:-1], batch_size=1)[0].flip(0), together, atol=1e-4, rtol=0)
    direct = settings.get("rule") == "direct"
    assert passes == ([len(model.reader.template.question(1))] * 40 if direct else [])


@pytest.mark.parametrize("backbone", ["gpt2", "llama"])
def test_the_rules_match_the_template_run_as_plain_text(build_model, make_days, backbone):
    days, labels = make_days(3)
    direct = build_model(backbone, architecture="template", rule="direct")
    published = build_model(backbone, architecture="template", rule="posterior", train_rule="direct")
    template, backbone = direct.reader.template, direct.backbone
    episode = {"examples": days[:4], "example_labels": labels[:4], "queries": days[4:5]}

    with torch.no_grad():
        series = direct.reader.projector(torch.from_numpy(days[:5] / days[:4].mean() - 1))

        def run(ending):
            ids = torch.tensor(template.prefix(labels[:4].tolist(), 1).ids + ending)
            tokens = backbone.get_input_embeddings()(ids.clamp(min=0))
            tokens[ids == SLOT] = series[: (ids == SLOT).sum()]
            return backbone(inputs_embeds=tokens[None], output_hidden_states=True)

        expected = run(template.question(1)).logits[0, -1, template.symbols[:2]]
        states = torch.stack([run(template.candidate(label)).hidden_states[-1][0, -1] for label in (0, 1)])
    torch.testing.assert_close(logits_of(direct, [episode])[0, 0], expected, atol=1e-4, rtol=0)
    distances = (states - series[4]).square().mean(-1)
    torch.testing.assert_close(logits_of(published, [episode])[0, 0].softmax(0), (-distances).softmax(0))


@pytest.mark.parametrize("backbone", ["gpt2", "bert"])
def test_the_posterior_rule_learns_though_the_states_share_huge_coordinates(build_model, make_days, backbone):
    """As GPT-2's do. Raw distances are then decided by those, whatever the query."""
    days, labels = make_days(10)
    episodes = [
        {"examples": days[row : row + 2], "example_labels": [0, 1], "queries": days, "labels": labels}
        for row in range(0, 8, 2)
    ]
    accuracy = {}
    for centred in (True, False):
        model = build_model(backbone, architecture="template", centred=centred)
        last_norm = [part for part in model.backbone.base_model.modules() if isinstance(part, torch.nn.LayerNorm)][-1]
        last_norm.weight[:2], last_norm.bias[:2] = 20, 200
        batch = gridlm.MICLCollator(model.featurise)(episodes)
        optimizer = torch.optim.Adam(model.reader.parameters(), 1e-3)
        for _ in range(15):
            optimizer.zero_grad()
            (output := model(**batch)).loss.backward()
            optimizer.step()
        accuracy[centred] = (output.logits.argmax(-1) == batch["labels"]).float().mean().item()
    assert accuracy == {True: 1, False: 0.5}


def test_without_the_text_series_and_labels_just_alternate(build_model, tmp_path):
    build_model(architecture="template", template_text=False).save_pretrained(tmp_path)
    template = AutoModel.from_pretrained(tmp_path).reader.template
    zero, one = template.symbols[:2]
    assert template.prefix([1, 0], 1).ids == [*template.start, SLOT, one, SLOT, zero]
    assert (template.question(1), template.candidate(1)) == ([SLOT], [one])


@pytest.mark.parametrize("settings", TEMPLATES[::3], ids=describe)
def test_examples_beyond_the_context_all_count(build_model, make_days, settings):
    model, (days, labels) = build_model(**settings), make_days(2, classes=50)
    assert max(model.reader.template.prefix(labels.tolist(), 1).windows) > 1
    episode = {"examples": days, "example_labels": labels, "queries": days[:2]}
    before = logits_of(model, [episode])
    assert before.shape == (1, 2, 50)
    for row in (0, 99):
        changed = days.copy()
        changed[row] = changed[row, ::-1]
        assert not torch.equal(logits_of(model, [episode | {"examples": changed}]), before)


def test_the_backbone_has_a_say_and_can_be_cut_or_randomised(build_model, episodes):
    whole, cut, random = build_model(), build_model(backbone_layers=1), build_model(random_backbone=True)
    assert (len(whole.backbone.h), len(cut.backbone.h)) == (2, 1)
    cut.reader.load_state_dict(whole.reader.state_dict())
    assert not torch.allclose(logits_of(whole, episodes), logits_of(cut, episodes), atol=1e-4, rtol=0)
    assert torch.equal(random.backbone.wpe.weight, build_model(random_backbone=True).backbone.wpe.weight)


@pytest.mark.parametrize("settings", SETS[:1] + TEMPLATES[:2] + TEMPLATES[4:5] + LORA, ids=describe)
def test_stock_trainer_trains_only_the_trainable_and_saves_only_that(build_model, episodes, settings, tmp_path):
    model = build_model(**settings)
    collator = gridlm.MICLCollator(model.featurise)
    episodes[1]["labels"][0] = "none of them"
    before, loss = {name: weight.clone() for name, weight in model.named_parameters()}, model(**collator(episodes)).loss
    args = TrainingArguments(
        tmp_path, max_steps=6, learning_rate=1e-3, use_cpu=True, remove_unused_columns=False, save_strategy="no"
    )
    trainer = Trainer(model, args, train_dataset=episodes, data_collator=collator)
    trainer.train()
    trainer.save_model()

    assert model.eval()(**collator(episodes)).loss < loss
    moved = {name for name, weight in model.named_parameters() if not torch.equal(weight, before[name])}
    assert moved == {name for name in before if name.startswith("reader.") or "lora_" in name}
    assert {name for name in load_file(tmp_path / "model.safetensors") if "feature_" not in name} == moved
    torch.testing.assert_close(logits_of(AutoModel.from_pretrained(tmp_path), episodes), logits_of(model, episodes))


@pytest.mark.parametrize("settings", [{"train_backbone": True}, {"train_backbone": True, "architecture": "template"}])
def test_a_trained_backbone_is_stored(build_model, episodes, settings, tmp_path):
    model = build_model(**settings)
    for weight in model.backbone.parameters():
        weight.data *= 1.1
    model.save_pretrained(tmp_path)
    torch.testing.assert_close(logits_of(AutoModel.from_pretrained(tmp_path), episodes), logits_of(model, episodes))


def test_remote_code_gives_the_same_logits_without_gridlm(build_model, make_days, tmp_path):
    days, labels = make_days(3)
    np.save(tmp_path / "days.npy", days)
    expected = []
    for name, settings in {"set": LORA[0], "template": TEMPLATES[0]}.items():
        model = build_model(**settings)
        model.save_pretrained(tmp_path / name)
        expected.append(logits_of(model, [{"examples": days[:4], "example_labels": labels[:4], "queries": days}]))
    program = """
import sys
sys.modules["gridlm"] = None
import numpy, torch, transformers
for name in ("set", "template"):
    model = transformers.AutoModel.from_pretrained(f"./{name}", trust_remote_code=True)
    features = model.featurise(numpy.load("days.npy"))[None]
    print(model(features[:, :4], torch.tensor([[0, 1, 0, 1]]), features).logits.tolist())
"""
    prefix = f"import os; os.environ['HF_MODULES_CACHE'] = {str(tmp_path / 'modules')!r}"
    done = subprocess.run([sys.executable, "-c", prefix + program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, logits in zip(done.stdout.splitlines(), expected, strict=True):
        torch.testing.assert_close(torch.tensor(json.loads(line)), logits, atol=1e-4, rtol=0)


def test_bf16_casts_the_backbone_and_keeps_the_statistics_in_fp32(tiny_model_dir, episodes):
    exact = logits_of(AutoModel.from_pretrained(tiny_model_dir), episodes).softmax(-1)
    loaded = AutoModel.from_pretrained(tiny_model_dir, dtype=torch.bfloat16)
    assert (loaded.backbone.dtype, loaded.reader.scorer.output.weight.dtype) == (torch.bfloat16, torch.float32)
    for model in (loaded, AutoModel.from_pretrained(tiny_model_dir).bfloat16()):
        torch.testing.assert_close(logits_of(model, episodes).softmax(-1), exact, atol=0.02, rtol=0)


def test_later_and_damaged_checkpoints_are_refused(tiny_model_dir, tmp_path):
    later, damaged = (shutil.copytree(tiny_model_dir, tmp_path / name) for name in ("later", "damaged"))
    config = json.loads((later / "config.json").read_text())
    (later / "config.json").write_text(json.dumps(config | {"format_version": 2}))
    with pytest.raises(ValueError, match="Upgrade gridlm"):
        AutoModel.from_pretrained(later)
    weights = load_file(tiny_model_dir / "model.safetensors")
    del weights["reader.scorer.output.bias"]
    save_file(weights, damaged / "model.safetensors")
    with pytest.raises(ValueError, match=r"lacks reader\.scorer\.output\.bias"):
        AutoModel.from_pretrained(damaged)


@pytest.mark.parametrize(
    "settings",
    [{"rule": "direct"}, {"rule": "best"}, {"architecture": "x"}, {"architecture": "template", "backbone_name": None}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError, match=r"architecture|rule"):
        gridlm.MICLConfig(**settings)


@pytest.mark.weights
@pytest.mark.parametrize(
    "backbone",
    [
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-bert/bert-base-cased",
        "FacebookAI/roberta-base",
    ],
)
def test_real_tokenizers_take_fifty_classes(backbone, make_days):
    config = gridlm.MICLConfig(backbone_name=backbone, backbone_layers=1, architecture="template", rule="direct")
    days, labels = make_days(1, classes=50)
    probabilities = FittedTask(gridlm.MICLForTimeSeriesClassification(config), days, labels).assess(days[:2])[0]
    assert len(probabilities[0].unique()) == 50
