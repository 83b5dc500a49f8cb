"""What the trained checkpoint must get right, on invented days."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import gridlm
from gridlm import MICLClassifier

weights = pytest.mark.weights


@pytest.fixture(scope="module")
def office():
    """100 working days and 40 idle ones, each a little different."""
    rng, hours = np.random.default_rng(0), np.arange(96) / 4
    working = np.arange(140) % 7 < 5
    opens, closes = rng.normal([[[8]], [[17]]], 0.3, (2, 140, 1))
    occupied = working[:, None] / (1 + np.exp(2 * (opens - hours))) / (1 + np.exp(2 * (hours - closes)))
    days = (10 + 30 * occupied) * rng.lognormal(0, 0.06, (140, 1)) * rng.lognormal(0, 0.04, (140, 96))
    return days, np.where(working, "working", "idle")


def test_the_folder_is_small_and_holds_no_copy_of_the_code():
    files = list(Path(gridlm.DEFAULT_MODEL).iterdir())
    assert {file.name for file in files} == {"README.md", "config.json", "model.safetensors"}
    assert sum(file.stat().st_size for file in files) < 10e6


@weights
def test_passes_the_scikit_learn_checks():
    results = check_estimator(MICLClassifier(), on_skip=None)
    assert {result["status"] for result in results} <= {"passed", "skipped"}


@weights
@pytest.mark.parametrize("unlabelled", [False, True])
def test_one_example_each_is_enough_despite_gaps_and_clock_changes(office, unlabelled):
    days, labels = office
    classifier = MICLClassifier().fit(days[[0, 5]], labels[[0, 5]], days[:70] if unlabelled else None)
    days, labels = days[70:], labels[70:]
    gappy = days.copy()
    gappy[:, 50:56] = np.nan
    for queries in (days, gappy, list(np.delete(days, [8, 9, 10, 11], 1)), list(days.reshape(70, 24, 4).mean(2))):
        assert (classifier.predict(queries) == labels).all()
        assert classifier.novelty(queries).mean() < 0.5


@weights
@pytest.mark.parametrize("shots", [1, 5])
@pytest.mark.parametrize("unlabelled", [False, True])
def test_normal_days_alone_rank_faults_first(office, shots, unlabelled):
    normal = office[0][office[1] == "working"]
    faults = normal[:6] * np.array([0, 0.3, 3, 1000, 1, 1])[:, None]
    faults[4, 44:56], faults[5] = 0, np.roll(faults[5], 40)
    days = np.concatenate([normal[6:], faults])
    novelty = MICLClassifier().fit(days[:shots], ["normal"] * shots, days if unlabelled else None).novelty(days)
    assert novelty[-6:].min() > np.quantile(novelty[:-6], 0.95)


@weights
def test_rare_faults_are_found_and_their_share_estimated(office):
    days = office[0].copy()
    faulty = np.arange(140) % 28 == 1
    days[faulty, 40:60] *= 0.1
    rows = [0, 2, 5, 1]
    classifier = MICLClassifier(class_prior="estimate").fit(days[rows], faulty[rows], days)
    assert (classifier.predict(days) == faulty).all()
    assert classifier.class_prior_[1] == pytest.approx(faulty.mean(), abs=0.02)


@weights
def test_a_fault_on_one_phase_shows(office):
    rng, normal = np.random.default_rng(1), office[0][office[1] == "working"]
    phases = normal[:, None] * rng.lognormal(0, 0.05, (100, 3, 96))
    faulty = np.arange(100) % 2 == 1
    phases[faulty] *= np.array([1.15, 0.7, 1.15])[:, None]  # the total stays as it was
    assert MICLClassifier().fit(phases[:4], faulty[:4]).score(phases[4:], faulty[4:]) > 0.95


@weights
def test_fifty_customers():
    rng = np.random.default_rng(0)
    profiles = rng.lognormal(0, 0.5, (50, 12)).repeat(8, 1)
    examples, queries = profiles * rng.lognormal(0, 0.1, (2, 50, 96))
    assert MICLClassifier().fit(examples, np.arange(50)).score(queries, np.arange(50)) > 0.95


@weights
@pytest.mark.parametrize(("classes", "shots", "points"), [(12, 1, 96), (2, 300, 24), (3, 2, 5000)])
def test_many_classes_many_examples_and_long_series(make_days, classes, shots, points):
    examples, queries = make_days(shots, classes, points), make_days(4, classes, points, seed=1)
    assert MICLClassifier().fit(*examples).score(*queries) > 0.95
