import errno
import os
import signal
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridlm
from gridlm.datasets_scripts.meters import ReadOptions
from gridlm.modeling.micl_fitted import FittedTask
from gridlm.report.days import DaysReport

CLASSIFY = "classify meter.csv --labels labels.csv"


def test_days_get_what_the_estimator_gives_with_history_and_an_estimated_prior(run, files, office, model):
    assert run(f"{CLASSIFY} --out days.csv").code == 0
    days = pd.read_csv("days.csv")
    assert list(days.columns[:5]) == ["meter", "date", "label", "confidence", "novelty"]
    given = (days["note"] == "labelled").to_numpy()
    assert days.loc[given, "label"].tolist() == ["working", "idle", "working", "idle"]
    series = office()["kwh"].to_numpy("float32").reshape(21, 24)
    direct = gridlm.MICLClassifier(model=model, class_prior="estimate")
    direct.fit(series[given], days.loc[given, "label"].tolist(), unlabelled=series[~given])
    assert days.loc[~given, "label"].tolist() == direct.predict(series[~given]).tolist()
    assert np.allclose(days.loc[~given, "confidence"], direct.predict_proba(series[~given]).max(axis=1), atol=2e-3)
    assert np.allclose(days.loc[~given, "novelty"], direct.novelty(series[~given]), atol=2e-3)


def test_each_day_is_scored_once(office, labels_of, model, monkeypatch):
    scored, assess = [], FittedTask.assess
    monkeypatch.setattr(
        FittedTask,
        "assess",
        lambda task, days, *more, **named: scored.append(len(days)) or assess(task, days, *more, **named),
    )
    gridlm.classify_days(office(), labels_of("A"), model=model)
    assert scored.count(21 - 4) == 1


def test_one_class_only_ranks_the_days(office, labels_of, model):
    days = gridlm.classify_days(office(), labels_of("A").head(2), report="days.html", model=model).days
    assert "only ranked by novelty" in Path("days.html").read_text(encoding="utf-8")
    others = days[days["note"] != "labelled"]
    assert others["novelty"].is_monotonic_decreasing
    assert others["novelty"].nunique() > 1
    assert (others["label"] == "").all()
    assert others["confidence"].isna().all()


def test_an_incomplete_day_is_reported_and_not_used_as_an_example(office, labels_of, model):
    found = gridlm.classify_days(office().drop(range(26, 46)), labels_of("A"), report="days.html", model=model)
    assert 'title="2024-01-02 too incomplete to judge' in Path("days.html").read_text(encoding="utf-8")
    day = found.days.set_index("date").loc["2024-01-02"]
    assert (len(found.days), day["label"]) == (21, "")
    assert day["note"].startswith("not judged")
    assert "2024-01-02 of A is not used as an example" in found.remarks[0]


def test_every_day_may_be_labelled(office, model):
    labels = pd.DataFrame({"date": ["2024-01-01", "2024-01-02"], "label": ["a", "b"]})
    assert gridlm.classify_days(office(days=2), labels, model=model).days["label"].tolist() == ["a", "b"]


def test_flags_follow_the_named_class_or_else_whatever_is_not_normal(office, labels_of, model):
    by_option = gridlm.classify_days(office(), labels_of("A"), flag=["idle"], model=model).days
    by_name = gridlm.classify_days(office(), labels_of("A").replace("working", "正常"), model=model).days
    idle = (by_option["label"] == "idle") & (by_option["note"] == "")
    assert idle.any()
    assert by_option.loc[idle, "flagged"].all()
    assert by_name["flagged"].equals(by_option["flagged"])


def test_a_stated_prior_is_used(run, files):
    Path("labels.csv").write_text("date,label\n2024-01-02,a\n2024-01-03,b\n2024-01-04,a\n2024-01-05,b\n")
    assert run(f"{CLASSIFY} --out a.csv --prior a=0.9999,b=0.0001").code == 0
    assert run(f"{CLASSIFY} --out b.csv --prior a=0.0001,b=0.9999").code == 0
    assert (pd.read_csv("a.csv")["label"] == "a").sum() > (pd.read_csv("b.csv")["label"] == "a").sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out meter.csv", "is an input"),
        ("--out ./labels.csv", "is an input"),
        ("--out link.csv", "is an input"),
        ("--out older.csv", "holds labels"),
        ("--out april.csv", "not an earlier result"),
        ("--out a.csv --ranking a.csv", "same file"),
        ("--out days.doc", "which format"),
        ("--report older.csv", ".html"),
        ("--save .", "already exists"),
        ("--save kept --out kept/days.csv", "inside"),
        ("--flag theft", "no such label"),
        ("--device abacus", "not available"),
        ("--only B", "no such meter"),
        ("--prior idle", "Write estimate"),
        ("--prior idle=1", "a share for each label"),
        ("--prior idle=-1,working=2", "above 0"),
        ("--classifier kept", "either --labels"),
    ],
)
def test_a_bad_option_gets_one_message_and_changes_nothing(run, files, arguments, message):
    Path("older.csv").write_text("date,label\n2024-01-03,theft\n")
    Path("april.csv").write_bytes(Path("meter.csv").read_bytes())
    Path("link.csv").symlink_to("meter.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(f"{CLASSIFY} {arguments}")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,label\n2024-01-02,a\n2024-03-02,b\n", "line 3: 2024-03-02 is not in A, which covers 2024-01-01 to"),
        ("meter,date,label\nB,2024-01-02,a\n", "line 2: there is no meter B"),
        ("date,label\n2024-01-02,\n", "label"),
    ],
)
def test_a_bad_label_is_named(run, files, text, message):
    Path("labels.csv").write_text(text)
    result = run(f"{CLASSIFY} --out days.csv")
    assert result.code == 1
    assert result.err.startswith("Error: labels.csv")
    assert message in result.err
    assert not Path("days.csv").exists()


def test_a_missing_model_is_not_blamed_on_the_meter(shell, files):
    Path("empty").mkdir()
    result = shell(f"{CLASSIFY} --model ./empty")
    assert result.code == 1
    assert "empty" in result.err
    assert "No meter" not in result.err


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("mishap", "code", "message"),
    [
        (full_disk, 1, "No space left"),
        (lambda *_: signal.default_int_handler(signal.SIGINT, None), 130, "Interrupted"),
        (lambda *_: os.kill(os.getpid(), signal.SIGTERM), 130, "Interrupted"),
    ],
)
@pytest.mark.parametrize("out", ["days.csv", "days.xlsx"])
def test_outputs_appear_whole_or_not_at_all(run, files, monkeypatch, mishap, code, message, out):
    assert run(f"{CLASSIFY} --out {out} --prior equal").code == 0
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.setattr(DaysReport, "write", mishap)
    result = run(f"{CLASSIFY} --out {out} --report days.html --save kept")
    assert result.code == code
    assert message in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["classify", "suggest", "evaluate"])
def test_every_command_takes_every_reading_option(shell, command):
    text = shell(f"{command} --help").out
    assert all(f"--{field.name.replace('_', '-')}" in text for field in fields(ReadOptions))


def test_reading_options_reach_the_reader(run, files, office):
    office().drop(range(50, 60)).to_csv("meter.csv", index=False)
    assert run(f"{CLASSIFY} --out days.csv --min-coverage 0.5").code == 0
    assert pd.read_csv("days.csv")["label"].notna().all()


def test_demo_leaves_files_that_classify_takes_and_never_reuses_a_folder(run):
    Path("gridlm-demo").mkdir()
    result = run("demo")
    assert result.code == 0
    assert "simulated" in result.out
    assert run("classify gridlm-demo-2/meter.csv --labels gridlm-demo-2/labels.csv --out days.csv").code == 0
    assert Path("days.csv").read_bytes() == Path("gridlm-demo-2/days.csv").read_bytes()
    assert "Simulated office" in Path("gridlm-demo-2/days.html").read_text(encoding="utf-8")
