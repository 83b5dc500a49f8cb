import json
import shutil
import subprocess
import textwrap
import zipfile
from pathlib import Path

import docx
import pandas as pd
import pypdfium2
import pytest
from docx.oxml import OxmlElement
from PIL import Image
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

import gridlm
from gridlm.cli import main
from gridlm.datasets_scripts import word_files


def write_docx(lines, path):
    document = docx.Document()
    for line in lines:
        document.add_paragraph(line)
    document.save(path)


def write_pdf(lines, path, **options):
    """Three narrow lines a page, so that sentences cross pages, under a running head."""
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    canvas, wrapped = Canvas(path, **options), [part for line in lines for part in textwrap.wrap(line, 28)]
    for start in range(0, len(wrapped), 3):
        canvas.setFont("STSong-Light", 12)
        for row, line in enumerate(["检修资料汇编", *wrapped[start : start + 3], f"- {start // 3 + 1} -"]):
            canvas.drawString(50, 800 - 20 * row, line)
        canvas.showPage()
    canvas.save()


def assert_reads_as(path, made):
    [case] = gridlm.extract_cases(path).cases
    assert {role: case[role] for role in made.fields} == made.fields


def test_word(report):
    write_docx(report().lines, "a.docx")
    assert_reads_as("a.docx", report())


def test_word_form_with_a_tracked_insertion(report):
    document = docx.Document()
    table = document.add_table(0, 2)
    for label, text in zip(["故障\n现象", "检查情况", "原因分析", "处理措施"], report().fields.values(), strict=True):
        cells = table.add_row().cells
        cells[0].text, cells[1].text = label, text
    run, insertion = cells[1].paragraphs[0].runs[0]._r, OxmlElement("w:ins")
    run.addprevious(insertion)
    insertion.append(run)
    document.save("a.docx")
    assert_reads_as("a.docx", report())


def test_pdf(report):
    write_pdf(report().lines, "a.pdf")
    assert_reads_as("a.pdf", report())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_text_as_windows_saves_it(report, encoding):
    Path("a.txt").write_text(report().text.replace("\n", "\n　　"), encoding=encoding, newline="\r\n")
    assert_reads_as("a.txt", report())


def test_markdown(report):
    made = report(headings=["## 故障情况", "<!-- page 2 -->\n**检查情况**", "![图](a.png)\n### 原因", "---\n## 建议"])
    Path("a.md").write_text(f"---\nkind: case\n---\n# {made.text}", encoding="utf-8")
    assert_reads_as("a.md", made)


def test_a_table_of_cases_inside_a_document(cases_in):
    cases = cases_in("| 故障现象 | 处理措施 |\n|--|--|\n| 风机不转 | 更换电机 |\n| 油位低 | 补油 |")
    assert [(case["fault"], case["strategy"]) for case in cases] == [("风机不转", "更换电机"), ("油位低", "补油")]


def test_a_fault_with_no_strategy_does_not_take_the_next_rows(cases_in):
    cases = cases_in(
        "| 故障现象 | 处理措施 |\n|--|--|\n| 风机不转 | |\n| 油位低 | 补油 |\n| 渗油 | 紧固 |\n| 异响 | 停运 |"
    )
    assert (cases[0]["fault"], cases[0]["strategy"]) == ("油位低", "补油")


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_old_word_files(report, tmp_path):
    write_docx(report().lines, "a.docx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(["soffice", profile, "--headless", "--convert-to", "doc", "a.docx"], check=True, capture_output=True)
    data = Path("a.doc").read_bytes()
    Path("a.wps").write_bytes(data)  # WPS Office writes Word's format under its own ending
    assert_reads_as("a.wps", report())
    flags = data.index(b"\xec\xa5") + 11
    Path("locked.doc").write_bytes(data[:flags] + bytes([data[flags] | 1]) + data[flags + 1 :])
    assert "encrypted" in gridlm.extract_cases("locked.doc").skipped[0].reason


def test_each_bad_file_is_named_and_the_rest_go_on(report, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(word_files, "MAX_XML_BYTES", 2**21)
    write_docx(report().lines, "good.docx")
    write_pdf(report().lines, "same.pdf")
    write_pdf(report().lines, "locked.pdf", encrypt="secret")
    scan = Canvas("scan.pdf")
    scan.drawInlineImage(Image.new("L", (50, 50)), 0, 0)
    scan.save()
    with zipfile.ZipFile("huge.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 2**22)
    contents = {"cut.docx": Path("good.docx").read_bytes()[:900], "cut.pdf": b"%PDF-1.4\n1 0", "empty.txt": b""}
    contents |= {
        "old.rtf": b"{\\rtf1 a}",
        "photo.jpg": b"\xff\xd8",
        "~$good.docx": b"lock",
        "cut.jsonl": b'{"fault": "',
    }
    contents["bare.csv"] = b"fault,strategy\n"
    for name, data in contents.items():
        Path(name).write_bytes(data)
    found = gridlm.extract_cases(".")
    assert found.cases["source"][:] == ["good.docx"]
    reasons = {"same.pdf": "same text", "locked.pdf": "encrypted", "scan.pdf": "OCR", "huge.docx": "limit"}
    reasons |= {"cut.docx": "damaged", "cut.pdf": "damaged", "empty.txt": "empty", "old.rtf": "LibreOffice"}
    reasons |= {"photo.jpg": "not named as", "cut.jsonl, line 1": "not valid JSON", "bare.csv": "no rows"}
    assert {source for source, reason in found.skipped if reasons[source] in reason} == set(reasons)

    mixed = pypdfium2.PdfDocument("same.pdf")
    mixed.import_pages(pypdfium2.PdfDocument("scan.pdf"), index=0)
    mixed.save("mixed.pdf")
    assert [source for source, _ in gridlm.extract_cases("mixed.pdf").skipped] == ["mixed.pdf, page 1"]


@pytest.mark.parametrize("name", ["log.xlsx", "log.csv"])
def test_a_defect_log(name):
    rows = [
        ["缺陷台账", "", "", "", "", "", ""],
        ["设备名称", "电压等级", "发现日期", "缺陷描述", "处理情况", "预防措施", "班组"],
        ["2号主变", "110kV", "2021/3/9", "油位低;告警,渗油", "补油\n复归", "加强巡视", "一班"],
        ["", "", "", "", "已处理", "", ""],
    ]
    frame = pd.DataFrame(rows)
    (frame.to_excel if name.endswith("x") else frame.to_csv)(name, header=False, index=False)
    found = gridlm.extract_cases(name)
    [case] = found.cases
    assert (case["fault"], case["strategy"]) == ("油位低;告警,渗油", "补油\n复归\n加强巡视")
    assert (case["equipment"], case["voltage_kv"], case["date"]) == ("transformer", 110, "2021-03-09")
    assert found.skipped == [(f"{name}, row 4", "its fault is empty")]
    assert "班组" in found.remarks[0]


@pytest.mark.parametrize("ending", [".jsonl", ".xlsx", ".csv", ".parquet"])
def test_written_cases_read_back_the_same(report, ending):
    rows = [{"id": "a", "text": report().text}, {"id": "a", "fault": "=风机不转", "strategy": "-更换"}]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cases = gridlm.extract_cases("in.jsonl", f"cases{ending}").cases
    assert cases["id"][:] == ["a", "a~2"]
    assert gridlm.extract_cases(f"cases{ending}").cases.to_list() == cases.to_list()


def test_command(report, capsys):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, "".join(capsys.readouterr())

    Path("in").mkdir()
    Path("in/notes.txt").write_text("明天开会。", encoding="utf-8")
    code, said = run("extract in --out in/cases.jsonl")
    assert (code, Path("in/cases.jsonl").exists()) == (1, False)
    assert "notes.txt: no case report" in said
    write_docx(report().lines, "in/a.docx")
    code, said = run("extract in --out in/cases.jsonl --skipped skipped.csv")
    assert code == 0
    assert "1 case: transformer 1." in said
    assert len(pd.read_csv("skipped.csv")) == 1
    assert run("extract in --out in/cases.jsonl --skipped skipped.csv") == (code, said)
    assert "would be overwritten" in run("extract in/cases.jsonl --out in/cases.jsonl")[1]
