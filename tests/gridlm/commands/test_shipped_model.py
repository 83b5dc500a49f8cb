"""What the commands get right with the shipped model."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridlm
from gridlm.demo import run_demo

pytestmark = pytest.mark.weights


def day_types(days):
    return np.where(pd.to_datetime(days["date"]).dt.day_of_week < 5, "working", "idle")


def with_outage(readings, date):
    out = readings["timestamp"].between(f"{date} 09:00", f"{date} 14:00")
    return readings.assign(kwh=readings["kwh"].mask(out, 0))


@pytest.mark.data
def test_a_real_month_from_four_labels(shell, data_dir):
    exports = data_dir / "exports"
    result = shell("classify --out days.csv", str(exports / "clean_long.csv"), "--labels", str(exports / "labels.csv"))
    assert result.code == 0
    days = pd.read_csv("days.csv").query("note != 'labelled'")
    assert len(days) == 25
    assert (days["label"] == day_types(days)).sum() >= 23


def test_the_demo_gets_most_days_of_every_class_right():
    counts = run_demo().confusion.to_numpy()
    assert (counts.diagonal() / counts.sum(axis=1) >= 0.8).all()


def test_the_manuals_python_example_runs(files, request):
    manual = (request.config.rootpath / "docs" / "classifying.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert Path("days.html").is_file()
    assert Path("flagged.xlsx").is_file()


def test_shared_labels_work_on_a_larger_meter(office, labels_of):
    readings = pd.concat([office("A"), office("B", seed=1, size=300)])
    days = gridlm.classify_days(readings, labels_of("A"), only=["B"]).days
    assert (days["label"] == day_types(days)).all()
    assert not days["flagged"].any()


def test_normal_days_alone_put_an_outage_first(office, labels_of):
    labels = labels_of("A").assign(label="normal")
    days = gridlm.classify_days(with_outage(office(days=56), "2024-02-07"), labels).days
    assert days.loc[0, ["date", "flagged"]].tolist() == [pd.Timestamp("2024-02-07"), True]


def test_an_outage_is_suggested(office):
    picked = gridlm.suggest_days(with_outage(office(days=56), "2024-02-07")).days
    assert picked.set_index("date").loc["2024-02-07", "why"] == "odd"


def test_a_wrong_label_looks_wrong(office):
    labels = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=21)})
    labels["label"] = day_types(labels)
    labels.loc[9, "label"] = "idle"
    days = gridlm.evaluate_labels(office(days=56), labels).days
    assert days.loc[days["looks_wrong"], "date"].tolist() == [pd.Timestamp("2024-01-10")]
