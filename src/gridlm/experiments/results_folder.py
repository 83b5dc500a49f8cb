"""A run's folder: what it was started with, one small file for each finished cell, and the trained models."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gridlm._common import InputError, atomic_path

RUN_FILE = "experiments.json"


@dataclass(frozen=True)
class Cell:
    method: str
    task: int
    shots: int
    draw: int


def _write(path: Path, content: dict[str, Any]) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1), encoding="utf-8")


def _read(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Remove it, and run the command again.") from error


class ResultsFolder:
    """Refuses a folder whose cells came from other data or settings, since they would be mixed into the tables."""

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path = path
        if (path / RUN_FILE).is_file():
            earlier = _read(path / RUN_FILE)
            if changed := [name for name in identity if earlier.get(name) != identity[name]]:
                raise InputError(
                    f"{path} holds a run with other {' and '.join(changed)}. Repeat that run, or name a new folder."
                )
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} exists, and is not a run of these experiments. Name a new folder.")
        else:
            _write(path / RUN_FILE, identity)

    def _file(self, cell: Cell) -> Path:
        return self.path / "cells" / cell.method / f"task{cell.task + 1}-k{cell.shots}-draw{cell.draw + 1}.json"

    def model(self, name: str, left_out: int | None) -> Path:
        return self.path / "models" / (name if left_out is None else f"{name}-without-task{left_out + 1}")

    def has(self, cell: Cell) -> bool:
        return self._file(cell).is_file()

    def save(self, cell: Cell, result: dict[str, Any]) -> None:
        _write(self._file(cell), asdict(cell) | result)

    def read(self, cell: Cell) -> dict[str, Any]:
        return _read(self._file(cell))
