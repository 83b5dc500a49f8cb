"""A drafter's folder: opening it, and changing its cases without retraining."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from gridlm._common import InputError, atomic_path
from gridlm.datasets_scripts.case_sets import MAX_CASES, Cases, Place, read_cases
from gridlm.datasets_scripts.read_errors import listed
from gridlm.modeling.case_store import CASES_FILE, Case, load_cases, stored_cases, write_cases
from gridlm.modeling.drafter_settings import SETTINGS_FILE, DrafterSettings


class Change(NamedTuple):
    changed: int  # cases added, replaced or removed
    passed_over: int  # cases that were there already, or have no strategy
    total: int


def find_folder(name: Place, **hub: Any) -> Path:
    """A folder as it is, or the download of a Hub id."""
    if os.path.isdir(name):
        return Path(name)
    from huggingface_hub import snapshot_download

    from gridlm.hub_cards.folders import LANGUAGE_MODEL
    from gridlm.modeling.hub_access import check_available

    try:
        if str(name).count("/") != 1 or Path(name).parent.is_dir():
            raise OSError(f"There is no folder {name}. Check the path; `gridlm adapt` makes a drafter.")
        check_available(name, marks=(SETTINGS_FILE,), **hub)
        return Path(snapshot_download(str(name), allow_patterns=[*LANGUAGE_MODEL, "README.md"], **hub))
    except OSError as error:
        raise InputError(f"{name} cannot be opened. {str(error).splitlines()[0]}") from None


def open_folder(folder: Path) -> tuple[DrafterSettings, list[Case]]:
    """The settings and the cases. A drafter that was published without its index has no cases."""
    try:
        settings, index = DrafterSettings.load(folder), folder / CASES_FILE
        return settings, load_cases(index) if index.exists() else []
    except ValueError as error:
        raise InputError(str(error)) from None


@contextmanager
def _editing(folder: Place) -> Iterator[dict[str, Case]]:
    """The cases by id. They are stored again if the block succeeds, and nobody else edits them meanwhile."""
    folder = Path(folder)
    if not (folder / SETTINGS_FILE).is_file():
        raise InputError(f"{folder} is no drafter's folder. Give the one that `gridlm adapt` wrote.")
    with FileLock(folder / f".{CASES_FILE}.lock"):
        cases = {case["id"]: case for case in open_folder(folder)[1]}
        yield cases
        with atomic_path(folder / CASES_FILE) as scratch:
            write_cases(cases.values(), scratch)


def add_cases(folder: Place, cases: Cases, *, replace: bool = False, encoding: str | None = None) -> Change:
    """Add cases to a drafter's index. One whose id is there with other text is refused, unless it is to `replace`."""
    given = read_cases(cases, encoding)

    def content(case: Case) -> list[Any]:
        return [value for name, value in case.items() if name != "source"]  # the same case may come in another file

    with _editing(folder) as index:
        new = [c for c in stored_cases(given) if c["id"] not in index or content(index[c["id"]]) != content(c)]
        if not replace and (taken := [case["id"] for case in new if case["id"] in index]):
            raise InputError(
                f"The index has other cases with the id {listed(taken)}, so nothing was added. Give these new ids, or "
                "use --replace."
            )
        index |= {case["id"]: case for case in new}
        if len(index) > MAX_CASES:
            raise InputError(f"The index would pass its limit of {MAX_CASES:,} cases. Remove some first.")
    return Change(len(new), len(given) - len(new), len(index))


def remove_cases(folder: Place, ids: str | Sequence[str]) -> Change:
    """Remove cases from a drafter's index. Weights that were trained on them can still recite them."""
    names = list(dict.fromkeys([ids] if isinstance(ids, str) else ids))
    with _editing(folder) as index:
        if unknown := [name for name in names if name not in index]:
            raise InputError(f"No case has the id {listed(unknown)}, so none was removed. See `gridlm cases list`.")
        for name in names:
            del index[name]
    return Change(len(names), 0, len(index))
