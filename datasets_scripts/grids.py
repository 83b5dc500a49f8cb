"""Text files and workbooks as grids of text cells, before any row is known to be a header."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import clean, looks_numeric
from gridlm.datasets_scripts.decoding import decode_text
from gridlm.datasets_scripts.read_errors import NoReadingsError, refuse_size
from gridlm.datasets_scripts.stamps import Stamp, parse_stamp
from gridlm.datasets_scripts.workbooks import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, XLS_START, ZIP_START, read_sheets

MAX_TEXT_BYTES = 2**30
MAX_COLUMNS = 20_000
TOP_ROWS = 100  # the header is looked for in these

_SEPARATORS = "\t;|,，"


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
    if path.is_fifo() or path.is_char_device():  # what is read here would be missing from the next read
        raise InputError(f"{path} is a pipe or a device, and can be read only once. Save the data to a file first.")
    try:
        with path.open("rb") as file:
            return file.read(8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def read_grids(path: Path, sheet: str | None = None, encoding: str | None = None) -> list[Grid]:
    """One grid for a text file, or one for each visible sheet. The content decides which, not the file's name."""
    start = first_bytes(path)
    if start.startswith((ZIP_START, XLS_START)):
        refuse_size(path, path.stat().st_size, MAX_WORKBOOK_BYTES)
        return [Grid(place, from_rows(rows), name) for place, name, rows in read_sheets(path, start, sheet)]
    refuse_size(path, path.stat().st_size, MAX_TEXT_BYTES)
    if start.startswith((b"\x1f\x8b", b"7z\xbc", b"Rar!", b"%PDF", b"\x89PNG", b"\xff\xd8\xff")):
        raise InputError(f"{path} is an archive, a PDF or a picture. Give a CSV, Excel or Parquet file.")
    return [_read_text(path, encoding)]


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
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(data) + 1, 2**24)),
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
