"""Invented reports."""

from types import SimpleNamespace

import pytest

import gridlm


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def report():
    """The parts of an invented report, and its lines under the given headings."""

    def build(
        number=1, part="套管", headings=("一、故障情况", "二、现场检查情况", "三、原因分析", "四、整改措施及建议")
    ):
        title = f"某220kV变电站110kV主变{part}渗油故障"
        fields = {
            "fault": f"2021年3月{number}日，某变电站{number}号主变{part}渗油，后台发出油位低告警信号，随即汇报。",
            "findings": f"经检查，{part}法兰外观有油迹，解体后可见胶垫上的压痕。",
            "cause": "渗油的原因是胶垫老化，由于失去弹性导致密封失效。",
            "strategy": f"（1）更换{part}胶垫并紧固螺栓。\n（2）建议加强巡视，防止再次渗油。",
        }
        lines = [title]
        for heading, text in zip(headings or [""] * 4, fields.values(), strict=True):
            lines += [*filter(None, [heading]), *text.split("\n")]
        return SimpleNamespace(title=title, fields=fields, lines=lines, text="\n".join(lines))

    return build


@pytest.fixture
def cases_in(tmp_path):
    """The cases of one text."""

    def extract(text, **options):
        (tmp_path / "report.txt").write_text(text, encoding="utf-8")
        return gridlm.extract_cases("report.txt", **options).cases.to_list()

    return extract
