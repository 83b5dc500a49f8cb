from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from gridlm.cli import main

LABELS = {"2024-01-02": "working", "2024-01-10": "working", "2024-01-06": "idle", "2024-01-14": "idle"}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def office():
    """Readings of an invented office that works on weekdays."""

    def build(meter="A", days=21, start="2024-01-01", size=1.0, seed=0, points=24):
        stamps = pd.date_range(start, periods=days * points, freq=pd.Timedelta(days=1) / points)
        busy = (stamps.day_of_week < 5) & (stamps.hour >= 8) & (stamps.hour < 18)
        load = (1 + 4 * busy) * np.random.default_rng(seed).lognormal(0, 0.05, len(stamps))
        return pd.DataFrame({"meter": meter, "timestamp": stamps, "kwh": load.round(3) * size})

    return build


@pytest.fixture
def labels_of():
    """Two working and two idle days of each of these offices."""

    def build(*meters):
        rows = [(meter, date, label) for meter in meters for date, label in LABELS.items()]
        return pd.DataFrame(rows, columns=["meter", "date", "label"])

    return build


@pytest.fixture
def files(office, labels_of):
    """meter.csv and labels.csv, of one office."""
    office().to_csv("meter.csv", index=False)
    labels_of("A").drop(columns="meter").to_csv("labels.csv", index=False)


@pytest.fixture
def model(tiny_model_dir):
    return str(tiny_model_dir)


@pytest.fixture
def shell(capsys):
    """Run a command line in this process."""

    def run(line, *more):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *more])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def run(shell, model):
    """Run a command line with the tiny model."""
    return lambda line: shell(line, "--model", model)
