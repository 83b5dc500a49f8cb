import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gridlm
from gridlm.fleet.curves import usual_day
from gridlm.fleet.examples import SHARED_PER_CLASS, choose_shared
from gridlm.fleet.processes import BATCH_METERS


def by_meter(found):
    return {meter: days.reset_index(drop=True) for meter, days in found.days.groupby("meter")}


def assert_same_verdicts(first, second):
    assert first["label"].tolist() == second["label"].tolist()
    assert np.allclose(first[["confidence", "novelty"]], second[["confidence", "novelty"]], atol=3e-3)


def test_a_meter_with_labels_is_judged_as_it_would_be_alone(office, labels_of, model):
    labels = pd.concat([labels_of("A"), labels_of("B").replace({"idle": "shut"})])
    fleet = gridlm.classify_days(pd.concat([office("A"), office("B", seed=1)]), labels, model=model)
    alone = gridlm.classify_days(office("A"), labels_of("A"), model=model)
    assert_same_verdicts(by_meter(fleet)["A"], alone.days)


def test_a_stated_prior_serves_meters_that_have_only_some_of_its_classes(office, labels_of, model):
    labels = pd.concat([labels_of("A"), labels_of("B").replace({"idle": "shut"})])
    prior = {"working": 0.6, "idle": 0.2, "shut": 0.2}
    fleet = gridlm.classify_days(pd.concat([office("A"), office("B")]), labels, prior=prior, model=model)
    alone = gridlm.classify_days(office("A"), labels_of("A"), prior={"working": 0.75, "idle": 0.25}, model=model)
    assert_same_verdicts(by_meter(fleet)["A"], alone.days)


def test_under_shared_labels_a_meter_is_not_abnormal_for_its_size(office, labels_of, model):
    readings = pd.concat([office("A"), office("small", seed=1), office("large", seed=1, size=1024)])
    days = by_meter(gridlm.classify_days(readings, labels_of("A"), model=model))
    assert_same_verdicts(days["small"], days["large"])
    assert (days["large"]["note"] == "shared labels").all()


def test_under_shared_labels_a_meter_is_not_abnormal_for_its_shape(office, labels_of, model):
    broken = office("A").assign(kwh=lambda rows: rows["kwh"].mask(rows["timestamp"].dt.day == 3, 0))
    nights = office("B", seed=1).assign(kwh=lambda rows: np.roll(rows["kwh"], 12))
    nights.loc[nights["timestamp"].dt.day == 17, "kwh"] = 0
    labels = pd.concat([labels_of("A").assign(label="normal"), labels_of("A").head(1).assign(date="2024-01-03")])
    days = by_meter(gridlm.classify_days(pd.concat([broken, nights]), labels.replace("working", "dead"), model=model))
    assert days["B"].query("label == 'dead'")["date"].tolist() == [pd.Timestamp("2024-01-17")]


def test_labels_are_shared_across_intervals(office, labels_of, model):
    office("A").to_csv("a.csv", index=False)
    office("B", points=96).to_csv("b.csv", index=False)
    found = gridlm.classify_days(["a.csv", "b.csv"], labels_of("A"), only=["B"], model=model)
    assert set(found.days["meter"]) == {"B"}
    assert found.days["confidence"].notna().all()


def test_dates_with_no_meter_hold_for_every_meter_and_that_is_said(office, labels_of, model):
    found = gridlm.classify_days(
        pd.concat([office("A"), office("B")]), labels_of("A").drop(columns="meter"), model=model
    )
    assert (found.days["note"] == "labelled").sum() == 8
    assert "every meter" in found.remarks[0]


def test_bad_meters_are_reported_and_stop_nothing(run, office, labels_of):
    sparse = office("sparse").assign(kwh=lambda rows: rows["kwh"].where(rows.index % 24 < 3))
    meters = [office("A"), office("dead", size=0), office("new", days=2), sparse, office("Z", seed=1)]
    pd.concat(meters).to_parquet("fleet.parquet")
    labels_of("sparse", "A").to_csv("labels.csv", index=False)
    result = run("classify fleet.parquet --labels labels.csv --out days.parquet --ranking meters.csv")
    assert result.code == 0
    assert all(f"{name} is not judged" in result.err for name in ("dead", "new", "sparse"))
    assert pd.read_parquet("days.parquet").groupby("meter")["confidence"].count().to_dict() == {
        "A": 21,
        "Z": 21,
        "dead": 0,
        "new": 0,
        "sparse": 0,
    }
    assert pd.read_csv("meters.csv")["problem"].notna().tolist() == [False, False, True, True, True]


def test_a_meter_that_the_model_refuses_does_not_take_its_batch_with_it(office, labels_of, model):
    crowded = pd.DataFrame({"meter": "B", "date": pd.date_range("2024-01-01", periods=60), "label": range(60)})
    labels = pd.concat([labels_of("A"), crowded]).astype("str")
    labels["date"] = labels["date"].str[:10]
    found = gridlm.classify_days(pd.concat([office("A"), office("B", days=70)]), labels, model=model)
    assert found.ranking.set_index("meter")["problem"].notna().to_dict() == {"A": False, "B": True}


def test_a_job_with_no_usable_meter_fails(office, labels_of, model):
    with pytest.raises(gridlm.InputError, match="No meter could be classified"):
        gridlm.classify_days(pd.concat([office("A"), office("B", days=2)]), labels_of("A"), only=["B"], model=model)


def test_shared_examples_keep_every_class_and_come_from_many_meters():
    rows = [(meter, "normal") for meter in range(40) for _ in range(5)] + [(39, "theft")]
    chosen = choose_shared(pd.DataFrame(rows, columns=["meter", "label"]))
    assert chosen.groupby("label")["meter"].nunique().to_dict() == {"normal": SHARED_PER_CLASS, "theft": 1}


def test_usual_day_ignores_gaps_and_dead_days():
    days = np.array([[1, np.nan], [2, 5], [9, np.nan], [0, 0], [0, 0], [0, 0], [0, 0]])
    assert usual_day(days).tolist() == [2, 5]


def test_two_processes_write_what_one_does(run, office, labels_of, model):
    names = [f"m{number:02d}" for number in range(2 * BATCH_METERS + 1)]
    pd.concat([office(name, seed=seed) for seed, name in enumerate(names)]).to_parquet("fleet.parquet")
    labels_of(names[0], names[BATCH_METERS]).to_csv("labels.csv", index=False)
    job = "classify fleet.parquet --labels labels.csv"
    assert run(f"{job} --out one.csv").code == 0
    launch = (
        "-m accelerate.commands.launch --multi_gpu --num_processes 2 --num_machines 1 --mixed_precision no "
        f"--dynamo_backend no --main_process_ip 127.0.0.1 --main_process_port 0 "
        f"-m gridlm {job} --out two.csv --save kept"
    )
    launched = subprocess.run(
        [sys.executable, *launch.split(), "--model", model],
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert launched.returncode == 0, launched.stderr
    assert launched.stdout.count("Processes: 2") == 1
    assert_same_verdicts(pd.read_csv("one.csv"), pd.read_csv("two.csv"))
    assert sorted(os.listdir("kept")) == ["0", "1", "meters.json"]
