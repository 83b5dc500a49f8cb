"""Tables 2 to 6 as Markdown, each beside the paper's figures."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from gridlm.experiments.methods import ABLATED, BACKBONES, COMPARED, METHODS
from gridlm.experiments.settings import TABLE_SHOTS
from gridlm.experiments.tasks import SplitTask

SCORES = ["accuracy", "balanced_accuracy"]
# The paper's mean plain accuracy on its own 13 tasks, at K = 1, 2 and 5.
PAPER = {
    "vanilla": (38.45, 58.20, 74.21),
    "bss": (39.33, 51.70, 74.33),
    "childtune-f": (46.38, 60.13, 74.07),
    "childtune-d": (50.35, 63.06, 73.39),
    "mixout": (54.16, 60.99, 77.32),
    "noisytune": (62.26, 66.58, 77.83),
    "r3f": (68.95, 70.57, 77.96),
    "recadam": (66.94, 79.45, 79.21),
    "reinit": (66.48, 74.82, 85.05),
    "published": (86.00, 91.50, 91.68),
    "no-meta-training": (41.75, 42.61, 45.94),
    "no-template": (84.43, 87.95, 90.84),
    "no-posterior": (85.14, 90.43, 90.75),
    "not-frozen": (69.65, 76.11, 87.48),
    "bert": (84.37, 89.63, 90.54),
    "roberta": (85.71, 89.80, 91.06),
}
# Tables 5 and 6 vary the model that has its own loss, which there stands for the paper's.
PAPER_VARIED = PAPER | {"own-loss": PAPER["published"]}


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in rows]
    return (
        "\n".join([f"## {title}\n", f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""
    )


def _scores(cells: pd.DataFrame) -> str:
    """Every task has equally many draws, so this is also the mean of the tasks."""
    return "" if cells.empty else " / ".join(f"{cells[name].mean():.1f}" for name in SCORES)


def _with_error(cells: pd.DataFrame) -> str:
    if cells["draw"].nunique() < 2:
        return _scores(cells)
    return f"{_scores(cells)} ± {cells.groupby('draw')['balanced_accuracy'].mean().sem():.1f}"


def _of(cells: pd.DataFrame, names: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((name, cells[cells["method"] == name]) for name in names if (cells["method"] == name).any())


def _comparison(cells: pd.DataFrame, index: int) -> str:
    cells = cells[(cells["shots"] == TABLE_SHOTS[index]) & cells["method"].isin(COMPARED)]
    tasks, rows = sorted(set(cells["task"])), []
    draws = cells.groupby("method")["draw"].nunique()
    for name, own in _of(cells, COMPARED):
        shared = own[own["draw"] < draws.min()]
        by_task = [_scores(shared[shared["task"] == task]) for task in tasks]
        more = _with_error(own) if len(own) > len(shared) else ""
        paper = f"{PAPER[name][index]:.1f}" if name in PAPER else ""
        rows.append([METHODS[name].title, *by_task, _scores(shared), more, paper])
    header = ["", *(f"task {task + 1}" for task in tasks), "mean", "mean of all draws", "paper"]
    return _table(f"Table {index + 2}: K = {TABLE_SHOTS[index]}", header, rows)


def _variants(cells: pd.DataFrame, title: str, names: Sequence[str]) -> str:
    rows = [
        [
            METHODS[name].title,
            own["draw"].nunique(),
            *(_with_error(own[own["shots"] == shots]) for shots in TABLE_SHOTS),
            ", ".join(f"{figure:.1f}" for figure in PAPER_VARIED.get(name, ())),
        ]
        for name, own in _of(cells, names)
    ]
    return _table(title, ["", "draws", *(f"K = {shots}" for shots in TABLE_SHOTS), "paper"], rows)


def _tuning(cells: pd.DataFrame) -> str:
    if "steps" not in cells:
        return ""
    cells, rows = cells.dropna(subset="steps"), []
    for larger, part in cells.groupby(cells["shots"] > max(TABLE_SHOTS)):
        for name, own in _of(part, COMPARED):
            title = METHODS[name].title + (f", K above {max(TABLE_SHOTS)}" if larger else "")
            converged = f"{own['converged'].astype(int).sum()} of {len(own)}"
            rows.append([title, converged, f"{own['steps'].median():.0f}", f"{own['final_loss'].max():.2f}"])
    return _table("Convergence of fine-tuning", ["", "runs that converged", "median steps", "worst final loss"], rows)


def _curves(files: Iterable[Path]) -> str:
    def curve(log: list[dict], key: str, scale: int, digits: int) -> str:
        return ", ".join(f"{scale * entry[key]:.{digits}f}" for entry in log if key in entry)

    logs = {file.parent.name: json.loads(file.read_text()) for file in files}
    rows = [
        [name, curve(log, "loss", 1, 2), curve(log, "eval_loss", 1, 2), curve(log, "eval_balanced_accuracy", 100, 0)]
        for name, log in logs.items()
    ]
    header = ["model", "training loss", "validation loss", "validation balanced accuracy"]
    return _table("Convergence of meta-training", header, rows)


def _tasks(tasks: Sequence[SplitTask]) -> str:
    rows = [
        [
            task.number + 1,
            re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(task.name.split())),  # a name stays text
            *(f"{len(days.labels)} ({days.smaller_class})" for days in (task.train, task.test)),
        ]
        for task in tasks
    ]
    return _table("Table 1: tasks", ["task", "name", "training days (smaller class)", "test days"], rows)


def tables_page(cells: pd.DataFrame, tasks: Sequence[SplitTask], curves: Iterable[Path], figure: Path | None) -> str:
    parts = [
        "# The M-ICL experiments",
        "A cell is plain / balanced accuracy in per cent, and ± is the latter's standard error over draws of examples. "
        "In Tables 2 to 4, the tasks and their mean are on the draws that every method got. "
        "The paper's figures are plain accuracy on its own data.",
        _tasks(tasks),
        *(_comparison(cells, index) for index in range(len(TABLE_SHOTS))),
        _variants(cells, "Table 5: ablations", ABLATED),
        _variants(cells, "Table 6: backbones", BACKBONES),
        f"## Figure 4: more examples\n\n![Balanced accuracy against K]({figure.name})" if figure else "",
        _tuning(cells),
        _curves(curves),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
