"""Saved models and discriminators."""

import json
import os
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM

import gridlm

WITHOUT_GRIDLM = """
import sys
sys.modules["gridlm"] = None
from transformers import pipeline
pipe = pipeline("text-generation", sys.argv[1], trust_remote_code=True)
print(pipe(" the day was", do_sample=False, max_new_tokens=5, return_tensors=True)[0]["generated_token_ids"])
"""


@pytest.fixture
def saved(lm, write, head, tmp_path):
    """A model with every kind of default, and what it writes. The bag's file is gone once it is saved."""
    file = tmp_path / "bag.txt"
    file.write_text("power\t2\n绝缘\n", encoding="utf-8")
    plain = write(lm).new
    gridlm.with_pplm(lm, bag_of_words=file, avoid_words=[[[7, 8]]], discriminator=head, class_label="calm", strength=1)
    lm.save_pretrained(tmp_path / "model")
    output = write(lm)
    assert output.new != plain
    file.unlink()
    return tmp_path / "model", output


def test_a_saved_model_steers_where_gridlm_is_not_installed(saved, tmp_path):
    folder, output = saved
    environment = os.environ | {"HF_MODULES_CACHE": str(tmp_path / "modules"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", WITHOUT_GRIDLM, str(folder)]
    run = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path, check=False)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == output.sequences[0].tolist()
    assert not [path for path in folder.rglob("*") if path.suffix in (".bin", ".pt", ".pkl")]


def test_defaults_survive_loading_and_saving_again(saved, write, tmp_path):
    folder, output = saved
    model = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(folder))
    assert model.generation_config.bag_of_words == {"power": 2, "绝缘": 1}
    model.save_pretrained(tmp_path / "again")
    again = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(tmp_path / "again"))
    torch.testing.assert_close(write(again).logits, output.logits, atol=1e-3, rtol=0)


def test_settings_of_another_format_are_refused(lm, write):
    lm.generation_config.pplm_format_version = 2
    with pytest.raises(ValueError, match=r"format 2.*Upgrade"):
        write(lm)


def test_the_mixin_works_in_a_class_statement(lm, write, byte_tokenizer):
    class Steered(gridlm.PPLMGenerationMixin, type(lm).__bases__[1]):
        pass

    model = Steered(lm.config).eval()
    model.load_state_dict(lm.state_dict())
    assert write(model, bag_of_words=["oil"], tokenizer=byte_tokenizer).new == write(lm, bag_of_words=["oil"]).new
    with pytest.raises(ValueError, match="Words need a tokenizer"):
        write(model, bag_of_words=["oil"])


def test_a_discriminator_is_given_by_its_folder(lm, write, head, tmp_path):
    head.save_pretrained(tmp_path)
    from_folder, direct = (write(lm, discriminator=given, class_label="calm", tokens=1) for given in (tmp_path, head))
    torch.testing.assert_close(from_folder.logits, direct.logits)


def test_bad_discriminator_files_are_refused(head, tmp_path):
    file = tmp_path / "pplm_discriminator.safetensors"
    with pytest.raises(ValueError, match="holds no readable"):
        gridlm.PPLMDiscriminator.from_pretrained(tmp_path)
    file.write_bytes(b"not tensors")
    with pytest.raises(ValueError, match="holds no readable"):
        gridlm.PPLMDiscriminator.from_pretrained(tmp_path)
    save_file(head.state_dict(), file, {"format_version": "9"})
    with pytest.raises(ValueError, match="format version 9"):
        gridlm.PPLMDiscriminator.from_pretrained(tmp_path)
