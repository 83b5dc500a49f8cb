"""`gridlm publish` and `push_to_hub`, against the stand-in Hub."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from huggingface_hub import ModelCard
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, pipeline

import gridlm
from gridlm.hub_cards.publishing import publish
from gridlm.trainers import discriminator_train
from gridlm.trainers.discriminator_train import DiscriminatorConfig, DiscriminatorTrainer
from gridlm.trainers.meta_train import train

GPT2 = "openai-community/gpt2"
QUICK = ["--per_device_train_batch_size=2", "--num_tasks=4", "--eval_episodes=2", "--max_steps=1", "--disable_tqdm=1"]


def card_of(repo):
    return ModelCard(repo.files["README.md"].decode())


def mentions(repo, text):
    return [name for name, content in repo.files.items() if str(text).encode() in content]


@pytest.fixture
def steered(hub):
    model = AutoModelForCausalLM.from_pretrained(GPT2)
    return gridlm.with_pplm(model, AutoTokenizer.from_pretrained(GPT2), bag_of_words=["q"], strength=1)


def test_only_the_model_is_uploaded_privately_and_its_card_runs(hub, shell, classifier, make_days, run_card):
    shutil.copytree("model", "model/checkpoint-5")
    for stray in (".env", "notes.py", "meters.csv", "training_args.bin", "README.md"):
        Path("model", stray).write_text("a secret")
    gridlm.MICLClassifier("model").fit(*make_days(2)).save_pretrained("model")
    hub.requests.clear()
    listing = shell("publish model org/m --dry-run")
    assert (listing.code, hub.requests) == (0, [])
    assert (
        "Left out: .env, checkpoint-5/, classifier.safetensors, meters.csv, notes.py, training_args.bin" in listing.out
    )

    assert f"private repository: {hub.url}/org/m" in shell("publish model org/m").out
    repo = hub["org/m"]
    assert (repo.private, repo.commits, mentions(repo, "a secret")) == (True, 1, [])
    assert [line.split()[-1] for line in listing.out.splitlines()[:-2]] == list(repo.files)
    assert {name for name in repo.files if not name.endswith(".py")} == {
        "README.md",
        "config.json",
        "model.safetensors",
    }
    assert "accuracy were not recorded" in card_of(repo).text
    names = run_card("org/m")
    assert names.classifier.predict(names.days[2:]).tolist() == ["working", "idle"]
    assert type(AutoModel.from_pretrained("org/m")) is gridlm.MICLForTimeSeriesClassification


def test_a_public_repository_is_never_written_to_unasked(hub, shell, classifier):
    assert shell("publish model m --public").code == 0
    assert not hub["me/m"].private
    assert '"me/m"' in card_of(hub["me/m"]).text
    refused = shell("publish model me/m")
    assert (refused.code, hub["me/m"].commits) == (1, 1)
    assert "exists and is public" in refused.err
    publish("model", "org/closed")
    assert "stays so" in shell("publish model org/closed --public").err
    assert hub["org/closed"].private


def test_a_local_backbone_needs_its_hub_id_and_its_path_stays_here(hub, shell, tiny_backbones, run_card):
    train([*QUICK, f"--backbone_name={tiny_backbones['gpt2']}", "--output_dir=run"])
    assert "--base-model" in shell("publish run org/m").err
    assert ("model", "org/m") not in hub.repos
    assert shell("publish run org/m --base-model", GPT2).code == 0
    assert mentions(hub["org/m"], Path(tiny_backbones["gpt2"]).parent) == []
    assert card_of(hub["org/m"]).data.base_model == GPT2
    assert f"`{GPT2}` as its backbone" in card_of(hub["org/m"]).text
    assert run_card("org/m").model.config.backbone_name == GPT2
    with pytest.raises(gridlm.InputError, match="--base-model"):
        train([*QUICK, f"--backbone_name={tiny_backbones['gpt2']}", "--push_to_hub"])
    assert not Path("runs/micl/config.json").exists()


def test_a_card_has_the_measured_results_and_passes_credit_on(hub, shell, run_card):
    shell("dataset simulated --meters 3 --days 30 --out days --credit", "Checked by our depot.")
    train([*QUICK, "--dataset=days", "--credit=Our meters.", "--license=mit", "--output_dir=first"])
    trainer = train([*QUICK, "--model_name_or_path=first", "--output_dir=second", "--push_to_hub"])
    card = card_of(hub["me/second"])
    results = {result.metric_type: result.metric_value for result in card.data.eval_results}
    measured = trainer.state.log_history[-1]
    assert results == {name: round(100 * measured[f"eval_{name}"], 1) for name in ("accuracy", "balanced_accuracy")}
    assert (card.data.base_model, card.data.model_name) == (GPT2, "me/second")
    for credit in ("Our meters.", "Checked by our depot.", "load simulator"):
        assert credit in card.text
    assert ModelCard.load("first/README.md").data.license == "mit"
    assert run_card("me/second").features.shape[1] == 4

    loaded = AutoModel.from_pretrained("second")
    loaded.push_to_hub("org/same")
    assert card_of(hub["org/same"]).data.eval_results == card.data.eval_results
    with torch.no_grad():
        loaded.reader.scorer.output.bias += 1
    loaded.push_to_hub("org/changed")
    assert card_of(hub["org/changed"]).data.eval_results is None
    assert hub["org/same"].private
    assert hub["org/changed"].private


def test_training_keeps_a_readme_that_is_not_its_card(hub):
    Path("README.md").write_text("Our notes")
    train([*QUICK, "--backbone_name=none", "--output_dir=."])
    assert Path("README.md").read_text() == "Our notes"


def test_a_pipeline_is_pushed_without_its_examples_and_loads_with_no_flag(hub, classifier, make_days):
    days, labels = make_days(2)
    pipe = pipeline("time-series-classification", model="model", examples=days, labels=labels)
    pipe.save_pretrained("with_pipeline")
    pipe.push_to_hub("org/pushed")
    publish("with_pipeline", "org/saved")
    assert hub["org/pushed"].private
    for name in ("org/pushed", "org/saved"):
        assert pipeline("time-series-classification", model=name)(days, examples=days, labels=labels) == pipe(days)


def test_the_stock_public_upload_is_refused(hub, classifier, steered):
    for model in (classifier, steered):
        with pytest.raises(ValueError, match="public, incomplete copy"):
            model.save_pretrained("again", push_to_hub=True)
    assert list(hub.repos) == [("model", GPT2)]


def test_a_published_model_steers_with_the_flag_and_not_without(hub, steered, run_card):
    def written(pipe, **keywords):
        return pipe("a b c", do_sample=False, max_new_tokens=6, return_full_text=False, **keywords)[0]["generated_text"]

    steered.push_to_hub("org/lm")
    assert hub["org/lm"].private
    assert card_of(hub["org/lm"]).data.base_model == GPT2
    assert "Without `trust_remote_code=True` it does not steer" in card_of(hub["org/lm"]).text
    write, plain = run_card("org/lm").write, written(pipeline("text-generation", GPT2))
    assert written(pipeline("text-generation", "org/lm")) == plain
    assert not {"q", "voltage"} & set(plain.split())
    assert "q" in written(write)
    assert "voltage" in written(write, bag_of_words=["voltage"])


def test_a_discriminator_is_published_by_its_trainer_or_alone(hub, shell, tiny_backbones, tmp_path, run_card):
    texts = Dataset.from_dict({"text": ["a b", "b a", "x y", "y x"] * 4, "label": ["calm", "calm", "wild", "wild"] * 4})
    args = DiscriminatorConfig("calm", num_train_epochs=5, credit="Invented texts.", disable_tqdm=True)
    trainer = DiscriminatorTrainer(GPT2, args, texts, texts.select(range(4)))
    trainer.train()
    accuracy = trainer.evaluate()["eval_accuracy"]
    trainer.push_to_hub()
    repo = hub["me/calm"]
    assert (repo.private, sorted(repo.files)) == (True, ["README.md", "pplm_discriminator.safetensors"])
    assert card_of(repo).data.eval_results[0].metric_value == 100 * accuracy
    assert "Invented texts." in card_of(repo).text
    assert run_card("me/calm").base == GPT2
    torch.testing.assert_close(gridlm.PPLMDiscriminator.from_pretrained("me/calm").weight, trainer.discriminator.weight)

    texts.to_csv("texts.csv")
    script = [f"--model_name_or_path={GPT2}", "--train_file=texts.csv", "--num_train_epochs=1", "--output_dir=tone"]
    discriminator_train.train([*script, "--push_to_hub", "--hub_private_repo=false"])
    assert (hub["me/tone"].private, len(card_of(hub["me/tone"]).data.eval_results)) == (False, 1)

    local = DiscriminatorTrainer(tiny_backbones["gpt2"], DiscriminatorConfig("local"), texts)
    local.save_model()
    assert "--base-model" in shell("publish local org/a").err
    shell("publish local org/a --base-model", GPT2)
    local.discriminator.push_to_hub("org/b", base_model=GPT2)
    for name in ("org/a", "org/b"):
        assert mentions(hub[name], tmp_path.parent) == []
        assert run_card(name).base == gridlm.PPLMDiscriminator.from_pretrained(name).base_model == GPT2


def test_a_fitted_classifier_is_refused(hub, shell, classifier, make_days):
    gridlm.MICLClassifier(classifier).fit(*make_days(2)).save_pretrained("fitted")
    assert "your meters' readings" in shell("publish fitted org/m --reveal-weights --reveal-cases").err
    assert ("model", "org/m") not in hub.repos


@pytest.mark.parametrize(
    ("line", "spoil", "message"),
    [
        ("missing org/m", {}, "no such folder"),
        (". org/m", {}, "holds no classifier"),
        ("model org/m/n", {}, "no Hub id"),
        ("model org/m --base-model other/lm", {}, "was trained on"),
        ("model org/m", {"model.safetensors": "cut"}, "damaged or cut short"),
        ("model org/m", {"config.json": "{"}, "damaged"),
        ("model org/m", {"README.md": "---\na: [\n---\n"}, "valid YAML"),
        ("model org/m", {"README.md": "---\na: b\n---\nTrained on HERE/meters.csv"}, "names a path"),
    ],
)
def test_bad_input_is_refused_before_any_request(hub, shell, classifier, tmp_path, line, spoil, message):
    for name, content in spoil.items():
        Path("model", name).write_text(content.replace("HERE", str(tmp_path)))
    hub.requests.clear()
    result = shell(f"publish {line}")
    assert (result.code, hub.requests, result.err.count("\n")) == (1, [], 1)
    assert message in result.err


def test_no_token_and_no_network_each_end_in_one_message(shell, classifier, no_network, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert "hf auth login" in shell("publish model org/m").err
    no_network()
    result = shell("publish model org/m")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "cannot be reached, so nothing was published" in result.err


def test_the_shipped_model_gains_its_code_and_keeps_its_results(hub, shell, tiny_backbones, run_card):
    # Its backbone's width, with random weights.
    config = AutoModel.from_pretrained(tiny_backbones["gpt2"]).config
    config.update({"n_embd": 768, "n_layer": 1, "n_inner": 8})
    AutoModel.from_config(config).save_pretrained("wide")
    hub.add(GPT2, "wide")
    assert shell("publish default org/micl-gpt2-grid").code == 0
    repo = hub["org/micl-gpt2-grid"]
    assert {"modeling_micl.py", "set_reader.py"} < set(repo.files)
    assert json.loads(repo.files["config.json"])["auto_map"]["AutoModel"].startswith("modeling_micl.")
    assert [result.metric_value for result in card_of(repo).data.eval_results] == [78.0, 81.5]
    names = run_card("org/micl-gpt2-grid")
    assert names.classifier.predict(names.days[2:]).tolist() == ["working", "idle"]

    names.model.push_to_hub("org/from_the_hub")
    assert card_of(hub["org/from_the_hub"]).data.eval_results is None
    AutoModel.from_pretrained(gridlm.DEFAULT_MODEL).push_to_hub("org/loaded")
    assert card_of(hub["org/loaded"]).data.eval_results == card_of(repo).data.eval_results
    train([*QUICK, "--model_name_or_path=default", "--output_dir=continued"])
    assert "| SimBench load profiles |" in Path("continued/README.md").read_text()
