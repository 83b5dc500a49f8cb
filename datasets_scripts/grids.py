"""Text files and workbooks as grids of text cells, before any row is known to be a header."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import as_text, clean, looks_numeric
from gridlm.datasets_scripts.decoding import decode_text
from gridlm.datasets_scripts.read_errors import NoReadingsError, listed
from gridlm.datasets_scripts.stamps import Stamp, parse_stamp

MAX_TEXT_BYTES = 2**30
MAX_WORKBOOK_BYTES = 2**29  # unpacked
MAX_SHEET_CELLS = 50_000_000
MAX_COLUMNS = 20_000
TOP_ROWS = 100  # the header is looked for in these

_SEPARATORS = "\t;|,，"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Grid:
    """Every row of a text file or a sheet. Row i is line i + 1, as a spreadsheet shows it."""

    place: str  # for messages
    cells: pa.Table  # text; empty where a row is short
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def rows(self, count: int | None = TOP_ROWS) -> list[list[str]]:
        columns = (column.to_pylist() for column in self.cells.slice(0, count).columns)
        return [[cell and clean(cell) for cell in row] for row in zip(*columns, strict=True)]


def from_rows(rows: list[list[str]], width: int = 0) -> pa.Table:
    columns = [pa.array(column, pa.string()) for column in zip_longest(*rows, fillvalue="")]
    columns += [pa.repeat("", len(rows))] * (width - len(columns))
    return pa.table(columns, names=[str(index) for index in range(len(columns))])


def first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def read_grids(path: Path, sheet: str | None = None, encoding: str | None = None) -> list[Grid]:
    """One grid for a text file, or one for each visible sheet. The content decides which, not the file's name."""
    start = first_bytes(path)
    is_workbook = start.startswith(_WORKBOOK_STARTS)
    _refuse_size(path, path.stat().st_size, MAX_WORKBOOK_BYTES if is_workbook else MAX_TEXT_BYTES, "is")
    if start.startswith((b"\x1f\x8b", b"7z\xbc", b"Rar!", b"%PDF", b"\x89PNG", b"\xff\xd8\xff")):
        raise InputError(f"{path} is an archive, a PDF or a picture. Give a CSV, Excel or Parquet file.")
    if not is_workbook:
        return [_read_text(path, encoding)]
    try:
        return list(_read_sheets(path, sheet))
    except (CalamineError, zipfile.BadZipFile, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path} cannot be opened as a workbook ({error}). If it is an archive, unpack it; otherwise save it "
            "again without a password."
        ) from None


def _refuse_size(path: Path, size: int, limit: int, verb: str) -> None:
    if size > limit:
        raise InputError(
            f"{path} {verb} {size / 2**20:,.0f} MiB, over the limit of {limit / 2**20:,.0f} MiB. "
            "Split it into several files, or convert it to Parquet."
        )


def _refuse_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, over the limit of {MAX_COLUMNS:,}. Give a row to each day.")


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return [next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []) for line in lines]


def _choose_separator(lines: list[str]) -> str:
    """The separator that leaves the most stamps, and then the most numbers, in cells of their own."""

    def score(separator: str) -> tuple[int, int]:
        rows = _split([line for line in lines[-20:] if separator in line], separator)
        rows = [row[:10] + row[10:][-10:] for row in rows if sum(map(bool, row)) > 1] or rows
        stamped = sum(any(parse_stamp(cell) != Stamp() for cell in row) for row in rows)
        return stamped, sum(looks_numeric(cell.strip()) for row in rows for cell in row)

    present = [separator for separator in _SEPARATORS if any(separator in line for line in lines)]
    return max(present, key=score) if present else " "


def _read_text(path: Path, encoding: str | None) -> Grid:
    data, encoding = decode_text(path, encoding)
    if not data or data.isspace():
        raise InputError(f"{path} is empty. Export it again.")
    if re.match(rb"\s*[<{\[]\s*[\"?!{\[a-zA-Z]", data) and re.search(rb"</|\":", data[:10_000]):
        raise NoReadingsError(f"{path} is HTML, XML or JSON. Open it in a spreadsheet and save it as xlsx or CSV.")
    top = re.split(r"[\r\n]+", data[: 2**20].decode(errors="ignore"), maxsplit=TOP_ROWS)[:TOP_ROWS]
    lines = [line for line in top if line.strip(_SEPARATORS + " ")] or top
    separator = _choose_separator(lines)
    if separator == "，":
        data, lines, separator = data.replace("，".encode(), b","), [line.replace("，", ",") for line in lines], ","
    width = max(int(np.median([len(row) for row in _split(lines[-20:], separator)])), 1)
    _refuse_width(path, width)
    try:
        cells = _parse(path, data, separator, width)
    except (pa.ArrowException, csv.Error) as error:
        raise InputError(f"{path} cannot be split into rows ({error}). Check it for a stray quote.") from None
    if b'"' in data:
        _refuse_swallowed_rows(path, cells, separator, width)
    return Grid(str(path), cells, separator=separator, encoding=encoding)


def _parse(path: Path, data: bytes, separator: str, width: int) -> pa.Table:
    """Arrow splits the rows of the usual width. Titles, footers and other odd rows are put back between them."""
    odd: dict[int, str] = {}

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    names = [str(index) for index in range(width)]
    usual = pyarrow.csv.read_csv(
        io.BytesIO(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=keep
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if not odd:
        return usual
    rows = [next(csv.reader([text], delimiter=separator, skipinitialspace=True), []) for text in odd.values()]
    widest = max(map(len, rows))
    _refuse_width(path, widest)
    if widest > width and widest * (len(usual) + len(rows)) > 4 * len(data) + MAX_SHEET_CELLS:
        line = max(odd, key=lambda row: len(odd[row])) + 1
        raise InputError(f"{path}, line {line}: {widest:,} cells, where other rows have {width}. Remove the line.")
    for index in range(width, widest):
        usual = usual.append_column(str(index), pa.repeat("", len(usual)))
    is_odd = np.zeros(len(usual) + len(rows), bool)
    is_odd[list(odd)] = True
    order = np.where(is_odd, len(usual) + np.cumsum(is_odd), np.cumsum(~is_odd)) - 1
    return pa.concat_tables([usual, from_rows(rows, width)]).take(order)


def _refuse_swallowed_rows(path: Path, cells: pa.Table, separator: str, width: int) -> None:
    mark = re.escape(separator)
    whole_row = rf"[\r\n]([^\r\n]*\d\d[^\r\n]*{mark}|[^\r\n]*{mark}[^\r\n]*\d\d)"
    for column in cells.columns:
        suspects = pc.match_substring_regex(column, whole_row)
        if (row := pc.index(suspects, True).as_py()) >= 0 and column[row].as_py().count(separator) >= width - 1:
            raise InputError(f"{path}, line {row + 1}: a quote is opened and not closed. Close it or remove it.")


def _refuse_large_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        _refuse_size(path, sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "unpacks to")
        for part in archive.namelist():
            with archive.open(part) as file:
                extent = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', file.read(4096))
            # A sheet is held as a full rectangle, so one cell in its far corner would take all the memory.
            if (
                extent
                and int(extent[2]) * sum(26**i * (c - 64) for i, c in enumerate(extent[1][::-1])) > MAX_SHEET_CELLS
            ):
                raise InputError(
                    f"{path}: a sheet reaches cell {extent[1].decode()}{int(extent[2])}, over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete the rows and columns outside the table, or save it as CSV."
                )


@lru_cache(maxsize=1 << 17, typed=True)
def _cell_text(value: object) -> str:
    if isinstance(value, float):
        text = as_text(value)
        return text + "0" if text[-4:-3] == "." else text  # 1.2340 cannot be taken for 1234
    if isinstance(value, date) and value.year <= 1900:  # 24:00 in a cell formatted as a time
        return str(value.time()) if isinstance(value, datetime) else "24:00" if value.year == 1900 else "00:00"
    if isinstance(value, timedelta):
        return "{:02}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    return as_text(value)


def _read_sheets(path: Path, wanted: str | None) -> Iterator[Grid]:
    if first_bytes(path).startswith(b"PK"):
        _refuse_large_workbook(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        elif not (names := [sheet.name for sheet in sheets if sheet.name.strip().lower() == wanted.strip().lower()]):
            raise InputError(f"{path} has no sheet {wanted!r}. Give --sheet one of {listed(workbook.sheet_names)}.")
        for name in names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
                for row in rows[top + 1 : bottom + 1]:
                    if left < len(row):
                        row[left] = rows[top][left]
            yield Grid(f"{path}, sheet {name!r}" if len(sheets) > 1 else str(path), from_rows(rows), sheet=name)
