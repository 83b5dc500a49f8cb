"""Runs the paper's protocol: leave a task out, meta-train on the others, and test every method on it."""

import gc
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import pandas as pd
from datasets import DatasetDict
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from tqdm.auto import tqdm

from gridlm._common import InputError, atomic_path
from gridlm.experiments import predictors
from gridlm.experiments.figure import draw_figure
from gridlm.experiments.meta_training import CURVE_FILE, meta_trained, untrained
from gridlm.experiments.methods import METHODS, PLOTTED, FineTuning, InContext
from gridlm.experiments.results_folder import Cell, ResultsFolder
from gridlm.experiments.settings import FIGURE_SHOTS, TABLE_SHOTS, Recipe, Scope
from gridlm.experiments.tables import tables_page
from gridlm.experiments.tasks import SplitTask, fingerprint, split_tasks
from gridlm.tables import write_table

PAGE = "tables.md"


def _check(scope: Scope, tasks: int) -> None:
    if unknown := [name for name in scope.methods if name not in METHODS]:
        raise InputError(f"There is no method {unknown[0]}. Choose among {', '.join(METHODS)}.")
    most = tasks - scope.shared
    if not 1 <= (tasks if scope.held_out is None else scope.held_out) <= most:
        reason = ", since --shared needs others to train on" if scope.shared else ""
        raise InputError(f"There are {tasks} tasks. Give --held-out from 1 to {most}{reason}.")
    needed = ["matplotlib", *(["aeon"] if "quant" in (scope.methods or METHODS) else [])]
    if missing := [name for name in needed if not find_spec(name)]:
        raise InputError(f"The experiments need {' and '.join(missing)}. Run: pip install 'gridlm[experiments]'")


def _plan(tested: Sequence[SplitTask], scope: Scope) -> Iterator[Cell]:
    """The tables first, then the larger K of the figure."""
    for names, counts in ((METHODS, TABLE_SHOTS), (PLOTTED, FIGURE_SHOTS[len(TABLE_SHOTS) :])):
        for name in (name for name in names if name in (scope.methods or METHODS)):
            draws = scope.tuning_draws if isinstance(METHODS[name], FineTuning) else scope.draws
            for task in tested:
                for shots in (count for count in counts if count <= min(task.train.smaller_class, scope.most_shots)):
                    yield from (Cell(name, task.number, shots, draw) for draw in range(draws))


def run_experiments(
    dataset: DatasetDict,
    out: str | os.PathLike[str],
    recipe: Recipe | None = None,
    scope: Scope | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Fill the cells that the folder `out` lacks, write its tables and figure, and return a row for each cell.

    `dataset` has the splits train and test, with the columns task, series and label, as `labelled_days` gives them.
    """
    recipe, scope, tasks = recipe or Recipe(), scope or Scope(), split_tasks(dataset)
    _check(scope, len(tasks))
    tested = tasks[: scope.held_out]
    identity = {"data": fingerprint(tasks), "shared held-out tasks": len(tested) if scope.shared else None}
    folder = ResultsFolder(Path(out), identity | asdict(recipe))

    def left_out(cell: Cell) -> int | None:
        """The task that a cell's model is trained without, if each task has a model of its own."""
        method = METHODS[cell.method]
        return cell.task if isinstance(method, InContext) and method.meta_trained and not scope.shared else None

    def predictor(name: str, without: int | None) -> predictors.Predictor:
        method = METHODS[name]
        if isinstance(method, FineTuning):
            return predictors.fine_tuned(method.title, recipe)
        if not isinstance(method, InContext):
            return getattr(predictors, name)
        if not method.meta_trained:
            return predictors.in_context(method, untrained(method.model, recipe))
        others = tasks[len(tested) :] if without is None else [task for task in tasks if task.number != without]
        return predictors.in_context(
            method, meta_trained(method.model, others, recipe, folder.model(method.model, without))
        )

    planned = list(_plan(tested, scope))
    missing = [cell for cell in planned if not folder.has(cell)]
    layout = "{desc}: {n} of {total} cells, {elapsed}"  # cells differ too much in cost for an estimate
    with tqdm(total=len(planned), initial=len(planned) - len(missing), disable=not progress, bar_format=layout) as bar:
        for (name, without), cells in groupby(missing, lambda cell: (cell.method, left_out(cell))):
            bar.set_description_str(name)
            predict = predictor(name, without)
            for cell in cells:
                folder.save(cell, _score(predict, tasks[cell.task], cell, recipe.seed))
                bar.update()
    return _report(folder, tasks, list(_plan(tested, replace(scope, methods=()))))


def _report(folder: ResultsFolder, tasks: Sequence[SplitTask], wanted: Sequence[Cell]) -> pd.DataFrame:
    # A mean over only some of the tasks or draws could not be compared with the other rows.
    unfinished = {(cell.method, cell.shots) for cell in wanted if not folder.has(cell)}
    cells = pd.DataFrame([folder.read(cell) for cell in wanted if (cell.method, cell.shots) not in unfinished])
    plotted, figure = cells[cells["method"].isin(PLOTTED)], None
    if len(plotted):
        with atomic_path(figure := folder.path / "figure4.png") as scratch:
            draw_figure(plotted, scratch)
    with atomic_path(folder.path / PAGE) as scratch:
        curves = sorted(folder.path.glob(f"models/[!.]*/{CURVE_FILE}"))
        scratch.write_text(tables_page(cells, tasks, curves, figure), encoding="utf-8")
    cells = cells.assign(task=[tasks[number].name for number in cells["task"]])
    write_table(cells, folder.path / "cells.csv")
    return cells


def _score(predict: predictors.Predictor, task: SplitTask, cell: Cell, seed: int) -> dict[str, float]:
    start = time.process_time()
    predicted, facts = predict(task.examples(cell.shots, cell.draw, seed), task.test.curves, cell.draw)
    if facts:
        gc.collect()  # a Trainer refers to itself, and holds four copies of the backbone
    return facts | {
        "accuracy": 100 * accuracy_score(task.test.labels, predicted),
        "balanced_accuracy": 100 * balanced_accuracy_score(task.test.labels, predicted),
        "cpu_seconds": time.process_time() - start,
    }
