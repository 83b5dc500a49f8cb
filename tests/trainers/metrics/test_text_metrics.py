import json
import math
import random
import shutil

import pandas as pd
import pytest
import torch
from sacrebleu.metrics import TER
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import gridlm
from gridlm.cli import main
from gridlm.trainers.metrics.bertscore import BertScore
from gridlm.trainers.metrics.perplexity import Perplexity
from gridlm.trainers.metrics.rouge import Rouge
from gridlm.trainers.metrics.ter import Ter


def scores(metric, prediction, reference, **options):
    return list(metric().compute(predictions=[prediction], references=[reference], **options).values())


def test_rouge_by_character():
    # 更 换 套 管 against 套 管 应 更 换 sf6: four characters, two pairs and a run of two are shared.
    expected = [4 / 4, 4 / 6, 8 / 10, 2 / 3, 2 / 5, 4 / 8, 2 / 4, 2 / 6, 4 / 10]
    assert scores(Rouge, "更换套管。", "套管应更换ＳＦ6") == pytest.approx(expected)


def test_rouge_by_word():
    # 更换 变压器 against 检查 变压器 更换
    expected = [1, 2 / 3, 4 / 5, 0, 0, 0, 1 / 2, 1 / 3, 2 / 5]
    assert scores(Rouge, "更换变压器", "检查变压器，更换", unit="word") == pytest.approx(expected)


def test_rouge_does_not_score_chinese_by_its_numbers():
    assert scores(Rouge, "电压 220 正常", "线路 220 故障")[2] == pytest.approx(1 / 5)
    assert scores(Rouge, "油油油", "补油")[0] == pytest.approx(1 / 3)
    assert scores(Rouge, "", "补油") == [0] * 9


def test_ter():
    assert scores(Ter, "更换高压套管胶圈", "更换高压套管胶垫") == [1 / 8]
    assert scores(Ter, "套管更换", "更换套管") == [1 / 4]  # one shift
    texts = {"predictions": ["", "更换套管胶垫"], "references": ["补油", "更换套管胶垫"]}
    assert Ter().compute(**texts) == {"ter": 2 / 8}
    assert Ter().compute(**texts, per_pair=True) == {"ter": [1, 0], "edits": [2, 0], "reference_tokens": [2, 6]}


def test_ter_has_sacrebleus_values():
    draw = random.Random(0)
    tokens = [*"更换套管胶垫加强巡视油位，。", "SF6", " 1.5kV", "it's ", "&amp;lt;"]
    # Lengths that are far apart, or long, meet the limits on the band, the distance and the number of shifts.
    sizes = [(0, 0), (3, 0), (1, 130), (2, 250), (110, 2), (30, 90), (75, 70), *[(12, 14)] * 40]
    pairs = [(draw.choices(tokens, k=ours), draw.choices(tokens, k=theirs)) for ours, theirs in sizes]
    for cut in (4, 13, 30, 60):
        text = [chr(0x4E00 + draw.randrange(200)) for _ in range(70)]
        pairs.append((text[cut:] + text[:cut], text))
    ours, theirs = (["".join(text) for text in side] for side in zip(*pairs, strict=True))
    peer = TER(normalized=True, asian_support=True)
    expected = [peer.sentence_score(a, [b]).score / 100 for a, b in zip(ours, theirs, strict=True)]
    assert Ter().compute(predictions=ours, references=theirs, per_pair=True)["ter"] == pytest.approx(expected)


def test_bertscore_is_greedy_cosine_matching(tiny_backbones):
    name = tiny_backbones["bert"]
    model, tokenizer = AutoModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    tokenizer.sep_token = "###"
    ours, theirs = (
        model(**tokenizer(f"[CLS] {text} ###", return_tensors="pt")).last_hidden_state[0] for text in ("a b c", "b d")
    )

    def matched(one, other):
        return sum(max(torch.cosine_similarity(a, b, 0).item() for b in other) for a in one[1:-1]) / (len(one) - 2)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AutoTokenizer, "from_pretrained", lambda *_, **__: tokenizer)
        found = scores(BertScore, "a b c", "b d", encoder=name, layer=2)
        assert found[:2] == pytest.approx([matched(ours, theirs), matched(theirs, ours)], abs=1e-5)
        assert scores(BertScore, "", "b", encoder=name) == [0, 0, 0]
        # The texts differ only past the model's 256 positions.
        assert scores(BertScore, "a " * 254 + "b " * 50, "a " * 254, encoder=name)[0] < 0.999


@pytest.mark.weights
def test_bertscore_agrees_with_its_authors_package():
    # bert-score 0.3.13, layer 8 of bert-base-chinese
    assert scores(BertScore, "更换套管密封垫，加强巡视。", "建议更换老化的胶垫。") == pytest.approx(
        [0.71485, 0.72634, 0.72055], abs=1e-4
    )
    assert scores(BertScore, "GIS", "SF")[2] < 0.95


def test_perplexity_is_per_character(tiny_backbones):
    name = tiny_backbones["gpt2"]
    ids = AutoTokenizer.from_pretrained(name)("[CLS] Input a b", return_tensors="pt")["input_ids"]
    loss = AutoModelForCausalLM.from_pretrained(name)(ids, labels=ids).loss.item()
    found = Perplexity().compute(predictions=["Input a b", ""], language_model=name)
    assert found == {"perplexity": pytest.approx(math.exp(3 * loss / 9)), "unknown_tokens": 0}
    found = Perplexity().compute(predictions=["Input a b", ""], language_model=name, per_pair=True)
    assert (found["surprise"], found["characters"]) == (pytest.approx([3 * loss, 0]), [9, 0])


def test_perplexity_counts_every_token_of_a_long_text(tiny_backbones, tmp_path):
    model = AutoModelForCausalLM.from_pretrained(tiny_backbones["gpt2"])
    model.lm_head.weight.data.zero_()  # every token is as likely as another
    model.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(tiny_backbones["gpt2"]).save_pretrained(tmp_path)
    found = Perplexity().compute(predictions=["a " * 599 + "油 "], language_model=str(tmp_path))
    assert found == {"perplexity": pytest.approx(model.config.vocab_size**0.5, rel=1e-4), "unknown_tokens": 1}


def test_perplexity_refuses_a_model_that_sees_ahead(tiny_backbones):
    with pytest.raises(gridlm.InputError, match="sees the token"):
        Perplexity().compute(predictions=["a b"], language_model=tiny_backbones["bert"])


def test_a_damaged_model_and_an_unknown_device_are_refused(tiny_backbones, tmp_path):
    with pytest.raises(gridlm.InputError, match="cannot be run on gpu"):
        scores(BertScore, "a", "b", encoder=tiny_backbones["bert"], device="gpu")
    folder = shutil.copytree(tiny_backbones["bert"], tmp_path / "cut")
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:500])
    with pytest.raises(gridlm.InputError, match="cannot be loaded"):
        scores(BertScore, "a", "b", encoder=str(folder))


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_command_pairs_rows_by_id(tmp_path, capsys):
    drafts = write(tmp_path / "d.jsonl", [{"id": 2, "strategy": "更换胶圈"}, {"id": 1, "strategy": "补油"}])
    pd.DataFrame({"编号": [1, 2], "处理措施": ["补油", "更换胶垫"]}).to_excel(tmp_path / "r.xlsx", index=False)
    files = [f"--drafts={drafts}", f"--references={tmp_path / 'r.xlsx'}", f"--out={tmp_path / 's.csv'}"]
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", *files, "--metrics=rouge,ter"])
    assert (stop.value.code, "2 drafts" in capsys.readouterr().out) == (0, True)
    found = pd.read_csv(tmp_path / "s.csv", index_col="metric")["value"]
    assert (found["character_rouge1_f1"], found["ter"]) == pytest.approx([(1 + 3 / 4) / 2, 1 / 6])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"strategy": "甲"}] * 2, "2 drafts for 1 reference"),
        ([{"id": "b", "strategy": "甲"}], "Only one of the two files"),
        ([{"fault": "异响", "strategy": "甲"}], "different faults"),
        ([{"strategy": {"text": "甲"}}], "its strategy is not text"),
        ([{"strategy": "甲" * 10_001}], "over the limit"),
        ([], "is empty"),
        ([{"answer": "甲"}], "line 1: there is no strategy"),
    ],
)
def test_files_that_do_not_match_are_refused(tmp_path, rows, message):
    references = write(tmp_path / "r.jsonl", [{"id": "a", "fault": "渗油", "strategy": "补油"}])
    with pytest.raises(gridlm.InputError, match=message):
        gridlm.evaluate_drafts(write(tmp_path / "d.jsonl", rows), references)
