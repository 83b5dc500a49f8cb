import ast
import html
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridlm
from gridlm.datasets_scripts.meters import ReadOptions
from gridlm.report import days as days_report
from gridlm.report import phrases
from gridlm.report.charts import Stretch, differing_hours, nearest, panels

MARKUP = '<img src=x>"{0}'

# The page allows no script, so the probe goes in ahead of its policy.
PROBE = """<script>onload = () => {
  const seen = [...document.querySelectorAll("h1")].filter(e => e.offsetParent).map(e => e.textContent);
  const curves = [...document.querySelectorAll("path")].filter(e => e.getBoundingClientRect().width > 100).length;
  document.title = [seen, curves > 0, document.images.length].join("|");
}</script>"""


def test_differing_hours_say_where_and_which_way():
    usual = np.ones(96)
    day = usual.copy()
    day[8:16], day[56:68], day[90] = 4, -2, np.nan
    assert differing_hours(day, usual) == [Stretch(2, 4, higher=True), Stretch(14, 17, higher=False)]
    assert differing_hours(usual, usual) == []


def test_nearest_curve_is_judged_on_shared_readings():
    assert nearest(np.array([1, np.nan, 1]), [np.array([3, 0, 3]), np.array([np.nan, 99, 1.5])]) == 1


def test_a_missing_reading_breaks_the_line_and_export_lies_below_zero():
    (panel,) = panels([("bold", np.array([1, -1, np.nan, 0]))], ["kwh"])
    assert (panel.top, panel.bottom) == ("1", "-1")
    assert panel.paths == [("bold", "M0.5 0l0 0 1+200M3.5 100l0 0")]


def test_both_languages_have_every_phrase():
    def placeholders(lang):
        return {key: sorted(re.findall(r"\{(\w+)[:}]", str(text))) for key, text in phrases(lang).items()}

    assert placeholders("zh") | {"causes": []} == placeholders("en") | {"causes": []}


def test_every_cause_has_its_chinese():
    files = [
        path for package in (gridlm.fleet, gridlm.datasets_scripts) for path in Path(package.__path__[0]).glob("*.py")
    ]
    facts = {
        call.args[0].value: {fact.arg for fact in call.keywords}
        for path in files
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("cause", "unusable")
        if isinstance(call.args[0], ast.Constant)
    }
    assert phrases("zh")["causes"].keys() == facts.keys()
    assert all(set(re.findall(r"\{(\w+)", text)) <= facts[key] for key, text in phrases("zh")["causes"].items())


def test_a_chinese_report_gives_its_reasons_in_chinese(office, labels_of, model):
    sparse = office("C").assign(kwh=lambda rows: rows["kwh"].where(rows.index % 24 < 3))
    meters = pd.concat([office("A").drop(range(50, 60)), office("B", days=2), sparse])
    gridlm.classify_days(meters, labels_of("A"), report="days.html", lang="zh", model=model)
    page = Path("days.html").read_text(encoding="utf-8")
    assert all(
        text in page for text in ("应有 24 个读数，只有 14 个", "现只有 2 天", "2024-01-01：应有 24 个读数，只有 3 个")
    )
    assert "readings" not in page


@pytest.mark.parametrize(("lang", "heading"), [("en", "Least certain days"), ("zh", "最不确定的日期")])
def test_page_is_self_contained_and_keeps_names_as_text(office, labels_of, model, lang, heading):
    labels = labels_of(MARKUP).replace({"idle": MARKUP})
    gridlm.classify_days(office(MARKUP), labels, report="days.html", lang=lang, flag=[MARKUP], model=model)
    page = Path("days.html").read_text(encoding="utf-8")
    assert heading in page
    assert MARKUP in html.unescape(page)
    assert not re.search(r"<img|<script|<link|https?:|url\(", page)
    assert len(re.findall(r'title="2024-01-\d\d ', page)) == 21
    assert page.count(' given" title') == 4


def test_channels_get_a_panel_each(office, labels_of, model):
    readings = office().rename(columns={"kwh": "L1"}).assign(L2=office(seed=1)["kwh"])
    options = ReadOptions(value="L1,L2")
    gridlm.classify_days(readings, labels_of("A"), report="days.html", options=options, model=model)
    page = Path("days.html").read_text(encoding="utf-8")
    assert page.count("<span>L1</span>") == page.count("<span>L2</span>") == page.count("<figure>")


@pytest.fixture
def fleet_ranking(office, labels_of, model, monkeypatch):
    monkeypatch.setattr(days_report, "METERS_IN_DETAIL", 2)
    readings = pd.concat([office(f"{MARKUP}{days}", days=days) for days in (21, 42, 28, 35)])
    labels = labels_of(f"{MARKUP}21")
    return gridlm.classify_days(readings, labels, report="fleet.html", flag=["idle", "working"], model=model).ranking


def test_a_fleet_lists_every_meter_and_draws_those_that_most_need_attention(fleet_ranking):
    page = html.unescape(Path("fleet.html").read_text(encoding="utf-8"))
    names = fleet_ranking["meter"].tolist()
    assert [name[-2:] for name in names] == ["42", "35", "28", "21"]
    assert sorted(names, key=page.index) == names
    assert re.findall("<h1>(.*)</h1>", page) == ["Fleet report", *names[:2]]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_a_fleet_opens_on_its_ranking_and_a_link_opens_a_meter(fleet_ranking):
    page = Path("fleet.html").resolve()
    page.write_text(page.read_text(encoding="utf-8").replace('"utf-8">', '"utf-8">' + PROBE, 1), encoding="utf-8")

    def shown(anchor):
        flags = "--headless --no-sandbox --disable-gpu --disable-background-networking --user-data-dir=profile"
        command = ["chromium", *flags.split(), "--dump-dom", page.as_uri() + anchor]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
        return html.unescape(re.search("<title>(.*)</title>", dom)[1])

    assert shown("") == "Fleet report|false|0"
    assert shown("#m1") == f"{fleet_ranking['meter'][1]}|true|0"
