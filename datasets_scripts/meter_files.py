"""Which files and sheets a source has, and what to call the meters of those that name none."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from gridlm._common import InputError
from gridlm.datasets_scripts.stamps import DAY

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq")
_MONTH_NAMES = (
    "jan(uary?|vier)?|feb(ruary?)?|février|mar(ch|s)?|märz|apr(il)?|avril|ma[iy]|jun[ei]?|juin|jul[iy]?|juillet"
    "|aug(ust)?|août|sep(t|tember|tembre)?|o[ck]t(ober|obre)?|nov(ember|embre)?|d[eé][cz](ember|embre)?"
)
_PERIOD = re.compile(
    rf"(?<!\d)20\d\d([-_./年]?[01]\d([-_./月]?[0-3]\d)?)?[年月日]?(?!\d)|(?<!\d)\d\d?月"
    rf"|(?<![a-z])({_MONTH_NAMES}|q[1-4]|part[-_ ]?\d+)(?![a-z])|\(\d+\)",
    re.IGNORECASE,
)


def list_files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Every file, and whether the user named it. A folder may also hold files that are not meter data."""
    files: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check the path.")
        if not path.is_dir():
            files[path] = True
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in SUFFIXES
            and file.is_file()
            and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise InputError(f"{path} has no file that ends in {', '.join(SUFFIXES)}. Name the files themselves.")
        files = files | {file: files.get(file, False) for file in inside}
    if not files:
        raise InputError("No meter file was given. Give a file, several files or a folder.")
    return files


def short_names(files: Sequence[Path]) -> tuple[str, dict[Path, str]]:
    """A name for the files together, and for each its path from their common folder, without the suffix."""
    whole = {file: Path(os.path.abspath(file)) for file in files}
    folder = Path(os.path.commonpath([path.parent for path in whole.values()]))
    names = {file: path.relative_to(folder).with_suffix("").as_posix() for file, path in whole.items()}
    return names[files[0]] if len(files) == 1 else folder.name or "meter", names


def name_meters(together: str, names: Sequence[str], spans: Sequence[tuple[int, int]]) -> list[str]:
    """The meter of each unnamed table. Tables are one meter if they continue each other, and else one each.

    `names` are of files or sheets. Those that differ only by a date may have gaps between them; others must abut.
    """
    if len(names) == 1:
        return list(names)
    groups = defaultdict(list)
    for index, name in enumerate(names):
        groups[re.sub(r"[-_ ./]{2,}", "_", _PERIOD.sub("", name)).strip("-_ ./")].append(index)
    if len(groups) > 1 and _continue_each_other(spans, longest_gap=DAY):
        return [together] * len(names)
    meters = list(names)
    for stem, members in groups.items():
        if len(members) > 1 and _continue_each_other([spans[index] for index in members], longest_gap=float("inf")):
            for index in members:
                meters[index] = stem or together
    return meters


def _continue_each_other(spans: Sequence[tuple[int, int]], longest_gap: float) -> bool:
    return all(
        -min(end - start, next_end - next_start) / 2 < next_start - end <= longest_gap
        for (start, end), (next_start, next_end) in pairwise(sorted(spans))
    )
