"""Figure 4: accuracy against the number of examples."""

from pathlib import Path

import pandas as pd

from gridlm.experiments.methods import METHODS, PLOTTED

COLUMNS = 3


def draw_figure(cells: pd.DataFrame, path: Path) -> None:
    """One panel for each task."""
    from matplotlib.figure import Figure

    tasks = sorted(set(cells["task"]))
    rows = -(-len(tasks) // COLUMNS)
    figure = Figure((11, 3.2 * rows + 0.6), dpi=110, layout="constrained")
    lines = {}
    for place, task in enumerate(tasks):
        axes = figure.add_subplot(rows, min(COLUMNS, len(tasks)), place + 1)
        means = cells[cells["task"] == task].pivot_table("balanced_accuracy", "shots", "method")
        axes.axhline(50, color="0.8", linewidth=1)
        for index, name in enumerate(PLOTTED):
            if name in means:
                (lines[METHODS[name].title],) = axes.plot(means[name], marker="osD^v"[index], color=f"C{index}")
        axes.set(xscale="log", xlabel="K, examples per class", title=f"task {task + 1}")
        axes.set_ylim(min(40, means.min(axis=None) - 2), 101)
        axes.set_xticks(means.index, map(str, means.index))
        axes.minorticks_off()
    figure.supylabel("balanced accuracy, %", fontsize="medium")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=len(lines), frameon=False)
    figure.savefig(path)
