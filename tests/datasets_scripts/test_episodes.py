import numpy as np
import pytest
from datasets import ClassLabel, Dataset

from gridlm import InputError
from gridlm.datasets_scripts.episodes import Episodes, EpisodeSettings
from gridlm.datasets_scripts.faults import Fault
from gridlm.datasets_scripts.simulator import KINDS, simulate_meter
from gridlm.datasets_scripts.task_maker import TaskMaker
from gridlm.datasets_scripts.tasks import Meter, Task, tasks_from_dataset
from gridlm.modeling.series_features import extract_features


def rounded_meter(seed, days=400):
    dates = np.datetime64("2021-03-01") + np.arange(days)
    return Meter.from_days(dates, simulate_meter(np.random.default_rng(seed), days, 48, "office").round(1))


@pytest.mark.parametrize("kind", KINDS)
def test_simulated_meters_are_reproducible(kind):
    first, second = (simulate_meter(np.random.default_rng(1), 30, 96, kind) for _ in range(2))
    assert first.shape == (30, 96)
    assert np.array_equal(first, second)
    assert kind == "solar" or first.min() > 0


def test_faults_change_days_and_leave_their_input():
    rng = np.random.default_rng(0)
    days = simulate_meter(rng, 5, 24, "household")
    before = days.copy()
    faulty = np.array([Fault.draw(rng).apply(rng, days) for _ in range(300)])
    assert np.array_equal(days, before)
    assert np.isfinite(faulty).all()
    assert (faulty != days).any(2).mean() > 0.98


def test_dithering_removes_the_rounding_grid():
    meter = rounded_meter(0)
    assert meter.step == pytest.approx(0.1, abs=1e-4)
    days = meter.dithered(np.random.default_rng(0), np.arange(50))
    assert np.abs(days - meter.series[:50]).max() <= 0.0501
    assert np.abs(days - days.round(1)).mean() == pytest.approx(0.025, abs=0.003)


@pytest.mark.parametrize("family", TaskMaker().families)
@pytest.mark.parametrize("days", [0, 25, 400])
def test_every_family_gives_usable_tasks_however_little_data_there_is(family, days):
    maker = TaskMaker([rounded_meter(0, days)] if days else [], augment=days != 25)
    for seed in range(4):
        task = maker(np.random.default_rng(seed), family)
        assert np.bincount(task.labels[task.labels >= 0], minlength=2).min() >= 4
        assert extract_features(task.series).isfinite().all()


def test_episodes_shuffle_names_and_never_ask_about_an_example():
    task = Task("labelled", np.arange(60.0), np.arange(60) % 3)
    settings = EpisodeSettings(novelty_share=0)
    episodes = Episodes([(1, [task])], lambda rows: np.stack([np.ones(60), rows], 1)[:, None], 60, 4, settings)
    namings = set()
    for episode in episodes:
        shown, asked = (episode[name][:, 0, 1].astype(int) for name in ("example_features", "query_features"))
        assert not set(shown) & set(asked)
        naming = {
            *zip(shown % 3, episode["example_labels"], strict=True),
            *zip(asked % 3, episode["labels"], strict=True),
        }
        assert len(naming) == 3
        namings.add(frozenset(naming))
    assert len(namings) == 6
    assert np.array_equal(episodes[7]["query_features"], episodes[7]["query_features"])


def test_a_labelled_dataset_gives_one_task_per_meter():
    rows = {"meter": list("aaaaaabbbb"), "label": [0, 0, 2, 2, 1, -1, 0, 0, 0, 1], "series": [[1.0, None]] * 10}
    (task,) = tasks_from_dataset(Dataset.from_dict(rows).cast_column("label", ClassLabel(names=list("xyz"))))
    assert task.labels.tolist() == [0, 0, 1, 1, -1]
    assert np.isnan(task.series[0][1])
    with pytest.raises(InputError, match="needs the columns series and label"):
        tasks_from_dataset([{"values": [1], "label": 0}])
