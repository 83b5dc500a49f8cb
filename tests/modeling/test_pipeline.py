import numpy as np
import pandas as pd
import pytest
from datasets import Dataset
from transformers import pipeline

import gridlm


@pytest.fixture(scope="module")
def task(make_days):
    days, labels = make_days(5, classes=3)
    names = np.array(["早", "noon", "夜"])[labels].tolist()
    return days[6:], names[6:], {"examples": days[:6], "labels": names[:6]}


@pytest.fixture(scope="module")
def pipe(tiny_model_dir):
    return pipeline("time-series-classification", model=str(tiny_model_dir), device="cpu")


def test_ranks_every_label_as_the_estimator_does(pipe, task, tiny_model_dir):
    days, names, examples = task
    results = pipe(days, **examples, unlabelled=days, class_prior="estimate")
    assert [result[0]["label"] for result in results] == names
    classifier = gridlm.MICLClassifier(tiny_model_dir, "estimate").fit(*examples.values(), unlabelled=days)
    scores = [[entry["score"] for entry in result] for result in results]
    np.testing.assert_allclose(scores, -np.sort(-classifier.predict_proba(days)), atol=1e-6)


def test_takes_every_usual_container(pipe, task):
    days, names, examples = task
    for inputs in (days.tolist(), list(days), iter(days), pd.DataFrame(days), Dataset.from_dict({"series": days})):
        assert [result[0]["label"] for result in pipe(inputs, **examples, batch_size=2)] == names
    for single in (days[0], days[0].tolist(), pd.Series(days[0]), {"series": days[0]}):
        assert pipe(single, **examples)[0]["label"] == names[0]
    assert pipe([], **examples) == []


def test_settings_may_be_given_once_and_overridden(tiny_model_dir, task):
    days, _, examples = task
    pipe = pipeline("time-series-classification", model=str(tiny_model_dir), top_k=1, batch_size=4, **examples)
    assert (len(pipe(days)[0]), len(pipe(days, top_k=2)[0]), len(pipe(days, top_k=None)[0])) == (1, 2, 3)


def test_says_what_is_missing(pipe, task):
    with pytest.raises(ValueError, match="pass examples"):
        pipe(task[0])
    with pytest.raises(TypeError, match="not unlabeled"):
        pipe(task[0], **task[2], unlabeled=task[0])


@pytest.mark.weights
def test_defaults_to_the_shipped_model(task):
    days, names, examples = task
    assert [result[0]["label"] for result in pipeline("time-series-classification")(days, **examples)] == names
