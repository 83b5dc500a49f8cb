import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset, DatasetDict
from safetensors.torch import load_file

from gridlm._common import InputError
from gridlm.datasets_scripts.labelled_days import split_by_time
from gridlm.experiments import run as runner
from gridlm.experiments.injected import injected_days
from gridlm.experiments.methods import METHODS
from gridlm.experiments.run import run_experiments
from gridlm.experiments.settings import Recipe, Scope
from gridlm.experiments.tasks import FixedLabelEpisodes, split_tasks
from gridlm.trainers.meta_trainer import MetaTrainer

pytest.importorskip("matplotlib")
NEAREST = Scope(draws=2, methods=("nearest",))


@pytest.fixture(scope="module")
def days(make_days):
    """Three invented tasks of 12 training days and 3 test days a class. The last has another resolution."""
    rows = []
    for seed, (name, points) in enumerate({"=a|<b>": 96, "乙": 96, "c": 24}.items()):
        series, labels = make_days(15, points=points, seed=seed)
        rows += [
            {"task": name, "date": date, "series": day * 10**seed, "label": ["normal", "abnormal"][label]}
            for date, day, label in zip(pd.date_range("2024-01-01", periods=30), series, labels, strict=True)
        ]
    return split_by_time(Dataset.from_list(rows))


@pytest.fixture
def recipe(tiny_backbones):
    return Recipe(*(tiny_backbones[name] for name in ("gpt2", "bert", "roberta")), meta_steps=1, tuning_steps=1)


def test_every_row_reaches_the_tables(days, recipe):
    names = tuple(name for name in METHODS if name != "quant")
    cells = run_experiments(days, "out", recipe, Scope(1, shared=True, draws=1, most_shots=1, methods=names))
    assert sorted(cells["method"]) == sorted(names)
    page = Path("out/tables.md").read_text(encoding="utf-8")
    assert [name for name in names if f"| {METHODS[name].title} |" not in page] == []
    assert "| Nearest neighbour | 100.0 / 100.0 | 100.0 / 100.0 |" in page
    assert "| Vanilla | 0 of 1 | 1 |" in page
    assert r"| =a\|\<b\> |" in page
    assert pd.read_csv("out/cells.csv")["task"][0] == "'=a|<b>"
    assert Path("out/figure4.png").read_bytes().startswith(b"\x89PNG")
    stored = {name: load_file(f"out/models/{name}/model.safetensors") for name in ("own-loss", "not-frozen")}
    assert len(stored["own-loss"]) == 2 < len(stored["not-frozen"])


def test_quant_tells_clear_classes_apart(days):
    pytest.importorskip("aeon")
    cells = run_experiments(days, "out", scope=Scope(1, draws=1, most_shots=2, methods=("quant",)))
    assert cells["balanced_accuracy"].tolist() == [100, 100]


@pytest.mark.parametrize(("shared", "expected"), [(False, [[1, 2], [0, 2]]), (True, [[2]])])
def test_a_tested_task_is_never_meta_trained_on(days, recipe, monkeypatch, shared, expected):
    seen, train = [], runner.meta_trained

    def watched(name, tasks, *rest):
        seen.append([task.number for task in tasks])
        return train(name, tasks, *rest)

    monkeypatch.setattr(runner, "meta_trained", watched)
    run_experiments(days, "out", recipe, Scope(2, shared, draws=1, most_shots=1, methods=("no-template",)))
    assert seen == expected


def test_examples_are_nested_training_days_and_episodes_keep_their_labels(days):
    task = split_tasks(days)[0]
    few, more, other = (task.examples(shots, draw, seed=0) for shots, draw in ((2, 0), (5, 0), (2, 1)))
    few_days, more_days, other_days, training = (
        {day.tobytes() for day in part.curves} for part in (few, more, other, task.train)
    )
    assert other_days != few_days < more_days < training
    assert np.bincount(more.labels).tolist() == [5, 5]

    label_of = {day.tobytes(): label for day, label in zip(task.train.curves, task.train.labels, strict=True)}
    for episode in FixedLabelEpisodes([task.train], np.asarray, 12, 2, 6, seed=0):
        shown, asked = ([day.tobytes() for day in episode[key]] for key in ("example_features", "query_features"))
        assert not set(shown) & set(asked)
        assert [label_of[day] for day in shown + asked] == [*episode["example_labels"], *episode["labels"]]


def test_balanced_accuracy_sees_through_an_answer_that_is_always_the_same(days, monkeypatch):
    monkeypatch.setattr(runner.predictors, "nearest", lambda examples, curves, draw: (np.ones(len(curves), int), {}))
    skewed = DatasetDict(days | {"test": days["test"].select([0, 1, 2, 4, *range(6, 18)])})
    cells = run_experiments(skewed, "out", scope=replace(NEAREST, held_out=1))
    assert set(zip(cells["accuracy"], cells["balanced_accuracy"], strict=True)) == {(75, 50)}
    assert sorted(set(cells["shots"])) == [1, 2, 5, 10]  # as far as 12 days a class go


def test_a_stopped_meta_training_goes_on_to_the_same_weights(days, recipe, monkeypatch):
    recipe, scope = replace(recipe, meta_steps=2), Scope(1, draws=1, most_shots=1, methods=("no-template",))
    run_experiments(days, "whole", recipe, scope)
    steps, step = [], MetaTrainer.training_step

    def stops_once(self, *args):
        steps.append(self.state.global_step)
        if steps == [0, 1]:
            raise KeyboardInterrupt
        return step(self, *args)

    monkeypatch.setattr(MetaTrainer, "training_step", stops_once)
    with pytest.raises(KeyboardInterrupt):
        run_experiments(days, "stopped", recipe, scope)
    run_experiments(days, "stopped", recipe, scope)
    assert steps == [0, 1, 1]
    whole, stopped = (Path(name, "models/no-template-without-task1/model.safetensors") for name in ("whole", "stopped"))
    assert whole.read_bytes() == stopped.read_bytes()


def test_finished_cells_are_kept_and_other_runs_are_not_mixed_in(days):
    first = run_experiments(days, "out", scope=replace(NEAREST, held_out=1))
    later = run_experiments(days, "out", scope=NEAREST)
    pd.testing.assert_frame_equal(later[later["task"] == first["task"][0]].reset_index(drop=True), first)
    assert len(later) == 3 * len(first)
    with pytest.raises(InputError, match="a run with other seed"):
        run_experiments(days, "out", Recipe(seed=1), NEAREST)
    with pytest.raises(InputError, match="a run with other data"):
        run_experiments(DatasetDict(days | {"test": days["test"].select(range(17))}), "out", scope=NEAREST)
    with pytest.raises(InputError, match="is not a run of these experiments"):
        run_experiments(days, ".", scope=NEAREST)


def test_the_command_takes_labels_an_exported_dataset_or_injects_faults(shell, office):
    readings = pd.concat([office(name, days=40, seed=seed) for seed, name in enumerate("AB")])
    readings.to_csv("meters.csv", index=False)
    labels = readings.assign(date=readings["timestamp"].dt.normalize())[["meter", "date"]].drop_duplicates()
    labels.assign(label=np.where(labels["date"].dt.day_of_week < 5, "working", "idle")).to_csv(
        "labels.csv", index=False
    )
    assert shell("dataset days meters.csv --labels labels.csv --out days").code == 0
    sources = {"a": "meters.csv --labels labels.csv", "b": "--dataset days", "c": "meters.csv --inject-faults 2"}
    for out, source in sources.items():
        done = shell(f"experiments {source} --method nearest --draws 1 --most-shots 1 --out {out}")
        assert (done.code, done.out) == (0, f"Wrote {out}/tables.md.\n"), done.err
    labelled, exported, injected = (json.loads(Path(out, "experiments.json").read_text())["data"] for out in sources)
    assert labelled == exported != injected

    rows = pd.concat([split.to_pandas() for split in injected_days(["meters.csv"], 2).values()])
    rows = rows[rows["task"].str.contains("/A/")].sort_values("date")
    change = np.abs(np.stack(rows["series"]) - office(days=40)["kwh"].to_numpy().reshape(40, 24)).max(1)
    assert (rows["label"] == "abnormal").sum() == 12
    assert change[rows["label"] == "normal"].max() < 0.01 < np.median(change[rows["label"] == "abnormal"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("meter.csv", "Give one of"),
        ("meter.csv --labels labels.csv", "need a test split"),
        ("meter.csv --inject-faults 13", "13 tasks were asked for"),
        ("--dataset nowhere", "not a folder with Parquet files"),
        ("meter.csv --inject-faults 2 --draws 0", "at least 1"),
    ],
)
def test_bad_command_lines_are_refused(shell, files, line, message):
    done = shell(f"experiments {line} --out out")
    assert (done.code, message in done.err, Path("out").exists()) == (1, True, False), done.err


def test_impossible_protocols_are_refused(days):
    three = days.map(lambda row: {"label": "idle" if row["task"] == "c" else row["label"]})
    for data, scope, message in (
        (three, NEAREST, "same two labels"),
        (days.filter(lambda row: row["task"] == "c"), NEAREST, "needs two tasks"),
        (days, Scope(shared=True), "--held-out from 1 to 2"),
        (days, Scope(methods=("best",)), "no method best"),
    ):
        with pytest.raises(InputError, match=message):
            run_experiments(data, "out", scope=scope)
