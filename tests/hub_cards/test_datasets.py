"""`gridlm dataset`: each builder, its folder as `load_dataset` opens it, and downloads from loopback."""

import io
import json
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset, load_dataset

from gridlm import InputError
from gridlm.datasets_scripts.cambridge import cambridge_dataset
from gridlm.datasets_scripts.labelled_days import labelled_days, split_by_time
from gridlm.datasets_scripts.simulated_days import simulated_days
from gridlm.datasets_scripts.ucr import ucr_dataset

HEADER = "# Invented.\n@problemName Pair\n@timeStamps false\n@classLabel true Up Down\n@data\n"
NAN = np.nan


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def labels_of(split):
    return split.features["label"].int2str(split["label"][:])


def readings(meter, days, start="2024-01-01"):
    """Every reading is its day of the month, and a little."""
    stamps = pd.date_range(start, periods=24 * days, freq="h")
    return pd.DataFrame({"meter": meter, "timestamp": stamps, "kwh": stamps.day + stamps.hour % 2 / 2})


def test_labelled_days_are_split_by_time_within_each_meter(shell):
    meters = pd.concat([readings("0012", 12), readings("B", 6, "2024-03-01"), readings("unlabelled", 3)])
    meters[meters["timestamp"].dt.date != date(2024, 1, 4)].to_csv("meters.csv", index=False)
    rows = [("12", f"2024-01-{day:02}", "奇" if day % 2 else "even") for day in range(11, 0, -1)]
    rows += [("B", f"2024-03-{day:02}", "even") for day in range(1, 6)]
    pd.DataFrame(rows, columns=["meter", "date", "label"]).to_csv("labels.csv", index=False)
    assert "12 train, 3 test" in shell("dataset days meters.csv --labels labels.csv --out days").out
    train, test = load_dataset("days").values()
    assert list(zip(test["task"], test["date"], labels_of(test), strict=True)) == [
        ("0012", date(2024, 1, 10), "even"),
        ("0012", date(2024, 1, 11), "奇"),
        ("B", date(2024, 3, 5), "even"),
    ]
    assert [row["series"][0] for row in train] == [1, 2, 3, 5, 6, 7, 8, 9, 1, 2, 3, 4]
    assert train.features["series"].feature.dtype == "float32"


@pytest.mark.parametrize(
    ("row", "message"),
    [(("A", "2025-01-01", "x"), "line 2: 2025-01-01 is not in A"), (("Z", "2024-01-01", "x"), "no meter Z")],
)
def test_a_label_for_what_is_not_there_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        labelled_days(readings("A", 3), pd.DataFrame([row], columns=["meter", "date", "label"]))


def test_rows_of_one_date_are_never_on_both_sides():
    days = [9, 9, 9, 10, 1, 2, 3, 4, 5, 6]
    splits = split_by_time(Dataset.from_dict({"task": ["A"] * 10, "date": [date(2024, 1, day) for day in days]}))
    assert [day.day for day in splits["test"]["date"]] == [10]


def test_tsv_padding_goes_and_gaps_stay(shell):
    write(
        {
            "ucr/Ragged/Ragged_TRAIN.tsv": "-1\t1\t2\tNaN\n1\t4\t5\t6\n",
            "ucr/Ragged/Ragged_TEST.tsv": "1\t7\tNaN\tNaN\n",
            "ucr/Gappy/Gappy_TRAIN.tsv": "1\t1\tNaN\t3\r\n2\t4\t5\tNaN\r\n",
            "ucr/Adjusted/Gappy/Gappy_TRAIN.tsv": "1\t1\t2\t3\n2\t4\t5\t6\n",
        }
    )
    assert shell("dataset ucr ucr --out sets").code == 0
    train, test = load_dataset("sets").values()
    assert (train["task"][:], labels_of(train)) == (["Gappy", "Gappy", "Ragged", "Ragged"], ["1", "2", "-1", "1"])
    np.testing.assert_equal(train["series"][:], [[1, NAN, 3], [4, 5, NAN], [1, 2], [4, 5, 6]])
    assert test["series"][:] == [[7]]
    assert "Dau et al." in Path("sets/README.md").read_text()


def test_a_set_is_downloaded_by_name_and_its_channels_are_kept(hub):
    files = {"Pair_TRAIN.ts": HEADER + "1,?,3:4,5,6:Up\n1,2:3,4:Down\n", "Pair_TEST.ts": HEADER + "7:8:Down\n"}
    hub.downloads["/Pair.zip"] = zipped(files | {"__MACOSX/._Pair_TEST.ts": "\0", "Pair_TRAIN.arff": "?"})
    train, test = ucr_dataset("Pair", url=hub.url + "/{name}.zip").values()
    np.testing.assert_equal(train["series"][:], [[[1, NAN, 3], [4, 5, 6]], [[1, 2], [3, 4]]])
    assert (labels_of(train), labels_of(test)) == (["Up", "Down"], ["Down"])
    with pytest.raises(InputError, match=r"Other\.zip could not be downloaded \(HTTP Error 404"):
        ucr_dataset("Other", url=hub.url + "/{name}.zip")


def test_cut_and_oversized_archives_are_refused(hub, monkeypatch):
    whole = zipped({"Big_TRAIN.tsv": "1\t2\n" * 10_000})
    hub.downloads |= {"/cut.zip": whole[:-30], "/whole.zip": whole}
    with pytest.raises(InputError, match="cut short"):
        ucr_dataset(f"{hub.url}/cut.zip")
    for limit in (len(whole) - 1, len(whole) + 1):  # as it comes, and once unpacked
        monkeypatch.setattr("gridlm.datasets_scripts.public_files.MAX_BYTES", limit)
        with pytest.raises(InputError, match="more than the limit"):
            ucr_dataset(f"{hub.url}/whole.zip")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("A_TRAIN.tsv", "", "has no series"),
        ("A_TRAIN.tsv", "1\t2\t3\n1\t2", "line 2 has no label, or another shape"),
        ("A_TRAIN.tsv", "1\t2\tx", "line 1 has a value that is no number"),
        ("A_TRAIN.tsv", "1\t2\t1e99", "infinite"),
        ("A_TRAIN.tsv", "1,2,3", "no values"),
        ("A_TRAIN.ts", HEADER + "1,2:Up\n1,2", "line 7 does not end in one of the header's labels"),
        ("A_TRAIN.ts", HEADER + "1,2:3:Up", "unequal length"),
        ("A_TRAIN.ts", "@targetLabel true\n@data\n1,2:0.5", "no class labels"),
        ("a.tsv", "1\t2", "no file named like"),
    ],
)
def test_a_bad_ucr_file_is_named_and_nothing_is_written(shell, name, text, message):
    write({name: text})
    result = shell(f"dataset ucr {name} --out sets")
    assert (result.code, Path("sets").exists()) == (1, False)
    assert name in result.err
    assert message in result.err


def test_the_cambridge_archive_is_the_same_downloaded_or_from_a_folder(hub, shell):
    def year(start, days, zeros=()):
        rows = readings("", days, start).drop(columns="meter").set_axis(["datetime", "equipment load [kWh]"], axis=1)
        rows.iloc[list(zeros), 1] = 0
        return rows.to_csv(index=False)

    home = "archive/building_data/processed_data/UCam_Building_"
    files = {
        f"{home}b1/electricity/2018.csv": year("2018-12-29", 3, zeros=[5]),
        f"{home}b1/electricity/2019.csv": year("2019-01-01", 3, zeros=range(24)),
        f"{home}b1/gas/2019.csv": "not electricity",
        f"{home}b2/electricity/2019.csv": year("2019-01-01", 2, zeros=range(48)),
    }
    write(files)
    hub.downloads["/HEAD.zip"] = zipped(files)
    assert shell(f"dataset cambridge {hub.url}/HEAD.zip --out cambridge").code == 0
    downloaded, local = load_dataset("cambridge"), cambridge_dataset("archive")
    np.testing.assert_equal(downloaded["train"].to_dict(), local["train"].to_dict())
    assert [day.day for day in local["train"]["date"]] == [29, 30, 31, 2]
    assert labels_of(local["train"]) == ["weekend", "weekend", "weekday", "weekday"]
    assert np.flatnonzero(np.isnan(local["train"][0]["series"])).tolist() == [5]
    assert "Langtry and Choudhary" in Path("cambridge/README.md").read_text()


def test_a_simulated_dataset_is_published_and_its_card_loads_it(hub, shell, run_card):
    shell("dataset simulated --meters 2 --days 20 --points 24 --seed 3 --license cc0-1.0 --out train")
    write({"train/data/private.parquet": "a secret", "train/meters.csv": "a secret"})
    assert "Left out: data/private.parquet, meters.csv" in shell("publish train org/days").out
    repo = hub.repos["dataset", "org/days"]
    assert (repo.private, list(repo.files)) == (True, ["README.md", "data/test.parquet", "data/train.parquet"])
    assert b"license: cc0-1.0" in repo.files["README.md"]
    loaded, built = run_card("org/days").dataset, simulated_days(2, 20, 24, seed=3)
    assert loaded.num_rows == {"train": 32, "test": 8}
    assert loaded["test"].features == built["test"].features
    assert loaded["test"].to_dict() == built["test"].to_dict() != simulated_days(2, 20, 24)["test"].to_dict()
    assert set(labels_of(loaded["train"])) == {"normal", "abnormal"}


def test_a_card_cannot_reach_outside_its_folder(shell):
    shell("dataset simulated --meters 1 --days 10 --out days")
    Path("days/data/test.parquet").rename("test.parquet")
    card = Path("days/README.md")
    card.write_text(card.read_text().replace("data/test", "../test"))
    assert "no Parquet file in the folder" in shell("publish days org/days").err


def test_cases_are_split_by_report_and_name_no_path(shell, tmp_path):
    rows = [{"report": f"r{n // 2}", "fault": f"{n}号主变漏油", "strategy": "更换密封垫"} for n in range(60)]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert shell("dataset cases --out cases", tmp_path / "cases.jsonl").code == 0
    train, test = load_dataset("cases").values()
    assert len(train) + len(test) == 60
    assert len(train) > len(test) > 0
    assert not set(train["report"]) & set(test["report"])
    assert tmp_path.name not in str(train.to_dict())


@pytest.mark.parametrize(
    "line",
    ["days meters.csv", "ucr", "simulated a.csv", "cases a.docx --seed 1", "cambridge a b", "simulated --days 0"],
)
def test_options_that_do_not_fit_are_refused(hub, shell, line):
    result = shell(f"dataset {line} --out days")
    assert (result.code, hub.requests) == (1, [])
    assert "takes" in result.err or "Ask for" in result.err


def test_an_existing_folder_is_kept(shell):
    write({"days/mine.txt": "mine"})
    assert "already exists" in shell("dataset simulated --out days").err
    assert [path.name for path in Path("days").iterdir()] == ["mine.txt"]


def test_the_manuals_example_runs(hub):
    page = (Path(__file__).parents[2] / "docs/datasets.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], {})
    assert load_dataset("invented").num_rows == {"train": 192, "test": 48}
