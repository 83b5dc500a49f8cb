import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

COMMANDS = [
    "classify meter.csv --labels labels.csv --out out.csv",
    "suggest meter.csv --labels labels.csv --out out.csv",
    "evaluate meter.csv --labels labels.csv --out out.csv",
]


def assert_refused(result, message):
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert message in result.err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
@pytest.mark.parametrize("name", ["meter.csv", "labels.csv"])
@pytest.mark.parametrize(
    "content",
    [b"", b"PAR1 cut", b"PK\x03\x04 cut", b"%PDF-1.7", bytes(range(256)) * 9, b"1" * 2_000_000, b"," * 50_000],
    ids=["empty", "parquet", "xlsx", "pdf", "binary", "one cell", "commas"],
)
def test_a_file_of_the_wrong_kind_is_named(run, files, command, name, content):
    Path(name).write_bytes(content)
    assert_refused(run(command), name)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
@pytest.mark.parametrize("columns", [{"kwh": np.nan}, {"kwh": np.inf}, {"kwh": 1e39}, {"multiplier": 1e38}], ids=str)
def test_a_meter_with_no_finite_reading_is_refused(run, files, office, command, columns):
    office().assign(**columns).to_csv("meter.csv", index=False)
    assert_refused(run(command), "reading")


@pytest.mark.parametrize("level", [0, 5])
def test_a_constant_meter_is_not_given_classes(run, files, office, level):
    office().assign(kwh=level).to_csv("meter.csv", index=False)
    assert_refused(run(COMMANDS[0]), "all have the same readings")


def test_infinite_readings_are_gaps(run, files, office):
    for name, gap in {"nan": np.nan, "inf": -np.inf}.items():
        office().assign(kwh=office()["kwh"].mask(np.arange(504) % 50 == 1, gap)).to_csv("meter.csv", index=False)
        assert run(f"classify meter.csv --labels labels.csv --out {name}.csv").code == 0
    pd.testing.assert_frame_equal(pd.read_csv("nan.csv"), pd.read_csv("inf.csv"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_and_not_half_read(run, files):
    os.mkfifo("piped")
    assert_refused(run("suggest piped"), "is a pipe")


def edit_config(**changes):
    def edit(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def fill_with_nan(folder):
    path = folder / "model.safetensors"
    save_file({name: weight * np.nan for name, weight in load_file(path).items()}, path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_config(format_version=2), "Upgrade gridlm"),
        (edit_config(model_type="gpt2"), "no load classifier"),
        (edit_config(embedding_size="x"), "damaged"),
        (lambda folder: os.truncate(folder / "config.json", 30), "config.json"),
        (lambda folder: os.truncate(folder / "model.safetensors", 9000), "damaged"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "model.safetensors"),
        (fill_with_nan, "NaN"),
    ],
    ids=["later", "another kind", "wrong type", "config cut", "weights cut", "only a pickle", "nan"],
)
def test_a_bad_checkpoint_gets_one_message(shell, files, model, damage, message):
    damage(Path(shutil.copytree(model, "broken")))
    assert_refused(shell(f"{COMMANDS[0]} --model ./broken"), message)
