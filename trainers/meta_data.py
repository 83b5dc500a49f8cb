"""The episodes of a meta-training run, and those of the tasks that it holds out."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from gridlm._common import InputError
from gridlm.datasets_scripts.episodes import Episodes, EpisodeSettings
from gridlm.datasets_scripts.meter_files import list_files
from gridlm.datasets_scripts.meters import BadMeter, open_meters
from gridlm.datasets_scripts.read_errors import NoReadingsError
from gridlm.datasets_scripts.task_maker import TaskMaker
from gridlm.datasets_scripts.tasks import MIN_METER_DAYS, Meter, Task, tasks_from_dataset
from gridlm.trainers.meta_trainer import MetaTrainingArguments

MAX_TASKS = 40_000
EPISODES_PER_TASK = 8


@dataclass
class DataArguments:
    meters: list[str] = field(
        default_factory=list,
        metadata={"help": "Files or folders of unlabelled meter data. They are mixed with simulated meters."},
    )
    dataset: str | None = field(
        default=None,
        metadata={"help": "Labelled series for `load_dataset`: columns series, label and, for several tasks, task."},
    )
    dataset_share: float = field(
        default=0.5, metadata={"help": "The dataset's share of the episodes. Made-up tasks fill the rest."}
    )
    num_tasks: int | None = field(
        default=None, metadata={"help": "How many tasks to make up, at 0.1 MB each. Default: to suit --max_steps."}
    )
    held_out_share: float = field(default=0.1, metadata={"help": "The share of meters and labelled tasks held out."})
    eval_episodes: int = 960
    shots: list[int] = field(
        default_factory=lambda: list(EpisodeSettings.shots), metadata={"help": "Examples per class, drawn evenly."}
    )

    def sources(self) -> list[str]:
        """In words, for the card."""
        made_up = f"made-up tasks and injected faults on {'real and ' if self.meters else ''}simulated meters"
        if not self.dataset:
            return [made_up]
        return ["a labelled dataset", made_up] if self.dataset_share < 1 else ["a labelled dataset"]


def read_meters(paths: Sequence[str]) -> dict[str, Meter]:
    """Each file is read on its own, since sources differ in layout. A channel counts as a meter."""
    meters = {}
    for file, is_named in (list_files(list(map(Path, paths))) if paths else {}).items():
        try:
            source = open_meters(file)
        except NoReadingsError:
            if is_named:
                raise
            tqdm.write(f"Passed over {file}, which holds no readings.")
            continue
        for days in source.read():
            if isinstance(days, BadMeter):
                tqdm.write(f"Left out meter {days.meter} of {file}: {days.reason}")
                continue
            channels = days.series.reshape(len(days.dates), len(days.channels), days.series.shape[-1])
            for index, channel in enumerate(days.channels):
                meter, name = Meter.from_days(days.dates, channels[:, index]), f"{days.meter}/{channel}"
                if len(meter.series) >= MIN_METER_DAYS:
                    # Files in different folders may share a name.
                    meters[f"{file if f'{file.name}/{name}' in meters else file.name}/{name}"] = meter
    if paths and not meters:
        raise InputError(f"No meter in {', '.join(paths)} has {MIN_METER_DAYS} complete days to train on.")
    return meters


def split_meters(meters: dict[str, Meter], share: float) -> tuple[list[Meter], list[Meter]]:
    """Training and held-out meters. A meter's name decides, so adding files moves none across."""
    held = {name for name in meters if zlib.crc32(name.rpartition("/")[0].encode()) / 2**32 < share}
    held = set() if len(held) == len(meters) else held
    return [meters[name] for name in meters if name not in held], [meters[name] for name in meters if name in held]


def _load_tasks(name: str) -> list[Task]:
    from datasets import load_dataset, load_from_disk

    path = Path(name)
    if path.is_file() and path.suffix not in (".parquet", ".jsonl", ".json"):
        raise InputError(f"--dataset {name}: a file of labelled series must be Parquet or JSON Lines.")
    if (path / "state.json").exists():
        return tasks_from_dataset(load_from_disk(name))
    if path.is_file():
        builder = "parquet" if path.suffix == ".parquet" else "json"
        return tasks_from_dataset(load_dataset(builder, data_files=name, split="train"))
    return tasks_from_dataset(load_dataset(str(path.resolve()) if path.is_dir() else name, split="train"))


def _split_tasks(tasks: list[Task], share: float, seed: int) -> tuple[list[Task], list[Task]]:
    """Hold out whole tasks or, of a single task, each class's last fifth."""
    if len(tasks) > 1 or not share:
        order, held = (
            np.random.default_rng(seed).permutation(len(tasks)),
            min(len(tasks) - 1, int(np.ceil(share * len(tasks)))),
        )
        return [tasks[index] for index in order[held:]], [tasks[index] for index in order[:held]]
    (task,) = tasks
    members = [np.flatnonzero(task.labels == label) for label in range(task.labels.max() + 1)]
    if min(map(len, members)) < 10:
        return tasks, []
    last = np.isin(np.arange(len(task.labels)), np.concatenate([rows[-(len(rows) // 5) :] for rows in members]))
    training, held_out = (
        [Task(task.family, [task.series[row] for row in np.flatnonzero(rows)], task.labels[rows])]
        for rows in (~last, last)
    )
    return training, held_out


def build_episodes(
    data: DataArguments, args: MetaTrainingArguments, featurise: Callable[[Any], Any], plain: bool
) -> tuple[Episodes, Episodes]:
    """`plain` episodes are the paper's: no unlabelled series, and no queries outside the classes."""
    batch = args.per_device_train_batch_size
    length = args.max_steps * args.gradient_accumulation_steps * args.world_size * batch
    if length < 1 or not 0 < data.dataset_share <= 1 or min(data.shots) < 1:
        raise InputError("--max_steps and --shots must be at least 1, and --dataset_share above 0 and at most 1.")
    labelled, held_tasks = (
        _split_tasks(_load_tasks(data.dataset), data.held_out_share, args.seed) if data.dataset else ([], [])
    )
    meters, held_meters = split_meters(read_meters(data.meters), data.held_out_share)

    def made_up(maker: TaskMaker, count: int, stream: int) -> Iterator[Task]:
        quiet = args.disable_tqdm or args.process_index > 0
        for index in tqdm(range(count), "Making tasks", disable=quiet):
            yield maker(np.random.default_rng([args.seed, stream, index]))

    settings = EpisodeSettings(tuple(data.shots), 8, 0, 0, 0) if plain else EpisodeSettings(tuple(data.shots))
    share = data.dataset_share if labelled else 0
    count = data.num_tasks or min(MAX_TASKS, length // EPISODES_PER_TASK + 1)
    sources = [(share, labelled), (1 - share, made_up(TaskMaker(meters), count, 0))]
    held_out = held_tasks or made_up(TaskMaker(held_meters, augment=False), data.eval_episodes // 2 + 1, 1)
    eval_settings = EpisodeSettings((1, 2, 5), settings.queries, 0, settings.unlabelled_share, 0)
    return (
        Episodes(sources, featurise, length, batch, settings, args.seed),
        Episodes(
            [(1, held_out)], featurise, data.eval_episodes, args.per_device_eval_batch_size, eval_settings, args.seed
        ),
    )
