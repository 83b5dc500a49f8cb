import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import gridlm
from gridlm.datasets_scripts.case_sets import read_cases
from gridlm.drafting import invented_cases
from gridlm.drafting.composing import compose
from gridlm.drafting.consensus import Consensus
from gridlm.drafting.grounding import foreign_details
from gridlm.drafting.steps import Sample, join_steps, split_steps
from gridlm.modeling.case_index import Match

KNOWN, UNKNOWN = invented_cases.FAULTS["zh"]


@pytest.fixture(scope="module")
def drafter(folder):
    return gridlm.StrategyDrafter.from_pretrained(folder)


@pytest.fixture
def writing(folder, monkeypatch):
    """A drafter whose model writes the given text."""

    def build(text, is_whole=True):
        drafter = gridlm.StrategyDrafter.from_pretrained(folder)
        written = lambda prompts, samples, **_: [[Sample(text, is_whole)] * samples for _ in prompts]  # noqa: E731
        monkeypatch.setattr(drafter.writer, "write", written)
        return drafter

    return build


@pytest.mark.parametrize("method", ["consensus", "quote"])
def test_a_draft_is_marked_and_each_quotation_is_in_its_listed_case(drafter, cases, method):
    draft, nothing = drafter.draft([KNOWN, UNKNOWN], method=method)
    assert (draft.status, draft.equipment, draft.voltage_kv) == ("draft", "transformer", 110)
    assert draft.notes[0].startswith("草稿")
    assert "直流电阻" in draft.strategy
    sources = {source.id: source for source in draft.sources}
    for sentence in draft.sentences:
        assert sentence.text in draft.strategy
        assert sentence.origin == "generated" or sentence.text in sources[sentence.case].strategy
    assert {source.equipment for source in draft.sources} == {"transformer"}
    assert {name for name in sources if sources[name].other_voltage} == {"虚构-2"}
    assert any("220 kV" in note for note in draft.notes)
    assert (nothing.status, nothing.strategy, nothing.sources) == ("no similar case", "", [])


def test_one_new_word_in_a_short_fault_does_not_hide_its_twin():
    faults = ["Breaker will not close", "Relay needs reset"]
    cases = [{"fault": fault, "strategy": f"Did step {step}."} for fault in faults for step in (1, 2)]
    twin, stranger = gridlm.StrategyDrafter.from_cases(cases).draft(["Relay needs a reset", "The printer will jam"])
    assert twin.sources[0].fault == "Relay needs reset"
    assert stranger.status == "no similar case"


@pytest.mark.parametrize(("perplexity", "method"), [(None, "quote"), (16.0, "quote"), (3.0, "consensus")])
def test_by_default_only_a_fluent_model_has_a_say(folder, perplexity, method):
    drafter = gridlm.StrategyDrafter.from_pretrained(folder)
    drafter.settings = replace(drafter.settings, perplexity=perplexity)
    assert drafter.draft(KNOWN)[0].method == method


def test_stated_equipment_decides_and_other_equipment_is_flagged(drafter):
    fault = "110kV设备发出报警，油色谱分析乙炔超标，气体压力低"
    (breaker,) = drafter.draft({"fault": fault, "equipment": "断路器"}, method="quote")
    assert [source.id for source in breaker.sources] == ["虚构-4"]
    (arrester,) = drafter.draft({"fault": fault, "equipment": "避雷器"}, method="quote", lang="en")
    assert all(source.other_equipment for source in arrester.sources)
    assert "no case of this equipment" in arrester.notes[-1]


@pytest.mark.parametrize("method", ["consensus", "p2ft"])
def test_a_fault_gets_the_same_draft_alone_and_in_a_batch(folder, method):
    drafter = gridlm.StrategyDrafter.from_pretrained(folder)
    drafter.writer.model.float()  # bf16 rounds differently in batches of different shapes
    assert drafter.draft(KNOWN, method=method)[0] == drafter.draft(["电缆接头进水", UNKNOWN, KNOWN], method=method)[2]


@pytest.mark.parametrize("method", ["consensus", "p2ft"])
def test_a_generated_number_date_or_name_is_never_shown(writing, method):
    text = "110kV主变压器应补充绝缘油并静置。测量35kV侧介质损耗。朝阳变电站加强监视。5月3日恢复送电。"
    (draft,) = writing(text).draft(KNOWN, method=method)
    assert [each.text for each in draft.sentences if each.origin == "generated"] == [text.split("。")[0] + "。"]
    assert method == "consensus" or any("3 句" in note for note in draft.notes)


def test_what_the_model_recites_is_attributed(writing):
    (draft,) = writing("主变压器停电，测量绕组直流电阻。").draft(KNOWN, method="consensus")
    assert ("主变压器停电，测量绕组直流电阻。", "虚构-2") in [(each.text, each.case) for each in draft.sentences]


def test_every_cut_is_told(writing):
    drafter = writing("复测色谱。然后再", is_whole=False)
    (draft,) = drafter.draft(KNOWN * 5, method="p2ft", lang="en")
    assert "first 48 of the fault's 125 characters" in " ".join(draft.notes)
    assert "length limit" in draft.notes[-1]
    prompts = drafter.writer.prompts
    prompt = prompts.prompt(KNOWN, [{"fault": "短", "strategy": "长" * 500}, *drafter.cases], 40)
    assert (len(prompt.ids) <= 128 - 40, prompt.cases_shown, prompt.case_was_cut) == (True, 1, True)


@pytest.mark.parametrize(
    "sentence",
    [
        *(
            "紧固至110N·m。",
            "测量10kV侧。",
            "加压110V。",
            "更换3号螺栓。",
            "间隙为2.5mm。",
            "静置二十四小时。",
            "每三个月检查。",
        ),
        *(
            "于五月停电。",
            "次日送电。",
            "通知朝阳变电站。",
            "检查东郊变。",
            "停运安廉线。",
            "温升１０Ｋ。",
            "联系红旗电厂。",
        ),
        *("Replace #4 gasket.", "Fit two bolts.", "Call Riverside substation.", "Retest in March.", "Wait 2 days."),
    ],
)
def test_foreign_details_are_found(sentence):
    assert foreign_details(sentence, "城南变电站110kV 2号主变 #12 gasket, 12.5mm")


@pytest.mark.parametrize(
    "sentence",
    [
        "检查110 kV 2号主变。",
        "通知城南变电站。",
        "加强变电站巡视，检查三相引线和二次接线。",
        "对该站变压器进行试验。",
        "Replace #12 gasket.",
    ],
)
def test_the_fault_s_own_details_and_plain_terms_pass(sentence):
    assert foreign_details(sentence, "城南变电站110kV 2号主变 #12 gasket") == []


def test_a_step_keeps_its_condition_and_lists_are_numbered_afresh():
    steps = split_steps("现场检查。\n（3）若气体不可燃，可继续运行。否则立即停电。\n（7）更换密封圈；（8）补油至2.5m")
    assert [step.text for step in steps] == [
        "现场检查。",
        "若气体不可燃，可继续运行。否则立即停电。",
        "更换密封圈；",
        "补油至2.5m",
    ]
    assert join_steps(steps[::-2], "zh") == "（1）补油至2.5m\n（2）若气体不可燃，可继续运行。否则立即停电。"


def test_a_case_s_story_stays_together_and_loses_what_points_elsewhere():
    stories = [
        "先查电源模块。原因同前述。7时41分恢复送电。检查保险。更换保险后恢复。",
        "测量信号电压。拆下显示板。重焊电容。",
    ]
    rows = [{"id": f"s{n}", "fault": "开机后无显示", "strategy": text} for n, text in enumerate(stories)]
    matches = [Match(case, 1.0, True) for case in read_cases(rows)]
    lines = compose("开机后无显示", matches, [Sample("".join(stories), True)])
    order = [line.match.case["id"] for line in lines]
    assert order == sorted(order, key=order.index)
    assert len(order) > len(set(order)) == 2
    assert not any("同前述" in line.step.text or "7时" in line.step.text for line in lines)


def test_consensus_takes_what_most_voters_say_once():
    candidates = ["paint the fence", "replace the gasket", "replace the gasket now", "run a leak test"]
    voters = ["replace the gasket and run a leak test"] * 3 + ["paint the fence"]
    assert sorted(Consensus(candidates, voters, np.ones(4)).choose(np.ones(4), np.zeros(4))) == [1, 3]


def test_a_sheet_of_faults_gives_a_sheet_and_a_page_in_which_text_stays_text(shell, folder):
    faults = pd.DataFrame({"编号": ["007", "=1+1"], "故障现象": [f"<script>{KNOWN}", UNKNOWN]})
    faults.to_csv("faults.csv", index=False, encoding="gbk")
    for out in ("d.xlsx", "d.jsonl", "d.csv", "d.parquet"):
        code, said = shell(
            "draft",
            "--model",
            folder,
            "--faults",
            "faults.csv",
            "--out",
            out,
            "--report",
            "d.html",
            "--method",
            "quote",
        )
        assert code == 0, said
    assert "2 faults: draft 1, no similar case 1" in said
    header, *cells = CalamineWorkbook.from_path("d.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    sheet = pd.DataFrame(cells, columns=header)
    rows = [json.loads(line) for line in Path("d.jsonl").read_text(encoding="utf-8").splitlines()]
    assert sheet["id"].tolist() == [row["id"] for row in rows] == ["007", "=1+1"]
    assert sheet["strategy"].tolist() == [row["strategy"] for row in rows]
    assert "虚构" not in rows[0]["strategy"]
    assert f"[{rows[0]['sources'][0]['id']}]" in sheet["sources"][0]
    page = Path("d.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert f"<mark>{rows[0]['sentences'][0]['text']}</mark>" in page


def test_drafting_overwrites_no_input_and_no_edited_drafts(shell, cases):
    pd.DataFrame(cases).to_csv("cases.csv", index=False)
    assert "is an input" in shell("draft", "--cases", "cases.csv", KNOWN, "--out", "cases.csv")[1]
    for _ in range(2):
        assert shell("draft", "--cases", "cases.csv", KNOWN, "--out", "d.csv")[0] == 0
    with open("d.csv", "a") as file:
        file.write("checked")
    assert "has been edited" in shell("draft", "--cases", "cases.csv", KNOWN, "--out", "d.csv")[1]


def test_cases_are_added_and_removed_without_touching_the_weights(shell, folder):
    shutil.copytree(folder, "m")
    new = {"id": "n1", "fault": "办公室打印机卡纸，无法打印。", "strategy": "取出卡住的纸张。"}
    Path("new.jsonl").write_text(json.dumps(new))
    assert "Added 1 case." in shell("cases", "add", "new.jsonl", "--model", "m")[1]
    assert "Added 0 cases." in shell("cases", "add", "new.jsonl", "--model", "m")[1]
    assert "[n1] 取出卡住的纸张。" in shell("draft", "--model", "m", UNKNOWN, "--method", "quote")[1]
    Path("new.jsonl").write_text(json.dumps(new | {"strategy": "更换搓纸轮。"}))
    assert "--replace" in shell("cases", "add", "new.jsonl", "--model", "m")[1]
    assert shell("cases", "add", "new.jsonl", "--model", "m", "--replace")[0] == 0
    assert "none was removed" in shell("cases", "remove", "n1", "n2", "--model", "m")[1]
    assert "n1" in shell("cases", "list", "--model", "m")[1]
    assert "can still recite" in shell("cases", "remove", "n1", "--model", "m")[1]
    for name in ("cases.jsonl", "model.safetensors"):
        assert Path("m", name).read_bytes() == (folder / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("drafter.json", None, "is no drafter"),
        ("drafter.json", "{", "is damaged"),
        ("drafter.json", '{"format_version": 2}', "Upgrade gridlm"),
        ("cases.jsonl", '{"id": "cut sh', "line 1 is damaged"),
        ("cases.jsonl", None, "no index of cases"),
        ("model.safetensors", "cut short", "cannot be loaded"),
        ("model.safetensors", None, "cannot be loaded"),
        ("tokenizer.json", "{", "cannot be loaded"),
    ],
)
def test_a_damaged_folder_is_named(shell, folder, name, content, cause):
    shutil.copytree(folder, "m")
    Path("m", name).unlink() if content is None else Path("m", name).write_text(content)
    code, said = shell("draft", "--model", "m", KNOWN, "--out", "d.csv", "--method", "consensus")
    assert (code, cause in said, Path("d.csv").exists()) == (1, True, False), said


@pytest.mark.parametrize(
    ("words", "cause"),
    [([" "], "has no fault"), (["faults.xlsx"], "--faults"), ([], "Give either"), (["x" * 50_001], "limit")],
)
def test_a_bad_fault_is_named(shell, folder, words, cause):
    code, said = shell("draft", "--model", folder, *words)
    assert (code, cause in said) == (1, True), said


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_demo_s_faults_give_a_draft_and_a_refusal(lang):
    rows = pd.DataFrame(invented_cases.CASES[lang], columns=invented_cases.FIELDS)
    drafts = gridlm.StrategyDrafter.from_cases(rows).draft(invented_cases.FAULTS[lang])
    assert [draft.status for draft in drafts] == ["draft", "no similar case"]


@pytest.mark.data
def test_machine_tool_faults_are_unlike_the_grid_archive(data_dir):
    drafter = gridlm.StrategyDrafter.from_cases(data_dir / "text/power/train.jsonl")

    def refused(name):
        rows = pd.read_json(data_dir / f"text/{name}/test.jsonl", lines=True)
        return np.mean([draft.status == "no similar case" for draft in drafter.draft(rows["fault"].tolist())])

    assert refused("cnc") >= 0.9
    assert refused("power") <= 0.1
