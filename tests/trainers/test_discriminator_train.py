import json
import random

import pytest
import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

import gridlm
from gridlm.trainers.discriminator_train import DiscriminatorConfig, DiscriminatorTrainer, mean_hidden_states, train

WORDS = {"calm": [f"c{n}" for n in range(8)], "stormy": [f"s{n}" for n in range(8)]}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("base"))
    backend = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS["calm"] + WORDS["stormy"])}))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=16, n_embd=32, n_layer=2, n_head=2, bos_token_id=None, eos_token_id=None, initializer_range=0.2
    )
    GPT2LMHeadModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def texts():
    draw = random.Random(0)
    labels = list(WORDS) * 150
    lines = [" ".join(draw.choices(WORDS[label], k=draw.randint(6, 12))) for label in labels]
    return Dataset.from_dict({"text": lines, "label": labels})


def test_the_script_trains_a_head_that_steers(base, texts, tmp_path):
    texts.to_csv(tmp_path / "texts.csv")
    out = tmp_path / "head"
    train(["--model_name_or_path", base, "--train_file", str(tmp_path / "texts.csv"), "--output_dir", str(out)])
    assert json.loads((out / "eval_results.json").read_text())["eval_accuracy"] > 0.9
    assert sorted(path.name for path in out.iterdir()) == [
        "README.md",
        "eval_results.json",
        "pplm_discriminator.safetensors",
    ]

    model = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(base))
    stormy = {}
    for label in WORDS:
        torch.manual_seed(0)
        sampling = {"do_sample": True, "num_return_sequences": 16, "max_new_tokens": 6}
        tokens = model.generate(torch.tensor([[0, 8]]), discriminator=out, class_label=label, **sampling)
        stormy[label] = (tokens[:, 2:] >= 8).float().mean()
    assert stormy["stormy"] > stormy["calm"] + 0.2


def test_the_saved_head_predicts_as_the_trainer_did(base, texts, tmp_path):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(base).train(), AutoTokenizer.from_pretrained(base)
    data = texts.class_encode_column("label")
    trainer = DiscriminatorTrainer(model, DiscriminatorConfig(str(tmp_path), num_train_epochs=2), data)
    trainer.train()
    trainer.save_model()
    head = gridlm.PPLMDiscriminator.from_pretrained(tmp_path)
    assert head.labels == ["calm", "stormy"]
    assert (head.weight != 0).all()
    assert model.training
    alone = torch.cat([mean_hidden_states(model, tokenizer, [text], 64) for text in texts["text"][:5]])
    expected = torch.from_numpy(trainer.predict(data.select(range(5))).predictions)
    torch.testing.assert_close(head(alone), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sentence": ["c0"], "label": [0]}, "needs `text` and `label`"),
        ({"text": ["c0", " "], "label": [0, 1]}, "Row 2"),
        ({"text": ["c0", "c1"], "label": [0, 0]}, "fewer than two labels"),
    ],
)
def test_bad_data_is_refused(base, tmp_path, columns, message):
    with pytest.raises(gridlm.InputError, match=message):
        DiscriminatorTrainer(base, DiscriminatorConfig(str(tmp_path)), Dataset.from_dict(columns))
