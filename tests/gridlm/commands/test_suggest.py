from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridlm
from gridlm import picking
from gridlm.datasets_scripts.labels import read_labels
from gridlm.picking import pick_days


def test_picks_cover_each_kind_of_day_and_the_odd_one():
    kinds = np.repeat([0, 1, 2], [70, 30, 1])
    rng = np.random.default_rng(0)
    features = (rng.normal(size=(3, 40)) * [[3], [3], [20]])[kinds] + rng.normal(size=(len(kinds), 40))
    picks = dict(pick_days(features, 6))
    assert len(picks) == 6
    assert picks[100] == "odd"
    assert {kinds[place] for place, reason in picks.items() if reason == "typical"} == {0, 1}


@pytest.mark.parametrize("doubt", [None, np.full(5, 0.5)])
def test_identical_days_are_each_picked_once_at_most(doubt):
    assert sorted(place for place, _ in pick_days(np.ones((5, 3)), 9, known=[1], doubt=doubt)) == [0, 2, 3, 4]


def test_suggest_fill_in_suggest_again(run, files):
    assert run("suggest meter.csv --count 4 --out first.csv --report first.html").code == 0
    first = pd.read_csv("first.csv")
    assert list(first.columns) == ["date", "label", "why"]
    assert first["label"].isna().all()
    assert all(date in Path("first.html").read_text(encoding="utf-8") for date in first["date"])
    assert run("suggest meter.csv --count 4 --out first.csv").code == 0  # still blank, so it may be replaced

    first.assign(label=["正常", "正常", "-fault", "-fault"]).to_csv("first.csv", index=False)
    assert "holds labels" in run("suggest meter.csv --out first.csv").err
    assert "is an input" in run("suggest meter.csv --labels first.csv --out first.csv").err
    assert run("suggest meter.csv --count 3 --labels first.csv --out second.csv").code == 0
    assert pd.read_csv("second.csv")["date"].nunique() == 7
    assert read_labels("second.csv")[["date", "label"]].equals(read_labels("first.csv")[["date", "label"]])


def test_a_fleet_gets_picks_for_each_meter_and_keeps_its_labels(office, labels_of, model):
    readings = pd.concat([office("007"), office("008", seed=1)])
    labels = labels_of("007").drop(columns="meter")
    found = gridlm.suggest_days(readings, 2, labels, out="next.xlsx", model=model)
    assert found.days["meter"].tolist() == ["007", "007", "008", "008"]
    assert read_labels("next.xlsx")["meter"].value_counts().to_dict() == {"007": 4, "008": 4}


def test_in_a_long_history_an_odd_day_outside_the_yardstick_is_found(monkeypatch):
    monkeypatch.setattr(picking, "YARDSTICK_DAYS", 50)
    features = np.random.default_rng(0).normal(size=(500, 8))
    features[3] += 30
    assert picking.pick_days(features, 2)[1] == (3, "odd")
