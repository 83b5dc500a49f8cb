"""Checks, before any work is done, that a job's outputs can be written and will destroy nothing.

People correct cases and drafts by hand. So `write_result` leaves a table's checksum in a hidden file beside it, and
`check_outputs` lets a later job replace that table only while the checksum still fits.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from gridlm._common import InputError
from gridlm.datasets_scripts.labels import read_labels
from gridlm.datasets_scripts.meters import Source
from gridlm.tables import FORMATS, check_table_name, write_table

Place = str | os.PathLike[str]


def paths_of(source: Source | None) -> list[Path]:
    """The files and folders that an input names."""
    if source is None or isinstance(source, pd.DataFrame):
        return []
    return [Path(source)] if isinstance(source, str | os.PathLike) else [Path(path) for path in source]


def check_outputs(
    inputs: Iterable[Source | None],
    tables: Sequence[Place | None] = (),
    page: Place | None = None,
    folder: Place | None = None,
) -> None:
    """Refuse outputs that are misnamed, that collide, or that would replace an input or somebody's work.

    Write a table that people may edit with `write_result`, or a rerun cannot tell that it is untouched.
    """
    sources = [path for source in inputs for path in paths_of(source)]
    files = [Path(path) for path in (*tables, page) if path is not None]
    for path in files:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.exists() and any(_is_read_from(path, source) for source in sources):
            raise InputError(f"{path} is an input of this job and would be overwritten. Choose another name.")
    if len({path.resolve() for path in files}) < len(files):
        raise InputError(f"Two outputs would be the same file: {', '.join(map(str, files))}. Give each its own name.")
    for path in (Path(table) for table in tables if table is not None):
        check_table_name(path)
        if path.is_file() and path.stat().st_size and not is_untouched(path):
            _check_replaceable(path)
    if page is not None and Path(page).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: a report is a web page. End its name in .html.")
    if folder is not None:
        _check_new_folder(Path(folder), files)


def write_result(rows: pd.DataFrame, path: Place) -> None:
    """Write a table that a later job may replace, until somebody changes it."""
    check_outputs([], [path])  # again, since it may have been edited while the job ran
    write_table(rows, path)
    with suppress(OSError):  # without its checksum, the table is merely protected
        _checksum_file(Path(path)).write_bytes(_checksum(Path(path)))


def is_untouched(path: Path) -> bool:
    """Whether a file is just as `write_result` left it."""
    return path.is_file() and _checksum_file(path).is_file() and _checksum_file(path).read_bytes() == _checksum(path)


def _checksum_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()


def _check_new_folder(folder: Path, files: list[Path]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir()) or folder.samefile(".")):
        raise InputError(f"{folder} already exists. Name a new folder, or remove this one first.")
    for path in files:
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{path} would lie inside {folder}, which is for the model alone. Put it elsewhere.")


def _is_read_from(path: Path, source: Path) -> bool:
    if source.is_dir():
        return path.suffix.lower() in FORMATS and path.resolve().is_relative_to(source.resolve())
    return source.exists() and path.samefile(source)


def _check_replaceable(path: Path) -> None:
    """Without a checksum that fits, only classified days, a ranking or a blank labels file may be replaced."""
    if _checksum_file(path).exists():
        raise InputError(f"{path} has been edited since gridlm wrote it. Choose another name, or remove it first.")
    with suppress(CalamineError, ValueError, TypeError):
        if (header := _header(path))[:1] == ["meter"] and {"confidence", "urgency"} & set(header):
            return
    try:
        if read_labels(path).empty:
            return
        cause = "holds labels that somebody filled in"
    except InputError:
        cause = "exists, and is not an earlier result of gridlm"
    raise InputError(f"{path} {cause}. Choose another name, or remove it first.")


def _header(path: Path) -> list[str]:
    if path.suffix.lower() == ".parquet":
        return pq.read_schema(path).names
    if path.suffix.lower() == ".xlsx":
        return [
            str(cell)
            for cell in next(
                CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).iter_rows(), []
            )
        ]
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline(10_000)
    return list(json.loads(line)) if path.suffix.lower() == ".jsonl" else line.replace(",", " ").split()
