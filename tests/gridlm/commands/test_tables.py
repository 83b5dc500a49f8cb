from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from gridlm import InputError, tables, write_table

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
