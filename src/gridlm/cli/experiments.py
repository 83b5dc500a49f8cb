"""`gridlm experiments`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from gridlm._common import InputError
from gridlm.cli.options import with_read_options
from gridlm.cli.printing import show_written
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.experiments.settings import PRESETS, Scope

if TYPE_CHECKING:
    from datasets import DatasetDict


def _preset(text: str) -> Any:
    return Option(help=text, rich_help_panel="In place of the preset's")


def _days(
    meters: list[Path] | None, labels: Path | None, faults: int | None, dataset: Path | None, options: ReadOptions,
    seed: int,
) -> "DatasetDict":  # fmt: skip
    from datasets import disable_progress_bars, load_dataset

    from gridlm.datasets_scripts.labelled_days import labelled_days
    from gridlm.experiments.injected import injected_days

    disable_progress_bars()
    if meters and labels and faults is None and not dataset:
        return labelled_days(meters, labels, options)
    if not labels and options == ReadOptions():
        if meters and faults is not None and not dataset:
            return injected_days(meters, faults, seed)
        if dataset and not meters and faults is None:
            if not any(dataset.rglob("*.parquet")):
                raise InputError(f"{dataset} is not a folder with Parquet files. `gridlm dataset` makes one.")
            return load_dataset(str(dataset.resolve()))
    raise InputError(
        "Give one of: METERS with --labels, METERS with --inject-faults, or --dataset. "
        "The options for ambiguous files go with --labels."
    )


@with_read_options
def experiments(
    meters: Annotated[list[Path] | None, Argument(help="Meter data: files or folders, as for classify.")] = None,
    *,
    out: Annotated[Path, Option(help="The folder for the results. A run that was stopped goes on in it.")],
    labels: Annotated[Path | None, Option(help="Labelled days: meter,date,label. Each meter is a task.")] = None,
    inject_faults: Annotated[
        int | None, Option(metavar="TASKS", help="Make this many normal/abnormal tasks from unlabelled meters.")
    ] = None,
    dataset: Annotated[Path | None, Option(help="A folder of labelled days from gridlm dataset.")] = None,
    held_out: Annotated[int | None, Option(help="Test only the first so many tasks.")] = None,
    shared: Annotated[bool, Option("--shared", help="Meta-train once, on the tasks that are not tested.")] = False,
    draws: Annotated[int, Option(help="Sets of examples for each task and K.")] = Scope.draws,
    tuning_draws: Annotated[int, Option(help="How many of them the nine baselines get.")] = Scope.tuning_draws,
    most_shots: Annotated[int, Option(help="The largest K.")] = Scope.most_shots,
    method: Annotated[list[str] | None, Option(help="Run only this row, such as quant. May be repeated.")] = None,
    preset: Annotated[Literal["base", "paper"], Option(help="Base-size backbones, or the paper's sizes.")] = "base",
    meta_steps: Annotated[int | None, _preset("Steps of each meta-training.")] = None,
    batch_size: Annotated[int | None, _preset("Episodes in a step of the template's meta-training.")] = None,
    tuning_steps: Annotated[int | None, _preset("The most steps that a baseline may take.")] = None,
    gpt2: Annotated[str | None, _preset("The main backbone: a causal model's Hub id or folder.")] = None,
    bert: Annotated[str | None, _preset("Table 6's BERT.")] = None,
    roberta: Annotated[str | None, _preset("Table 6's RoBERTa.")] = None,
    seed: Annotated[int | None, _preset("For faults, examples and training.")] = None,
    options: ReadOptions,
) -> None:
    """Rerun the M-ICL paper's tables and plot on your own data. It takes hours on a CPU, and can be resumed."""
    sizes = {"meta_steps": meta_steps, "batch_size": batch_size, "tuning_steps": tuning_steps, "seed": seed}
    changes: dict[str, Any] = sizes | {"gpt2": gpt2, "bert": bert, "roberta": roberta}
    recipe = replace(PRESETS[preset], **{name: value for name, value in changes.items() if value is not None})
    scope = Scope(held_out, shared, draws, tuning_draws, most_shots, tuple(name.lower() for name in method or ()))
    from gridlm.experiments.run import PAGE, run_experiments

    run_experiments(_days(meters, labels, inject_faults, dataset, options, recipe.seed), out, recipe, scope, True)
    show_written(out / PAGE)
