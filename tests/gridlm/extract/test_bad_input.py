"""Tables as people correct them, damaged and oversized files, a full disk and Ctrl-C."""

import csv
import errno
import io
import json
import random
import zipfile
from pathlib import Path

import docx
import pandas as pd
import pytest

import gridlm
from gridlm import tables
from gridlm.cli import main
from gridlm.datasets_scripts import case_rows, paragraphs
from gridlm.datasets_scripts.archive import Skipped, read_archive
from gridlm.datasets_scripts.case_rows import read_rows

PIECES = [*'油位低，。；,;|\t\n"=+-@\\<>&', " ", "SF₆", "1#主变", "𠮷", "fault", "0012", "<r>", '="a"', "“甲”", "it's"]


def fields(path):
    return [row.fields for row in read_rows(Path(path))]


def reasons(path):
    return " ".join(item.reason for item in read_archive([Path(path)]) if isinstance(item, Skipped))


@pytest.mark.parametrize("ending", tables.FORMATS)
def test_any_text_survives_a_table(ending):
    draw = random.Random(0)

    def text():
        lines = "".join(draw.choices(PIECES, k=draw.randint(1, 12))).split("\n")
        return "\n".join(filter(None, map(str.strip, lines))) or "空"

    rows = [{"id": f"00{number}", "fault": text(), "strategy": text()} for number in range(300)]
    rows.append({"id": "q", "fault": '"A" and "B"', "strategy": '"更换"\n-紧固'})
    gridlm.write_table(pd.DataFrame(rows), f"t{ending}")
    assert fields(f"t{ending}") == rows


def test_a_csv_file_that_excel_saved_again(report):
    Path("a.txt").write_text(report().text.replace("3月1日", "3月"), encoding="utf-8")
    [case] = gridlm.extract_cases("a.txt", "cases.csv").cases
    assert case["id"][0].isalpha()
    corrected = case | {"strategy": "更换胶垫。\n复测。"}
    with Path("cases.csv").open("w", encoding="gbk", newline="") as file:
        typed = corrected | {"date": "Mar-21", "voltage_kv": "110", "建议": "请再核对"}
        csv.writer(file, delimiter=";").writerows([typed, typed.values(), [""] * len(typed)])
    found = gridlm.extract_cases(["a.txt", "cases.csv"])
    assert found.cases.to_list() == [corrected]
    assert found.skipped == [("a.txt", "the same text as cases.csv, row 2")]
    assert "建议" in found.remarks[0]
    with pytest.raises(gridlm.InputError, match="has been edited"):
        gridlm.extract_cases("a.txt", "cases.csv")


def test_a_sheet_of_notes_is_passed_over_but_an_unknown_table_is_named():
    sheets = {"notes": [["2021年导出"]], "cases": [["fault", "strategy"], ["渗油", "补油"]], "other": [["问", "答"]]}
    with pd.ExcelWriter("a.xlsx") as book:
        for name, rows in sheets.items():
            pd.DataFrame(rows).to_excel(book, sheet_name=name, header=False, index=False)
    first, second = read_rows(Path("a.xlsx"))
    assert first.fields == {"fault": "渗油", "strategy": "补油"}
    assert "'other'" in second.place
    assert "no column" in second.problem


def test_characters_that_print_nothing_are_dropped():
    Path("a.jsonl").write_text(json.dumps({"\ufeff Fault": "\x1b[32m渗\u200b油\ud800\x1b[0m", "strategy": ["补油", 2]}))
    assert fields("a.jsonl") == [{"fault": "渗油", "strategy": "补油\n2"}]


def test_front_matter_that_never_ends(report, cases_in):
    assert len(cases_in("---\nkind: case\n" + "    x\n" * 60 + report().text)) == 1


def damaged(data, draw):
    place = draw.randrange(1, len(data))
    return data[:place] + draw.choice([b"", draw.randbytes(1) + data[place + 1 :], data[place + 20 :]])


def with_a_damaged_part(data, draw):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(packed, "w") as archive:
        chosen = draw.choice(source.namelist())
        for name in source.namelist():
            part = source.read(name)
            archive.writestr(name, draw.choice([damaged(part, draw), b"<a/>"]) if name == chosen else part)
    return packed.getvalue()


@pytest.mark.parametrize("ending", [*tables.FORMATS, ".docx"])
def test_a_damaged_file_is_read_or_named(report, ending):
    path, draw = Path(f"a{ending}"), random.Random(0)
    if ending == ".docx":
        document = docx.Document()
        document.add_paragraph(report().text)
        document.save(path)
    else:
        gridlm.write_table(pd.DataFrame([report().fields] * 3), path)
    data = path.read_bytes()
    for number in range(40):
        path.write_bytes((with_a_damaged_part if data[:2] == b"PK" and number % 2 else damaged)(data, draw))
        assert list(read_archive([path]))


@pytest.mark.parametrize("ending", [".jsonl", ".csv"])
def test_a_file_cut_inside_a_character_is_never_garbled(ending):
    path = Path(f"a{ending}")
    gridlm.write_table(pd.DataFrame({"fault": ["渗油", "异响"], "strategy": ["补油", "停运检查"]}), path)
    data = path.read_bytes()
    for end in range(len(data) - 14, len(data)):
        path.write_bytes(data[:end])
        first = next(read_archive([path]))
        assert isinstance(first, Skipped) or first.fields == {"fault": "渗油", "strategy": "补油"}


def test_a_table_under_the_name_of_json_lines():
    Path("a.jsonl").write_text("fault,strategy\nleak,refill")
    assert "is not JSON Lines" in reasons("a.jsonl")


@pytest.mark.parametrize("ending", tables.FORMATS)
@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 50), ("MAX_TEXT_BYTES", 50_000)])
def test_tables_past_a_limit_are_refused(monkeypatch, ending, limit, value):
    with pd.option_context("io.excel.xlsx.writer", "xlsxwriter"):
        rows = pd.DataFrame({"fault": ["oil " * 500] * 60, "strategy": "refill"})
        # Unlike write_table, pandas stores a repeated text once, as Excel does.
        rows.to_excel("a.xlsx", index=False) if ending == ".xlsx" else gridlm.write_table(rows, f"a{ending}")
    monkeypatch.setattr(case_rows, limit, value)
    [skipped] = read_archive([Path(f"a{ending}")])
    assert "over the limit" in skipped.reason


def test_a_document_past_the_limit_is_refused_and_other_rows_go_on(report, monkeypatch):
    monkeypatch.setattr(paragraphs, "MAX_LINES", 15)
    gridlm.write_table(pd.DataFrame({"text": ["\n".join(report().lines * 2), report().text]}), "a.jsonl")
    found = gridlm.extract_cases("a.jsonl")
    assert found.cases["source"][:] == ["a.jsonl, line 2"]
    assert "over the limit of 15 lines" in found.skipped[0].reason


def test_an_empty_folder_and_a_link_to_itself():
    Path("in").mkdir()
    with pytest.raises(gridlm.InputError, match="no files to read in 'in'"):
        gridlm.extract_cases("in")
    Path("in/loop.txt").symlink_to("loop.txt")
    assert "no ordinary file" in gridlm.extract_cases("in").skipped[0].reason


@pytest.mark.parametrize("line", ["extract a.jsonl", "evaluate --drafts a.jsonl --references a.jsonl --metrics ter"])
@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(OSError(errno.ENOSPC, "No space left on device"), 1, "Free some space"), (KeyboardInterrupt, 130, "Interrupted")],
)
def test_a_write_that_fails_leaves_the_earlier_result(monkeypatch, capsys, line, error, status, message):
    def run():
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), "--out", "out.jsonl"])
        return stop.value.code, {path: path.read_bytes() for path in Path().iterdir()}

    def fail(_):
        raise error

    Path("a.jsonl").write_text('{"fault": "leak", "strategy": "refill"}')
    _, before = run()
    monkeypatch.setattr(tables, "_as_json", fail)
    assert run() == (status, before)
    assert Path("out.jsonl") in before
    assert message in capsys.readouterr().err
