import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from gridlm import InputError, read_days
from gridlm.datasets_scripts import grids, meter_queue, tables, workbooks
from gridlm.datasets_scripts.meters import BadMeter, ReadOptions, open_meters

LOAD = np.random.default_rng(0).uniform(0.1, 9, (3, 96)).round(3)
STARTS = pd.date_range("2016-02-12", periods=LOAD.size, freq="15min")
STEP = pd.Timedelta("15min")
CLOCKS = [f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, 1441, 15)]


def long(header, row, step=1):
    return "\n".join([header, *[row(t, v) for t, v in zip(STARTS, LOAD.ravel(), strict=True)][::step]]) + "\n"


def wide(header, labels, keys, separator=","):
    rows = [separator.join([keys(t), *map(str, day)]) for t, day in zip(STARTS[::96], LOAD, strict=True)]
    return "\n".join([separator.join([header, *labels]), *rows]) + "\n"


def comma(value):
    return str(value).replace(".", ",")


def save(folder, text, name="m.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def one(source, **options):
    meters = open_meters(source, ReadOptions(**options))
    (days,) = meters.read()
    return days, meters.summary()


CLEAN = long("timestamp,kwh", lambda t, v: f"{t},{v}")
REGISTER = 5000 + np.r_[0, LOAD.cumsum()]
LAYOUTS = {
    "newest first": long("timestamp,kwh", lambda t, v: f"{t},{v}", -1),
    "no header": CLEAN.split("\n", 1)[1],
    "titles, units and a total": "Report\nFrom,2016-02-12\n\n" + CLEAN.replace("\n", "\n,kWh\n", 1) + "Total,9.5\n",
    "german": long("Datum;Uhrzeit;Wert;Kosten €", lambda t, v: f"{t + STEP:%d.%m.%Y;%H:%M};{comma(v)};0,2"),
    "german ranges": long("Datum;Zeit;Bezug", lambda t, v: f"{t:%d.%m.%y;%H:%M} - {t + STEP:%H:%M};{comma(v)}"),
    "24:00": long("Date,Time,kWh", lambda t, v: f"{t:%d/%m/%Y},{CLOCKS[t.hour * 4 + t.minute // 15 + 1]},{v}"),
    "midnight under the old date": long("Date,Time,kWh", lambda t, v: f"{t:%Y-%m-%d},{t + STEP:%H:%M},{v}"),
    "french": "Identifiant PRM;Date de debut;Date de fin;Unite\n01234567890123;12/02/2016;15/02/2016;W\n"
    + long("Horodate;Valeur", lambda t, v: f"{t + STEP:%Y-%m-%dT%H:%M:%S}+01:00;{v}"),
    "metadata ending in dates": "PRM;Type;Debut;Fin\n0123;Courbe de charge;12/02/2016;15/02/2016\n"
    + long("Horodate;Valeur", lambda t, v: f"{t:%Y-%m-%d %H:%M};{v}"),
    "times with full stops": long("Data;Ora;kWh", lambda t, v: f"{t:%d/%m/%Y;%H.%M};{comma(v)}"),
    "unpadded chinese times": long("时间,电量", lambda t, v: f"{t:%Y年%m月%d日} {t.hour}时{t.minute}分0秒,{v}"),
    "american": long("Date,Start Time,Usage,Cost,Temperature", lambda t, v: f"{t:%m/%d/%Y,%I:%M %p},{v},$0.2,40"),
    "month names": long("Read at|Demand", lambda t, v: f"{t:%a, %d %b %Y %H:%M}|{v} kW"),
    "period numbers": long("Date,Period,kWh", lambda t, v: f"{t:%d-%b-%y},{t.hour * 4 + t.minute // 15 + 1},{v}"),
    "calendar columns": long("Year,Month,Day,Hour,Minute,Load", lambda t, v: f"{t:%Y,%m,%d,%H,%M},{v}"),
    "unix time": long("time,power", lambda t, v: f"{t.timestamp():.0f},{v}"),
    "serial dates": long("time,kwh", lambda t, v: f"{t.timestamp() / 86400 + 25569:.6f},{v}"),
    "import and export rows": long("time,direction,kwh", lambda t, v: f"{t},Export,0.5\n{t},Import,{v}"),
    "multiplier": long("数据时间,表号,倍率,有功功率", lambda t, v: f"{t:%Y年%m月%d日 %H时%M分},007,80,{v / 80}"),
    "a DataFrame's index": pd.DataFrame({"when": STARTS, "x": LOAD.ravel()}).to_csv(),
    "revision dates": long(
        "DATE,REVISION_DATE,TIME,KWH", lambda t, v: f"{t:%Y-%m-%d},{t + 96 * STEP:%Y-%m-%d},{t:%H:%M},{v}"
    ),
    "stream codes": long("Start,Register,Value", lambda t, v: f"{t},7#B1,0.1\n{t},7#E1,{v}"),
    "a date on its first row": long(
        "Date,Time,kWh", lambda t, v: f"{t:%Y-%m-%d}" * (t == t.normalize()) + f",{t:%H:%M},{v}"
    ),
    "a multiplier in the title": "户号：0012  倍率：2\n" + long("时间,电量", lambda t, v: f"{t},{v / 2}"),
    "every row twice": long("timestamp,kwh", lambda t, v: f"{t},{v}\n{t},{v}"),
    "register": long("time,reading", lambda t, v: f"{t},{REGISTER[STARTS.get_loc(t)]}") + f"2016-02-15,{REGISTER[-1]}",
    "wide to 24:00": wide("date", CLOCKS[1:], lambda t: f"{t:%Y-%m-%d}"),
    "wide to 00:00": wide("MPAN,Total,Date", [*CLOCKS[1:-1], "00:00"], lambda t: f"0123,9.9,{t:%d/%m/%Y}"),
    "wide points": wide("户号\t数据日期", [f"P{n}" for n in range(1, 97)], lambda t: f"0012\t{t:%Y%m%d}", "\t"),
    "dates formatted as numbers": wide("date", CLOCKS[:-1], lambda t: f'"{int(f"{t:%Y%m%d}"):,.1f}"'),
    "wide with no header": wide("date", CLOCKS[1:], lambda t: f"{t:%Y-%m-%d}").split("\n", 1)[1],
    "a column for each date": pd.DataFrame(LOAD.T, CLOCKS[:-1], STARTS[::96].date).to_csv(index_label="Time"),
    "nem12": "100,NEM12,201603010900,A,B\n"
    + wide("200,N1,E1B1,1,E1,N1,M,kWh,15", [], lambda t: f"300,{t:%Y%m%d}").replace("\n", ",A\n")
    + "900\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_days(tmp_path, layout):
    days, summary = one(save(tmp_path, LAYOUTS[layout]))
    np.testing.assert_allclose(days.series, LOAD, rtol=1e-5)
    assert list(days.dates.astype(str)) == ["2016-02-12", "2016-02-13", "2016-02-14"]
    assert "3 days from 2016-02-12 to 2016-02-14; no day left out" in summary


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_chinese_headers_and_leading_zeros_survive(tmp_path, encoding):
    days, _ = one(save(tmp_path, LAYOUTS["multiplier"], encoding=encoding))
    assert days.meter == "007"
    np.testing.assert_allclose(days.series, LOAD, rtol=1e-5)


def test_workbook_with_notes_merged_cells_and_phases(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "m.xlsx") as book:
        book.add_worksheet("说明").write(0, 0, "notes")
        sheet, as_date = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.write_row(1, 0, ["日期", "相别"])
        sheet.write_row(1, 2, np.arange(1, 97) / 96, book.add_format({"num_format": "hh:mm"}))
        for day, start in enumerate(STARTS[::96]):
            sheet.merge_range(2 + 3 * day, 0, 4 + 3 * day, 0, start.date(), as_date)
            for phase in range(3):
                sheet.write_row(2 + 3 * day + phase, 1, ["ABC"[phase] + "相", *(LOAD[day] + phase)])
    with pytest.raises(InputError, match="--value"):
        open_meters(tmp_path / "m.xlsx")
    days, _ = one(tmp_path / "m.xlsx", value="C,A")
    assert days.channels == ("C相", "A相")
    np.testing.assert_allclose(days.series, np.stack([LOAD + 2, LOAD], 1), rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "flag", "option", "first"),
    [
        (
            long("time,kwh", lambda t, v: f"0{t.day - 11}/04/2016 {t:%H:%M},{v}"),
            "--date-order",
            {"date_order": "dmy"},
            0,
        ),
        (long("time,kwh,kw", lambda t, v: f"{t},{v},{v + 1}"), "--value", {"value": "kw"}, 1),
        (long("time,kwh", lambda t, v: f'{t},"{v + 1:.3f}"'.replace(".", ",")), "--decimal", {"decimal": "comma"}, 1),
    ],
    ids=["date", "value", "decimal"],
)
def test_an_ambiguity_names_the_option_that_settles_it(tmp_path, text, flag, option, first):
    with pytest.raises(InputError, match=flag):
        open_meters(save(tmp_path, text))
    np.testing.assert_allclose(one(tmp_path / "m.csv", **option)[0].series, LOAD + first, rtol=1e-5)


def test_what_is_missing_is_never_zero_and_is_reported(tmp_path):
    lines = CLEAN.splitlines()
    for line, cell in enumerate(["", "n/a", "inf", "-9999", "about 3"], 1):
        lines[line] = f"{STARTS[line - 1]},{cell}"
    days, summary = one(save(tmp_path, "\n".join([*lines[:100], *lines[150:], f"{STARTS[5]},77"])))
    assert np.isnan(days.series[0]).tolist() == [True] * 6 + [False] * 90
    assert days.left_out == {np.datetime64("2016-02-13"): "only 46 of 96 readings"}
    assert "line 4" in summary
    assert "1 time with conflicting readings" in summary


@pytest.mark.parametrize(("day", "missing"), [("2016-03-27", 4), ("2016-10-30", 0)])
@pytest.mark.parametrize("form", ["offsets", "ends", "local", "utc", "periods"])
def test_days_of_92_and_100_points_keep_the_local_clock(tmp_path, day, missing, form):
    stamps = pd.date_range(day, f"{day} 23:45", freq="15min", tz="Europe/Berlin")
    load = 1 + (stamps.hour * 4 + stamps.minute // 15) % 7
    written = {"ends": stamps + STEP, "local": stamps.tz_localize(None), "utc": stamps.tz_convert("UTC")}
    frame = pd.DataFrame({"time": written.get(form, stamps), "kwh": load})
    if form == "periods":
        frame = pd.DataFrame([[day, *load]], columns=["date", *range(1, len(load) + 1)])
        frame = frame.reindex(columns=["date", *range(1, 101)])
    days, _ = one(save(tmp_path, frame.to_csv(index=False)), timezone="Europe/Berlin" if form == "utc" else None)
    expected = 1.0 + np.arange(96) % 7
    expected[8 : 8 + missing] = np.nan
    np.testing.assert_array_equal(days.series, [expected])


@pytest.mark.parametrize("seed", range(8))
def test_any_order_interval_and_batching_gives_the_same_fleet(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tables, "BATCH_CELLS", 9000)
    monkeypatch.setattr(meter_queue, "MEMORY_BYTES", 10_000)
    monkeypatch.setattr(meter_queue, "SORTED_BYTES", 10_000)
    rng = np.random.default_rng(seed)
    minutes = [1, 5, 10, 15, 20, 30, 60, 15][seed]
    load = rng.normal(1, 2, (20, 2, 1440 // minutes)).astype("float32")
    load[:, :, 1:-1][rng.random(load[:, :, 1:-1].shape) < 0.02] = np.nan
    names = [f"{number:03}" for number in range(20)]
    stamps = pd.date_range("2020-02-28", periods=load[0].size, freq=f"{minutes}min")
    stamps += pd.Timedelta(minutes=minutes * (seed % 2))
    frame = pd.DataFrame({"meter": np.repeat(names, len(stamps)), "time": np.tile(stamps, 20), "kw": load.ravel()})
    frame = [frame, frame.sort_values("time"), frame.sample(frac=1, random_state=seed)][seed % 3].dropna()
    frame.to_parquet(tmp_path / "fleet.parquet")
    wanted = rng.permutation(20)[:18]
    found = list(open_meters(tmp_path / "fleet.parquet").read([names[index] for index in wanted]))
    assert [days.meter for days in found] == [names[index] for index in wanted]
    np.testing.assert_array_equal([days.series for days in found], load[wanted])


@pytest.mark.parametrize("seed", range(3))
def test_damaged_text_gives_days_or_a_message(tmp_path, seed):
    rng = np.random.default_rng(seed)
    for text in LAYOUTS.values():
        data = np.frombuffer(text.encode(), np.uint8)[: rng.integers(1, 6000)].copy()
        data[rng.integers(len(data), size=3)] = rng.choice(list(b'\n",;:0 x'), 3)
        (tmp_path / "m.csv").write_bytes(data.tobytes())
        try:
            message = open_meters(tmp_path / "m.csv").summary()
        except InputError as error:
            message = str(error)
        assert "m.csv" in message


def test_a_folder_joins_months_and_survives_a_bad_file(tmp_path):
    header, *lines = CLEAN.splitlines()
    for name, part in {"a_2016-02-12": lines[:96], "a_2016-02-13": lines[96:], "b": lines}.items():
        save(tmp_path, "\n".join([header, *part]), f"{name}.csv")
    save(tmp_path, "", "c.csv")
    save(tmp_path, "date,label\n2016-02-12,idle\n", "labels.csv")
    meters = open_meters(tmp_path)
    a, b, c = meters.read()
    assert meters.meters == ["a", "b", "c"]
    np.testing.assert_array_equal(a.series, b.series)
    assert isinstance(c, BadMeter)
    assert "no readings found in 'labels'" in meters.summary()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("PAR1 cut", "damaged"),
        ("PK\x03\x04 cut", "workbook"),
        ("<html><table></table></html>", "HTML"),
        (long("time,cost", lambda t, v: f"{t},{v}"), "a cost is not a reading"),
        (long("time,kwh", lambda t, v: f"{t},{comma(v)}"), "line 2: there are more cells"),
        (CLEAN.replace("00:15:00,", '00:15:00,"', 1), "line 3: a quote"),
    ],
    ids=range(7),
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        open_meters(save(tmp_path, content))


def test_limits_on_size_and_expansion(tmp_path, monkeypatch):
    monkeypatch.setattr(grids, "MAX_TEXT_BYTES", 1000)
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 200_000)
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        book.add_worksheet().write("A1", 1)
        book.worksheets()[0].write("XFD1048576", 1)
    with xlsxwriter.Workbook(tmp_path / "repeated.xlsx") as book:
        book.add_worksheet().write_column("A1", ["x" * 10_000] * 20)
    for path in (save(tmp_path, CLEAN), *tmp_path.glob("*.xlsx")):
        with pytest.raises(InputError, match="over the limit"):
            open_meters(path)


def test_read_days_takes_a_frame_with_a_column_for_each_meter():
    days = read_days(pd.DataFrame({"north": LOAD.ravel(), "south": -LOAD.ravel()}, STARTS), meter="columns")
    assert list(days["meter"]) == ["north"] * 3 + ["south"] * 3
    assert str(days[0]["date"]) == "2016-02-12"
    np.testing.assert_allclose(list(days["series"]), np.r_[LOAD, -LOAD], rtol=1e-5)


@pytest.mark.data
def test_every_sample_export_gives_the_clean_values(data_dir):
    expected = pd.read_csv(data_dir / "exports/clean_wide.csv").iloc[:, 1:].to_numpy("float32")
    for path in set((data_dir / "exports").iterdir()) - {data_dir / "exports/labels.csv"}:
        np.testing.assert_array_equal(one(path)[0].series, expected, path.name)


def packed(day, zone, ends=False):
    """Three days under a header of 96 times, each row as long as its day. Also what the middle one should become."""
    rows = []
    for date in pd.date_range(pd.Timestamp(day) - pd.Timedelta(days=1), periods=3):
        stamps = pd.date_range(f"{date:%F}", f"{date:%F} 23:45", freq="15min", tz=zone)
        rows.append([f"{date:%F}", *(1.5 + (stamps.hour * 4 + stamps.minute // 15) % 7)])
    expected = 1.5 + np.arange(96) % 7
    expected[8 : 8 + max(0, 97 - len(rows[1]))] = np.nan
    return [["date", *CLOCKS[ends : 96 + ends]], *rows], expected


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("day", "zone"),
    [("2016-03-27", "Europe/Berlin"), ("2016-10-30", "Europe/Berlin"), ("2021-10-03", "Australia/Sydney")],
)
def test_rows_of_92_and_100_packed_values_keep_the_local_clock(tmp_path, day, zone, form, ends):
    rows, expected = packed(day, zone, ends)
    path = save(tmp_path, "\n".join(",".join(map(str, row)) for row in rows))
    if form == "xlsx":
        pd.DataFrame(rows).to_excel(path := tmp_path / "m.xlsx", header=False, index=False, engine="xlsxwriter")
    days, summary = one(path)
    np.testing.assert_array_equal(days.series, [1.5 + np.arange(96) % 7, expected, 1.5 + np.arange(96) % 7])
    assert "clocks taken to change" in summary


def test_a_packed_row_is_read_alike_from_a_frame():
    (header, *rows), expected = packed("2016-03-27", "Europe/Berlin")
    np.testing.assert_array_equal(one(pd.DataFrame(rows, columns=header))[0].series[1], expected)


def test_an_hour_more_or_less_on_another_day_is_no_clock_change(tmp_path):
    (header, *rows), _ = packed("2016-03-20", "Europe/Berlin")
    short = [header, rows[0], rows[1][:-4], rows[2]]
    days, _ = one(save(tmp_path, "\n".join(",".join(map(str, row)) for row in short)))
    assert np.flatnonzero(np.isnan(days.series[1])).tolist() == [92, 93, 94, 95]
    with pytest.raises(InputError, match="line 2: there are more cells"):
        one(save(tmp_path, "\n".join(",".join(map(str, row)) for row in [header, rows[0] + [1] * 4, *rows[1:]])))


def test_an_old_excel_file():
    """fixtures/meter.xls holds LOAD under a title, with a merged meter cell, real dates and real times to 24:00."""
    days, _ = one(Path(__file__).parents[1] / "fixtures/meter.xls")
    assert (days.meter, str(days.dates[0])) == ("0012", "2016-02-12")
    np.testing.assert_allclose(days.series, LOAD, rtol=1e-5)


def test_the_summary_of_some_meters_reads_no_others():
    meters = open_meters(pd.DataFrame({"a": LOAD.ravel(), "b": LOAD.ravel()}, STARTS), ReadOptions(meter="columns"))
    assert "1 meter, 3 days from 2016-02-12 to 2016-02-14; no day left out; 1 other meter" in meters.summary(["b"])
    assert list(meters.accounts) == ["b"]
