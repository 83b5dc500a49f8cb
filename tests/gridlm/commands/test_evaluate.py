import pandas as pd
import pytest

import gridlm


def test_each_day_gets_what_classify_would_say_without_its_label(office, labels_of, model):
    labels = labels_of("A")
    tested = gridlm.evaluate_labels(office(), labels, model=model).days.set_index("date")
    for row, date in labels["date"].items():
        day = gridlm.classify_days(office(), labels.drop(row), model=model).days.set_index("date").loc[date]
        assert tested.loc[date, "predicted"] == day["label"]
        assert tested.loc[date, "confidence"] == pytest.approx(day["confidence"], abs=3e-3)


def test_command_prints_the_matrix_and_writes_the_days(run, files):
    result = run("evaluate meter.csv --labels labels.csv --out check.csv")
    days = pd.read_csv("check.csv")
    assert f"{(days['label'] == days['predicted']).mean():.0%} of 4 agree (95% interval" in result.out
    assert "your label \\ predicted" in result.out


def test_the_only_day_of_a_class_is_not_tested(office, labels_of, model):
    found = gridlm.evaluate_labels(office(), labels_of("A").head(3), model=model)
    assert found.confusion().sum(axis=1).to_dict() == {"working": 2}
    assert "not tested: 1" in found.remarks[0]
    with pytest.raises(gridlm.InputError, match="no labelled day can be tested"):
        gridlm.evaluate_labels(office(), labels_of("A").iloc[1:3], model=model)


def test_shared_labels_are_tested_across_meters_when_some_meter_needs_them(office, labels_of, model):
    readings = pd.concat([office(name, seed=seed) for seed, name in enumerate("ABC")])
    found = gridlm.evaluate_labels(readings, labels_of("A", "B"), model=model)
    assert found.days["basis"].value_counts().to_dict() == {"own": 8, "shared": 8}
