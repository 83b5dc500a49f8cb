import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from gridlm import InputError, tables, write_table
from gridlm.outputs import check_outputs, write_result

TEXTS = ["=1+1", "+86", "-x", "@SUM(A1)", "<r>x</r>", "{=A1}", "https://example.org", "0012", "窃电"]
ROWS = pd.DataFrame({"label": TEXTS, "value": -1.5})


def sheets(path):
    book = CalamineWorkbook.from_path(path)
    return [book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names]


def test_csv_has_a_byte_order_mark_and_no_formulas():
    write_table(ROWS, "t.csv")
    assert Path("t.csv").read_bytes().startswith(b"\xef\xbb\xbflabel,value")
    back = pd.read_csv("t.csv")
    assert back["label"].tolist() == ["'" + text for text in TEXTS[:4]] + TEXTS[4:]
    assert (back["value"] == -1.5).all()


def test_workbook_keeps_text_as_text():
    write_table(ROWS, "t.xlsx")
    assert sheets("t.xlsx") == [[["label", "value"], *([text, -1.5] for text in TEXTS)]]


def test_workbook_goes_on_in_a_new_sheet_when_one_is_full(monkeypatch):
    monkeypatch.setattr(tables, "SHEET_ROWS", 3)
    write_table(pd.DataFrame({"n": [1, 2, 3], "gap": [np.nan, 1, 1]}), "t.xlsx")
    assert sheets("t.xlsx") == [[["n", "gap"], [1, ""], [2, 1]], [["n", "gap"], [3, 1]]]


@pytest.mark.parametrize(
    ("name", "read"), [("t.csv", pd.read_csv), ("t.tsv", pd.read_table), ("t.parquet", pd.read_parquet)]
)
def test_pieces_make_one_table(name, read):
    with tables.open_table(Path(name)) as add:
        add(pd.DataFrame({"n": [1]}))
        add(pd.DataFrame({"n": [2, 3]}))
    assert read(name)["n"].tolist() == [1, 2, 3]


def test_unknown_format_is_refused():
    with pytest.raises(InputError, match=r"End it in \.csv"):
        write_table(ROWS, "t.doc")


DRAFTS = pd.DataFrame(
    {
        "fault": ["油位低", "1/2 风机不转"],
        "strategy": ["补油", None],
        "score": [0.25, np.nan],
        "date": pd.to_datetime(["2021-03-09", None]),
        "sources": [[{"id": "甲", "similarity": np.float32(0.5)}], []],
    }
)


def test_json_lines_keep_lists_dicts_and_gaps():
    write_table(DRAFTS, "t.jsonl")
    first, second = Path("t.jsonl").read_text(encoding="utf-8").splitlines()
    assert first == (
        '{"fault": "油位低", "strategy": "补油", "score": 0.25, "date": "2021-03-09", '
        '"sources": [{"id": "甲", "similarity": 0.5}]}'
    )
    assert json.loads(second) == {"fault": "1/2 风机不转", "strategy": None, "score": None, "date": None, "sources": []}


def test_lists_are_json_in_a_spreadsheet():
    write_table(DRAFTS, "t.csv")
    write_table(DRAFTS, "t.xlsx")
    expected = ['[{"id": "甲", "similarity": 0.5}]', "[]"]
    assert pd.read_csv("t.csv")["sources"].tolist() == [row[-1] for row in sheets("t.xlsx")[0][1:]] == expected


def test_text_too_long_for_a_cell_is_refused_and_not_cut():
    with pytest.raises(InputError, match="Row 2 has a text of 40,000"):
        write_table(pd.DataFrame({"text": ["油" * 40_000]}), "t.xlsx")
    assert not Path("t.xlsx").exists()


@pytest.mark.parametrize("ending", tables.FORMATS)
def test_a_result_is_replaced_only_while_untouched(ending):
    path = Path(f"drafts{ending}")
    write_result(DRAFTS.assign(strategy="旧"), path)
    write_result(DRAFTS, path)
    write_table(DRAFTS[:1], path)  # somebody deletes a row
    edited = path.read_bytes()
    with pytest.raises(InputError, match="has been edited"):
        write_result(DRAFTS, path)
    assert path.read_bytes() == edited
    with pytest.raises(InputError, match="not an earlier result"):
        check_outputs([], [path.rename(f"sent{ending}")])
    write_result(DRAFTS, path)


@pytest.mark.parametrize("ending", tables.FORMATS)
def test_classified_days_are_replaced(ending):
    write_table(pd.DataFrame({"meter": ["a"], "confidence": [0.5]}), f"days{ending}")
    write_result(DRAFTS, f"days{ending}")
    assert Path(f".days{ending}.sha256").exists()
