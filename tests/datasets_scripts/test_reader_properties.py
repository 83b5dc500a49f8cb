"""Seeded: whatever mix of conventions a file is written in, it reads back as it was, or is refused."""

import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gridlm import InputError
from gridlm.datasets_scripts import meter_scan
from gridlm.datasets_scripts.labels import match_meters, read_labels
from gridlm.datasets_scripts.meters import open_meters

DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"]


def write(rng, rows, path, **options):
    separator = rng.choice(",;\t|")
    text = rows.to_csv(
        index=False,
        sep=separator,
        decimal="," if separator == ";" else ".",
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([0, 1]),
        **options,
    )
    path.write_bytes(
        (rng.choice(["", "Export\n\n"]) + text).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "gbk"]))
    )
    return path


@pytest.mark.parametrize("seed", range(30))
def test_meter_files_read_back(tmp_path, seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    minutes, meters = rng.choice([10, 15, 30, 60]), ["007", "010", "北区2"][: rng.randint(1, 3)]
    first = pd.Timestamp(rng.randint(2001, 2040), rng.randint(1, 12), rng.randint(11, 27))
    load = numbers.normal(1, 2, (len(meters), 4, 1440 // minutes)) * 10 ** rng.randint(0, 4)
    load = load.round(2)
    load[:, :, 1::17] = np.nan
    stamps = pd.date_range(first, periods=load[0].size, freq=f"{minutes}min")
    meter, date, time, value = rng.choice([("meter", "date", "time", "kWh"), ("表号", "日期", "时间", "电量")])
    days = pd.DataFrame(
        {meter: np.repeat(meters, len(stamps)), date: [*stamps.strftime(rng.choice(DATES))] * len(meters)}
    )
    clocks = [*stamps.strftime("%H:%M")] * len(meters)
    if rng.random() < 0.5:
        rows = days.assign(**{time: clocks, value: load.ravel()}).sample(frac=1, axis=1, random_state=seed)
    else:
        points = load.shape[2]
        wide = pd.DataFrame(load.reshape(-1, points), columns=clocks[:points])
        rows = pd.concat([days[::points].reset_index(drop=True), wide], axis=1)
    rows = rng.choice([rows, rows[::-1], rows.sample(frac=1, random_state=seed)])

    found = {days.meter: days for days in open_meters(write(rng, rows, tmp_path / "m.csv", na_rep="")).read()}
    assert sorted(found) == meters
    np.testing.assert_array_equal([found[name].series for name in meters], load.astype("float32"))
    assert {days.dates[0] for days in found.values()} == {np.datetime64(first, "D")}


@pytest.mark.parametrize("seed", range(20))
def test_label_files_read_back(tmp_path, seed):
    rng = random.Random(seed)
    dates = pd.date_range(f"{rng.randint(2001, 2040)}-{rng.randint(1, 12)}-{rng.randint(9, 28)}", periods=6)
    words = ["正常", "疑似窃电", "idle day", "a,b;c", 'the "odd" one', "0", "1.5", "NA", "None"]
    rows = pd.DataFrame({"meter": rng.choices(["007", "12"], k=6), "date": dates, "label": rng.choices(words, k=6)})
    path = write(rng, rows.sample(frac=1, axis=1, random_state=seed), tmp_path / "l.csv", date_format=rng.choice(DATES))
    assert read_labels(path)[list(rows)].to_numpy().tolist() == rows.to_numpy().tolist()


@pytest.mark.parametrize("form", ["parquet", "xlsx", "xls"])
def test_damaged_binary_files_give_days_or_a_message(tmp_path, form):
    whole = io.BytesIO((Path(__file__).parents[1] / "fixtures/meter.xls").read_bytes() if form == "xls" else b"")
    rows = pd.DataFrame({"time": pd.date_range("2016-02-12", periods=48, freq="h"), "kwh": np.arange(48) % 7})
    if form != "xls":
        rows.to_parquet(whole) if form == "parquet" else rows.to_excel(whole, engine="xlsxwriter")
    rng = np.random.default_rng(0)
    for turn in range(60):
        data = np.frombuffer(whole.getvalue(), np.uint8).copy()
        data[rng.integers(len(data), size=3)] = rng.integers(256, size=3)
        (tmp_path / "damaged").write_bytes(data[: rng.integers(len(data)) if turn % 4 == 0 else None].tobytes())
        try:
            message = open_meters(tmp_path / "damaged").summary()
        except InputError as error:
            message = str(error)
        assert "damaged" in message


def test_a_meter_past_the_limit_is_refused_before_it_is_held(monkeypatch):
    monkeypatch.setattr(meter_scan, "MAX_READINGS", 47)
    with pytest.raises(InputError, match="limit of 47 readings"):
        open_meters(pd.DataFrame({"time": pd.date_range("2016-02-12", periods=48, freq="h"), "kwh": 1.5}))


def test_many_long_meter_numbers_are_matched_after_a_spreadsheet_rounded_them():
    meters = [str(3301234567890123456789 + number * 10**9) for number in range(3000)]
    rounded = [name[:15] + "0" * 7 for name in meters]
    labels = read_labels(pd.DataFrame({"meter": rounded, "date": "2016-02-03", "label": "a"}))
    assert match_meters(labels, meters)["meter"].tolist() == meters
