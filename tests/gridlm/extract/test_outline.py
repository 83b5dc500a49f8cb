import itertools
import random

import numpy as np
import pytest

import gridlm
from gridlm.datasets_scripts import incidents
from gridlm.datasets_scripts.case_attributes import find_date, find_equipment, find_voltage, stated_date, stated_voltage
from gridlm.datasets_scripts.headings import leading_number
from gridlm.datasets_scripts.paragraphs import Paragraph
from gridlm.modeling.sentence_classifier import UNKNOWN, Chains, Report

STYLES = [
    ("一、故障情况", "二、现场检查情况", "三、故障（事故）原因分析", "四、整改措施及建议"),
    ("（一）案例简介", "（二）基本情况", "（三）原因分析", "（五）处理及预防措施"),
    ("1 故障简介", "2 故障原因分析\n2.1 解体分析", "3 结论与建议\n3.1 结论", "3.2 建议"),
    ("故 障 现 象", "【检查情况】", "原因分析：", "处理措施"),
    ("Fault description", "Inspection", "Root cause", "Corrective actions"),
]


@pytest.mark.parametrize("headings", STYLES)
def test_headings_decide(report, cases_in, headings):
    made = report(headings=headings)
    [case] = cases_in(made.text)
    assert {role: case[role] for role in made.fields} == made.fields
    assert (case["title"], case["labelled_by"]) == (made.title, "headings")
    assert (case["equipment"], case["voltage_kv"], case["date"]) == ("transformer", 110, "2021-03-01")


@pytest.mark.parametrize("first", STYLES[:4])
@pytest.mark.parametrize("second", [STYLES[0], STYLES[2]])
def test_two_incidents_are_two_cases_of_one_report(report, cases_in, first, second):
    made = [report(1, headings=first), report(2, "阀门", second)]
    cases = cases_in("\n".join(each.text for each in made))
    assert [(case["title"], case["strategy"]) for case in cases] == [(m.title, m.fields["strategy"]) for m in made]
    assert cases[0]["report"] == cases[1]["report"]
    assert cases[0]["id"] != cases[1]["id"]


def test_labels_within_a_line(cases_in):
    [case] = cases_in("故障现象：风机不转原因分析：接触器线圈烧断。解决措施：更换接触器")
    assert (case["fault"], case["cause"], case["strategy"]) == ("风机不转", "接触器线圈烧断。", "更换接触器")


def test_a_heading_for_both_keeps_the_strategy_whole(cases_in):
    [case] = cases_in("1. 异常情况\n风机不转。\n2. 分析处理\n原因是线圈受潮。更换线圈。")
    assert (case["cause"], case["strategy"]) == ("原因是线圈受潮。", "原因是线圈受潮。更换线圈。")


def test_short_list_items_are_not_headings(cases_in):
    items = "1. 加强检查\n2. 返厂处理\n3. 做耐压试验\n4. 更换套管"
    [case] = cases_in(f"1. 故障情况\n套管渗油。\n2. 处理措施\n{items}")
    assert case["strategy"] == items


def test_a_page_break_and_a_caption_inside_a_sentence(cases_in):
    text = "故障情况\n1 号主变油温偏高，\n- 12 -\n图 2-9 油温曲线\n如图 2-9 所示。\n| 时刻 | 油温 |\n处理：清洗。"
    [case] = cases_in(text)
    assert case["fault"] == "1号主变油温偏高，如图2-9所示。"
    assert case["strategy"] == "清洗。"
    assert "图2-9油温曲线\n时刻 | 油温" in case["text"]


@pytest.mark.parametrize(
    "line", ["2012年1月检查情况", "1号主变检查", "1 号主变检查", "10 kV 母线检查", "0.4kV 侧故障情况"]
)
def test_years_and_quantities_are_not_numbering(line):
    assert leading_number(line) is None


def test_with_few_headed_reports_cue_words_decide(report, cases_in):
    made = [report(1, headings=None), report(2, "阀门", None)]
    cases = cases_in("\n".join(each.text for each in made))
    assert [{role: case[role] for role in made[0].fields} for case in cases] == [each.fields for each in made]
    assert cases[0]["labelled_by"] == "cues"


@pytest.mark.parametrize("method", ["ensemble", "crf", "rcnn"])
def test_a_classifier_learns_what_cue_words_do_not_know(report, cases_in, method):
    telling = [
        "5月3日1号风机故障异响报警。",
        "叶片上有油泥。",
        "油泥使转子失衡。",
        "油泥堆在一侧。",
        "冲洗叶片后恢复。",
    ]
    headed = "案例{0}\n故障现象\n5月{0}日风机故障异响报警。\n原因分析\n{2}\n{3}\n{4}\n处理措施\n{5}\n"
    archive = "".join(headed.format(day, *telling) for day in range(1, 31)) + "案例31\n2021年" + "\n".join(telling)
    learned, guessed = (cases_in(archive, classifier=name)[-1] for name in (method, "cues"))
    assert (learned["cause"], learned["strategy"]) == ("\n".join(telling[1:4]), telling[4])
    assert learned["labelled_by"] == method
    assert guessed["cause"] != learned["cause"]


@pytest.mark.parametrize(
    "text",
    [
        "会议通知\n2021年3月1日召开安全例会。请各班组加强学习，按时参加。",
        "第1章 变压器的故障\n绕组短路会引起跳闸。发生故障时应立即停运。应加强巡视，及时处理缺陷。",
        "故障现象：电动机过热。\n可能的故障原因：过载；缺相。\n处理方法：减载；接好电源。",
    ],
)
def test_what_is_no_report_gives_no_case_unless_asked(cases_in, text):
    assert cases_in(text) == []
    assert "no case report" in gridlm.extract_cases("report.txt").skipped[0].reason


def test_all_reports_overrules_the_test(cases_in):
    [case] = cases_in("故障现象：电动机过热。\n可能的故障原因：过载。\n处理方法：减载。", all_reports=True)
    assert case["strategy"] == "减载。"


def test_shuffled_lines_never_give_text_that_was_not_there(report, cases_in):
    lines = [line for style in STYLES[:4] for line in report(headings=style).lines] + [
        "|",
        "#",
        "案例二",
        "表1 甲",
        "：",
    ]
    found = 0
    for seed in range(20):
        for case in cases_in("\n".join(random.Random(seed).sample(lines, 14)), all_reports=True):
            found += 1
            for role in ("fault", "findings", "cause", "strategy"):
                assert all(line in case["text"] for line in case[role].splitlines())
    assert found >= 15


@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("主变10kV侧TA开路", "instrument transformer"),
        ("110kV线路断路器拒动", "switchgear"),
        ("大风造成杆塔倾斜", "transmission line"),
        ("开关柜发热", "switch cabinet"),
        ("线路避雷器击穿", "lightning arrester"),
        ("Cable joint failure", "cable"),
        ("主轴异响", "other"),
    ],
)
def test_equipment(title, kind):
    assert find_equipment(title)[0] == kind


def test_voltage_and_date():
    assert find_voltage("某220kV变电站３５ＫＶ断路器") == 35
    assert find_voltage("容量500kVA，电压降到9.7kV") is None
    assert find_date("2003年5月投运，2021年3月9日跳闸") == "2021-03-09"
    assert find_date("2021年3月，跳闸") == "2021-03"
    assert find_date("On 9 March 2021 it tripped") == "2021-03-09"
    assert find_date("2021年2月30日") == ""
    assert {stated_date(cell) for cell in ("19/03/2021", "3/19/2021", "44274", "19 Mar 2021")} == {"2021-03-19"}
    assert stated_date("01/02/2021") == ""
    assert stated_date("Mar-21") == "2021-03"
    assert [find_voltage(text) for text in ("110/35/10kV变压器", "26/35kV电缆")] == [110, 35]
    cells = {"27.5 kV": 27.5, "0,4": 0.4, "380V": 0.38, "10000": 10, "1.000": 1000, "10.000": 10, "1.1E+02": 110}
    cells |= {"约220": 220, "AC 380V": 0.38, "±800": 800, "110/35/10": 110, "220级": 220, "10万伏": None, "n/a": None}
    cells |= {"220kV AC": 220, "500kVA": None, "500千伏安": None, "50 MVA": None, "2号": None}
    assert {cell: stated_voltage(cell) for cell in cells} == cells


@pytest.mark.parametrize(
    ("fault", "voltage"),
    [
        ("某66kV变电站10kV线路短路，1号主变跳闸。", 66),
        ("主变压器型号：SFSZ7-40000/110，10kV母线接地后跳闸。", 110),
        ("某220kV变电站66kV 1号主变跳闸。", 66),
        ("某110kV变电站主变35kV侧套管渗油。", 110),
        ("某110kV变电站10kV断路器拒动，主变跳闸。", 10),
    ],
)
def test_a_main_transformer_is_not_classed_by_its_low_side(cases_in, fault, voltage):
    assert cases_in(f"故障现象：{fault}\n处理措施：更换。")[0]["voltage_kv"] == voltage


def test_a_repeated_heading_does_not_nest_without_end():
    outline = incidents._Outline()
    for _ in range(100):
        outline.add(Paragraph("1. 套管原因分析"), "")
    assert len(outline.sections) == incidents.DEEPEST + 1


@pytest.mark.data
def test_real_documents(data_dir):
    found = gridlm.extract_cases(data_dir / "text" / "documents")
    assert [case["source"][-3:] for case in found.cases] == [".md"] * 4
    assert len(found.skipped) == 5


def test_chains_agree_with_listing_every_sequence():
    draw = np.random.default_rng(0)
    reports = [Report([""] * size, draw.integers(2, size=size).tolist(), [UNKNOWN] * size) for size in (3, 1, 4)]
    scores, start, transitions = draw.random((8, 4)), draw.random(4), draw.random((2, 4, 4))
    roles, moves, log_total = [], np.zeros((2, 4, 4)), 0
    for report, own in zip(reports, np.split(scores, [3, 4]), strict=True):
        paths = np.array(list(itertools.product(range(4), repeat=len(own))))
        steps = np.array(report.breaks)[1:], paths[:, :-1], paths[:, 1:]
        weights = start[paths[:, 0]] * own[np.arange(len(own)), paths].prod(1) * transitions[steps].prod(1)
        roles.append(np.tensordot(weights / weights.sum(), np.eye(4)[paths], 1))
        np.add.at(moves, steps, weights[:, None] / weights.sum())
        log_total += np.log(weights.sum())
    found = Chains(reports).infer(scores, start, transitions)
    np.testing.assert_allclose(found.roles, np.concatenate(roles))
    np.testing.assert_allclose(found.moves, moves)
    assert found.log_total == pytest.approx(log_total)
