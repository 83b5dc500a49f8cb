import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import save_file
from sklearn.utils.estimator_checks import parametrize_with_checks

from gridlm import InputError, MICLClassifier
from gridlm.estimator import CLASSIFIER_FILE, fit_many
from gridlm.modeling.class_prior import estimate_prior


@pytest.fixture
def classifier(tiny_model_dir):
    return MICLClassifier(tiny_model_dir)


@parametrize_with_checks([MICLClassifier()])
def test_scikit_learn_checks(estimator, check, tiny_model_dir):
    check(estimator.set_params(model=str(tiny_model_dir)))


@pytest.mark.parametrize("seed", range(6))
def test_unit_order_and_names_change_nothing(classifier, seed):
    rng = np.random.default_rng(seed)
    shape = [(96,), (24,), (3, 48)][seed % 3]
    examples, days = (rng.gamma(2, 1, (count, *shape)).round(1) for count in (7, 20))
    examples[0, ..., 3] = days[1, ..., :4] = np.nan
    labels, history = np.array([0, 0, 0, 0, 1, 1, 2]), days if seed % 2 else None
    expected = classifier.fit(examples, labels, history).assess(days)

    unit, order = 10.0 ** rng.integers(-9, 9), rng.permutation(7)
    classifier.fit(
        examples[order] * unit, np.array(["窃电", "b", "a"])[labels[order]], None if history is None else days * unit
    )
    probabilities, novelty = classifier.assess(days * unit)
    np.testing.assert_allclose(probabilities[:, ::-1], expected[0], atol=1e-4)
    np.testing.assert_allclose(novelty, expected[1], atol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_company_container_and_channel_order_change_nothing(classifier, seed):
    rng = np.random.default_rng(seed)
    channels, points, classes = rng.integers(1, 4), rng.choice([24, 48, 96, 100]), rng.integers(2, 6)
    examples, days = (rng.normal(1, 1, (count, channels, points)).astype("float32") for count in (classes + 3, 25))
    days[0], days[1], days[2, :, ::3] = 0, 7, np.nan
    labels = np.arange(len(examples)) % classes
    expected = np.column_stack(classifier.fit(examples, labels, days).assess(days))
    np.testing.assert_allclose(expected[:, :-1].sum(1), 1)
    assert ((expected >= 0) & (expected <= 1)).all()

    turned, asked = rng.permutation(channels), rng.integers(len(days), size=9)
    classifier.set_params(batch_size=int(rng.integers(1, 9)))
    classifier.fit(examples[:, turned].tolist(), labels, rng.permutation(days[:, turned]))
    found = classifier.assess(torch.from_numpy(days[asked][:, turned]))
    np.testing.assert_allclose(np.column_stack(found), expected[asked], atol=1e-4)


def test_fitting_many_equals_fitting_each(classifier, make_days):
    tasks = []
    for seed, (shots, classes, history) in enumerate([(1, 2, 30), (3, 4, 200), (2, 1, 10), (2, 3, 0), (5, 2, 0)]):
        days, labels = make_days(200, classes, seed=seed)
        tasks.append((days[: shots * classes], labels[: shots * classes], days[:history]))
    classifier.set_params(class_prior="estimate")
    passes = []
    hook = classifier._model().backbone.register_forward_hook(lambda *_: passes.append(1))
    fitted = fit_many(classifier, tasks)
    hook.remove()
    assert len(passes) == 2  # those with unlabelled days, and those without
    for copy, task in zip(fitted, tasks, strict=True):
        for together, alone in zip(copy.assess(days[:9]), classifier.fit(*task).assess(days[:9]), strict=True):
            np.testing.assert_allclose(together, alone, atol=1e-4)


def test_series_of_other_resolutions_are_compared_at_the_coarser_one(classifier, make_days):
    days, labels = make_days(4)
    hourly = days.reshape(8, 24, 4).mean(2)
    expected = classifier.fit(list(hourly[:4]), labels[:4]).predict_proba(hourly[4:])
    np.testing.assert_allclose(classifier.predict_proba(list(days[4:])), expected, atol=1e-4)
    mixed = classifier.fit(days[:4], labels[:4]).predict_proba([*hourly[4:], days[4, :92], days[5]])
    np.testing.assert_allclose(mixed[:4], expected, atol=1e-4)
    assert mixed[4:].argmax(1).tolist() == [0, 1]


def test_examples_of_unequal_length_and_fifty_classes(classifier, make_days):
    days, labels = make_days(1, classes=50, points=500)
    ragged = pd.Series([day[: 500 - index * 2] for index, day in enumerate(days)])
    assert (classifier.fit(ragged, labels).predict(ragged) == labels).all()


def test_class_prior_follows_bayes_rule(classifier, make_days):
    days, _ = make_days(4)
    equal = classifier.fit(days[:2], ["a", "b"]).predict_proba(days)
    skewed = classifier.set_params(class_prior={"b": 1, "a": 49}).fit(days[:2], ["a", "b"]).predict_proba(days)
    np.testing.assert_allclose(skewed[:, 0] / skewed[:, 1], 49 * equal[:, 0] / equal[:, 1])
    for prior in ({"a": 1}, {"a": 1, "c": 1}, [1, 0], [1, 1, 1], "guess"):
        with pytest.raises(ValueError, match="class_prior"):
            classifier.set_params(class_prior=prior).fit(days[:2], ["a", "b"])


def test_the_prior_is_recovered_from_calibrated_probabilities():
    rng = np.random.default_rng(0)
    values = rng.normal(np.where(np.arange(5000) < 250, 1.5, -1.5))
    rare = torch.from_numpy(3 * values).sigmoid()
    assert estimate_prior(torch.stack([1 - rare, rare], 1))[0, 1] == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("loaded", [False, True])
def test_a_saved_classifier_gives_the_same_results(classifier, build_model, make_days, tmp_path, loaded):
    days, labels = make_days(100)
    classifier.set_params(class_prior="estimate", **({"model": build_model()} if loaded else {}))
    classifier.fit([days[0, :92], *days[1:4]], np.array(["正常", "=odd"])[labels[:4]], days[::3]).save_pretrained(
        tmp_path / "a"
    )
    again = MICLClassifier.from_pretrained((tmp_path / "a").rename(tmp_path / "moved"))
    np.testing.assert_allclose(again.predict_proba(days), classifier.predict_proba(days), atol=1e-6)
    assert again.labels_.tolist() == ["正常", "=odd"] * 2


def test_missing_damaged_and_later_classifiers_are_refused(classifier, make_days, tmp_path):
    with pytest.raises(InputError, match="no saved classifier"):
        MICLClassifier.from_pretrained(tmp_path)
    classifier.fit(*make_days(1)).save_pretrained(tmp_path)
    path = tmp_path / CLASSIFIER_FILE
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["gridlm"]) | {"format_version": 2}
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        MICLClassifier.from_pretrained(tmp_path)
    save_file({"readings": np.zeros(1)}, path, {"gridlm": json.dumps(header)})
    with pytest.raises(InputError, match="Upgrade gridlm"):
        MICLClassifier.from_pretrained(tmp_path)


def test_bad_tasks_are_named(classifier, make_days):
    days, labels = make_days(1, classes=51)
    for examples, names, message in [
        (days, labels, "limit is 50"),
        (days[:3], labels[:2], "3 examples but 2 labels"),
        (days[:2], ["a", None], "missing label"),
        (days[:2], ["a", np.nan], "missing label"),
    ]:
        with pytest.raises(ValueError, match=message):
            classifier.fit(examples, names)
    with pytest.raises(ValueError, match="2 channels, but the examples have 1"):
        classifier.fit(days[:2], labels[:2]).predict(np.ones((1, 2, 96)))
