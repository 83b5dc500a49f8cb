import random

import pandas as pd
import pytest

from gridlm import InputError
from gridlm.datasets_scripts.labels import match_meters, read_labels
from gridlm.datasets_scripts.meters import ReadOptions


def read(folder, text, encoding="utf-8", **options):
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    return read_labels(folder / "labels.csv", ReadOptions(**options))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("date,label\n2016-02-03,正常\n2016-02-14,\n2016-02-04,NA\n", "utf-8-sig"),
        ("Label;Note;Date\r\n 正常 ;x;03/02/2016\r\n;;14/02/2016\r\nNA;;04/02/2016\r\n;;\r\n", "utf-16"),
        ("日期，标签\n2016年2月3日，正常\n\n2016年2月4日，NA\n2016年2月4日，NA", "gbk"),
        ("date\tlabel\n42403\t正常\n42414\t\n42404\tNA\n", "utf-8"),
    ],
)
def test_labels_as_people_save_them(tmp_path, text, encoding):
    labels = read(tmp_path, text, encoding)
    assert list(labels["date"].astype(str)) == ["2016-02-03", "2016-02-04"]
    assert (list(labels["label"]), list(labels["line"])) == (["正常", "NA"], [2, 4])
    assert labels["meter"].isna().all()


def test_guards_against_formulas_are_removed(tmp_path):
    labels = read(tmp_path, "meter,date,label\n'=A1,2016-02-03,'-1\n007,2016-02-03,'tis\n", "utf-8-sig")
    assert labels[["meter", "label"]].to_numpy().tolist() == [["=A1", "-1"], ["007", "'tis"]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2016-02-03,a\n2016-02-03,b", "lines 2 and 3: 2016-02-03 is labelled both"),
        ("2016-02-03,idle\n2016-02-04,Idle", "differ only in case"),
        ("2016-02-03,a\n2016-02-30,b", "line 3: '2016-02-30' is not a date"),
        ("03/04/2016,a", "--date-order"),
        ("13/04/2016,a\n04/14/2016,b", "different orders"),
    ],
)
def test_slips_are_refused_with_their_place(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "date,label\n" + rows)


@pytest.mark.parametrize("text", ["date,label\n", "date,label", "meter,date,label\n7,2016-02-03,\n"])
def test_a_file_that_is_not_filled_in_has_no_labels(tmp_path, text):
    assert match_meters(read(tmp_path, text), ["7"]).empty


def test_meter_numbers_that_a_spreadsheet_changed_are_matched():
    labels = read_labels(pd.DataFrame({"meter": [12, "3.30123E+12", "x", None], "date": "2016-02-03", "label": 1}))
    matched = match_meters(labels, ["0012", "3301234567891", "3301299999999"])
    assert matched["meter"].fillna("").tolist() == ["0012", "3301234567891", "x", ""]
    with pytest.raises(InputError, match="line 2: meter 12 could be any of"):
        match_meters(labels, ["0012", "012"])


CHINESE = "正常 异常 停电 窃电 工作日 休息日 检修 是 峰 谷 冬季 A相 II类 瑕疵 負載 跳闸 1号线"
WESTERN = "défaut été férié arrêt Störung Büro Größe Öl día año créé à mäßig € ação 20°C d’été «ok»"


@pytest.mark.parametrize(
    ("words", "encoding"),
    [(CHINESE, "gbk"), (WESTERN, "cp1252"), (f"{CHINESE} {WESTERN}", "utf-8"), (f"{CHINESE} {WESTERN}", "utf-16")],
    ids=["gbk", "cp1252", "utf-8", "utf-16"],
)
def test_a_few_words_are_not_garbled(tmp_path, words, encoding):
    others = random.Random(0)
    for word in words.split():
        labels = [word, others.choice(["normal", word, others.choice(words.split())])]
        text = f"date,label\r\n2016-02-03,{labels[0]}\r\n2016-02-04,{labels[1]}\r\n"
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        options = ReadOptions(encoding="cp1252" if encoding == "cp1252" else None)  # Störung is valid GBK too
        assert read_labels(tmp_path / "labels.csv", options)["label"].tolist() == labels


def test_another_code_page_is_read_when_it_is_named(tmp_path):
    (tmp_path / "labels.csv").write_text("date,label\n2016-02-03,авария\n", encoding="cp1251")
    assert read_labels(tmp_path / "labels.csv", ReadOptions(encoding="cp1251"))["label"].tolist() == ["авария"]


def test_a_file_cut_inside_a_character_is_not_taken_for_another_encoding(tmp_path):
    (tmp_path / "labels.csv").write_bytes("date,label\n2016-02-03,正常\n2016-02-04,异常".encode()[:-2])
    with pytest.raises(InputError, match="cut short"):
        read_labels(tmp_path / "labels.csv")
