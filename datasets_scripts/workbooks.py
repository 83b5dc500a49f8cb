"""The sheets of an Excel or OpenDocument workbook, as rows of text."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import olefile
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import as_text
from gridlm.datasets_scripts.read_errors import listed, refuse_size
from gridlm.datasets_scripts.workbook_text import shown_text_bytes

MAX_WORKBOOK_BYTES = 2**29  # unpacked
MAX_SHEET_CELLS = 50_000_000
ZIP_START, XLS_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Numbers of the records in an xls file.
_XLS_CELLS = {0x0006, 0x00BD, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E}
_XLS_EXTENT, _XLS_PASSWORD = 0x0200, 0x002F
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, struct.error, RuntimeError, EOFError, OSError, ValueError)


class Sheet(NamedTuple):
    place: str  # for messages
    name: str
    rows: list[list[str]]


def read_sheets(path: Path, start: bytes, wanted: str | None) -> Iterator[Sheet]:
    """The wanted sheet, or every visible one. `start` is the file's first bytes."""
    try:
        (_check_zip if start.startswith(ZIP_START) else _check_xls)(path)
        yield from _read_sheets(path, wanted)
    except BaseException as error:
        # A panic in calamine is no Exception, and has no class that can be imported.
        if isinstance(error, InputError) or not (
            isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException"
        ):
            raise
        raise InputError(
            f"{path} cannot be opened as a workbook ({error}). If it is an archive, unpack it; otherwise save it "
            "again without a password."
        ) from None


def _check_xls(path: Path) -> None:
    """calamine reserves memory up to the farthest cell, and ends the process if a damaged record asks for too much."""
    with olefile.OleFileIO(path) as container:
        records = container.openstream("Workbook").read() if container.exists("Workbook") else b""
    place = 0
    while place + 4 <= len(records):
        kind, size = struct.unpack_from("<HH", records, place)
        if kind == _XLS_PASSWORD:
            raise ValueError("it is encrypted")
        in_reach = True
        if kind in _XLS_CELLS:
            in_reach = struct.unpack_from("<H", records, place + 6)[0] < 256
        elif kind == _XLS_EXTENT and size == 14:
            top, bottom, left, right = struct.unpack_from("<IIHH", records, place + 4)
            in_reach = top <= bottom <= 65_536 and left <= right <= 257
        if not in_reach:
            raise ValueError("it is damaged: a cell lies outside its sheet")
        place += 4 + size


def _check_zip(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        refuse_size(path, sum(part.file_size for part in archive.infolist()), MAX_WORKBOOK_BYTES, "unpacks to")
        if broken := archive.testzip():  # calamine stops reading before the checksum, so it would miss a changed digit
            raise ValueError(f"its part {broken} is damaged")
        refuse_size(
            path, shown_text_bytes(path, MAX_WORKBOOK_BYTES), MAX_WORKBOOK_BYTES, "has cells whose text adds up to"
        )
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


def _read_sheets(path: Path, wanted: str | None) -> Iterator[Sheet]:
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
            yield Sheet(f"{path}, sheet {name!r}" if len(sheets) > 1 else str(path), name, rows)
