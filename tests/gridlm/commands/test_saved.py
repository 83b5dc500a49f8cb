import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gridlm


def as_days(readings):
    return readings["kwh"].to_numpy("float32").reshape(-1, 24)


@pytest.fixture
def april(office):
    return office(start="2024-04-01", seed=1)


@pytest.fixture
def kept(office, labels_of, model):
    gridlm.classify_days(office(), labels_of("A"), save="kept", model=model)
    return Path("kept")


def test_one_months_labels_apply_to_another_months_file(run, shell, files, office, april):
    office().drop(columns="meter").to_csv("january.csv", index=False)
    april.drop(columns="meter").to_csv("april.csv", index=False)
    assert run("classify january.csv --labels labels.csv --save kept").code == 0
    result = shell("classify april.csv --classifier kept --out days.csv --report days.html")
    assert "april is taken to be the meter" in result.err
    expected = gridlm.MICLClassifier.from_pretrained("kept").predict_proba(as_days(april))
    assert np.allclose(pd.read_csv("days.csv")["confidence"], expected.max(axis=1), atol=1e-3)


def test_a_saved_fleet_gives_the_same_results_again(office, labels_of, model):
    readings = pd.concat([office("A"), office("../B", seed=1), office("C", seed=2, size=50)])
    first = gridlm.classify_days(readings, labels_of("A", "../B"), save="kept", model=model)
    again = gridlm.classify_days(readings, classifier="kept")
    pd.testing.assert_frame_equal(first.days, again.days, atol=3e-3)


def test_a_meter_of_another_name_is_measured_against_its_own_history(kept, april):
    assert gridlm.classify_days(april.assign(meter="B"), classifier=kept).ranking["basis"].tolist() == ["shared"]


def test_new_readings_on_a_labelled_date_are_judged_afresh(kept, office):
    assert "labelled" not in gridlm.classify_days(office(seed=5), classifier=kept).days["note"].tolist()


def test_a_folder_saved_from_python_is_taken(office, april, model):
    classifier = gridlm.MICLClassifier(model=model).fit(as_days(office())[[0, 5]], [1, 0])
    classifier.save_pretrained("kept")
    days = gridlm.classify_days(april, classifier="kept", report="days.html").days
    assert days["label"].tolist() == classifier.predict(as_days(april)).astype(str).tolist()


def test_another_interval_is_refused(kept, office):
    with pytest.raises(gridlm.InputError, match=r"96 readings.*have 24"):
        gridlm.classify_days(office(points=96), classifier=kept)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("meters.json", json.dumps({"format_version": 2}), "Upgrade gridlm"),
        ("meters.json", '{"format_ver', "damaged"),
        ("meters.json", json.dumps({"format_version": 1}), "damaged"),
        ("labelled_days.safetensors", "", "damaged"),
    ],
)
def test_a_damaged_or_later_folder_is_named(kept, april, name, content, message):
    (kept / name).write_text(content)
    with pytest.raises(gridlm.InputError, match=f"{name}.*{message}"):
        gridlm.classify_days(april, classifier=kept)
