"""The UCR and UEA archives of labelled series, from their `.tsv` and `.ts` files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from datasets import DatasetDict, DatasetInfo

from gridlm._common import InputError
from gridlm.datasets_scripts.public_files import PublicFile, public_files
from gridlm.datasets_scripts.series_datasets import series_column, series_dataset

URL = "https://timeseriesclassification.com/aeon-toolkit/{name}.zip"
ABOUT = DatasetInfo(
    description="Labelled series in the formats of the UCR archive. A task is one of its sets, with the set's own "
    "split, and a label means something only within its task. NaN is a missing value.",
    citation="The UCR and UEA archives' sets were labelled by their donors: see Dau et al. (2018), *The UCR Time "
    "Series Archive*, and timeseriesclassification.com. gridlm knows of no licence for them, so ask before you make "
    "a copy public.",
)
_FILE = re.compile(r"(?:^|/)(?P<name>[^/.][^/]*)_(?P<split>TRAIN|TEST)\.(?P<kind>tsv|ts)$")

# A line's number, its label, and the cells of each channel.
_Line = tuple[int, str, list[list[str]]]


def _tsv_lines(file: PublicFile) -> Iterator[_Line]:
    for number, line in enumerate(file.text().splitlines(), 1):
        if line.strip():
            label, *cells = line.split("\t")
            yield number, label.strip(), [cells]


def _ts_lines(file: PublicFile) -> Iterator[_Line]:
    header: dict[str, list[str]] = {}
    for number, line in enumerate(map(str.strip, file.text().splitlines()), 1):
        if line.startswith("@"):
            key, *values = line.lower().split()
            header[key] = values
        elif line and not line.startswith(("#", "%")):
            declared, *classes = header.get("@classlabel") or ["false"]
            if declared != "true" or header.get("@timestamps") == ["true"]:
                raise InputError(f"{file.place} has time stamps or no class labels. Give a classification set without.")
            *channels, label = (part.strip() for part in line.split(":"))
            if classes and label.lower() not in classes:
                raise InputError(
                    f"{file.place}, line {number} does not end in one of the header's labels. If the file is cut "
                    "short, copy it again."
                )
            yield number, label, [channel.split(",") for channel in channels]


def _series(channels: list[list[str]], where: str) -> np.ndarray:
    try:
        cells = [["nan" if cell.strip() in ("", "?") else cell for cell in channel] for channel in channels]
        with np.errstate(over="ignore"):
            series = np.array(cells, np.float32)
    except ValueError:
        raise InputError(f"{where} has a value that is no number, or channels of unequal length. Correct it.") from None
    if not np.isfinite(series).any() or np.isinf(series).any():
        raise InputError(f"{where} has no values beside its label, or an infinite one. Correct it, or remove it.")
    return series


def _read(file: PublicFile) -> pa.Table:
    is_tsv = file.match["kind"] == "tsv"
    labels, rows = [], []
    for number, label, channels in (_tsv_lines if is_tsv else _ts_lines)(file):
        where = f"{file.place}, line {number}"
        labels.append(label)
        rows.append(_series(channels, where))
        if not label or len(rows[-1]) != len(rows[0]) or (is_tsv and rows[-1].size != rows[0].size):
            raise InputError(f"{where} has no label, or another shape than the first series. Copy the file again.")
    if not rows:
        raise InputError(f"{file.place} has no series. Copy it again.")
    # A .tsv file pads its shorter series with NaN. Where NaN is found inside a series too, it stands for a gap.
    if is_tsv and not any(np.isnan(row[:, : np.isfinite(row).sum()]).any() for row in rows):
        rows = [row[:, : np.isfinite(row).sum()] for row in rows]
    series = pa.concat_arrays([series_column(row if len(row) == 1 else row[None]) for row in rows])
    split = pa.repeat(file.match["split"].lower(), len(rows))
    return pa.table(
        {"task": pa.repeat(file.match["name"], len(rows)), "split": split, "series": series, "label": labels}
    )


def _one_copy_each(files: Sequence[PublicFile]) -> list[PublicFile]:
    """A set often comes in both formats, and the archive repeats some with their gaps filled, in a deeper folder."""
    copies = defaultdict(list)
    for file in files:
        copies[file.match["name"], file.match["split"]].append(file)
    return [min(same, key=lambda file: (file.match.string.count("/"), file.match["kind"])) for same in copies.values()]


def ucr_dataset(*sources: str | os.PathLike[str], url: str = URL) -> DatasetDict:
    """The sets in folders, zip files or single files, with the columns task (the set), series and label.

    A source that is no path is the name of a set, which is downloaded from `url`.
    """
    if not sources:
        raise InputError("Name a set, such as GunPoint, or give a folder, a zip file or a NAME_TRAIN.tsv file.")
    tables: dict[tuple[str, str], pa.Table] = {}
    for source in sources:
        if isinstance(source, str) and re.fullmatch(r"\w+", source, re.ASCII) and not Path(source).exists():
            source = url.replace("{name}", source)
        with public_files(source, _FILE, "NAME_TRAIN.tsv or NAME_TEST.ts") as files:
            for file in _one_copy_each(files):
                if (key := (file.match["name"], file.match["split"])) in tables:
                    raise InputError(f"{file.place} is a second copy of {'_'.join(key)}. Give each set once.")
                tables[key] = _read(file)
    if len({table["series"].type for table in tables.values()}) > 1:
        raise InputError("Some of the sets have one channel and some have several. Make a dataset of each kind.")
    whole = series_dataset(list(tables.values()), ABOUT)
    splits = np.array(whole["split"][:])
    whole = whole.remove_columns("split")
    return DatasetDict({name: whole.select(np.flatnonzero(splits == name)) for name in ("train", "test")})
