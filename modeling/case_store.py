"""The file in a drafter's folder that holds the user's cases."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

CASES_FILE = "cases.jsonl"
# A report's whole text trains the model, but drafting has no use for it.
STORED = (
    "id",
    "report",
    "title",
    "equipment",
    "equipment_name",
    "voltage_kv",
    "date",
    "fault",
    "cause",
    "strategy",
    "source",
)

Case = dict[str, Any]


def stored_cases(cases: Iterable[Mapping[str, Any]]) -> list[Case]:
    """The cases that a draft can rest on, with the fields that it needs."""
    return [{name: case[name] for name in STORED} for case in cases if case["strategy"]]


def write_cases(cases: Iterable[Case], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(case, ensure_ascii=False) + "\n" for case in cases)


def load_cases(path: Path) -> list[Case]:
    cases = []
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                cases += stored_cases([json.loads(line)] if line.strip() else [])
            except (ValueError, KeyError, TypeError):
                raise ValueError(
                    f"{path}, line {number} is damaged. Copy the folder again, or delete this file and restore the "
                    "cases with `gridlm cases add`."
                ) from None
    return cases
