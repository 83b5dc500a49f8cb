"""Normal/abnormal tasks made from unlabelled meters, by injecting faults into some of their days."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from os import PathLike, fspath

import numpy as np
from datasets import Dataset, DatasetDict

from gridlm._common import InputError
from gridlm.datasets_scripts.labelled_days import split_by_time
from gridlm.datasets_scripts.simulated_days import inject_faults
from gridlm.trainers.meta_data import read_meters


def injected_days(meters: Sequence[str | PathLike[str]], tasks: int, seed: int = 0) -> DatasetDict:
    """One task for each of `tasks` random meters, as `labelled_days` gives them. Each has its own kinds of fault."""
    found = read_meters([fspath(path) for path in meters])
    if not 0 < tasks <= len(found):
        raise InputError(f"{tasks} tasks were asked for, and {len(found)} meters are usable. Ask for 2 to that many.")
    rng = np.random.default_rng(seed)
    by_resolution = defaultdict(list)
    for name in rng.permutation(sorted(found)).tolist():
        by_resolution[found[name].series.shape[1]].append(name)
    # In turns, so that one large source does not supply them all.
    turns = zip_longest(*(by_resolution[points] for points in sorted(by_resolution)))
    columns: dict[str, list] = defaultdict(list)
    for name in [name for name in chain(*turns) if name][:tasks]:
        days, faulty = inject_faults(rng, found[name].dithered(rng, np.arange(len(found[name].series))))
        columns["task"] += [name] * len(days)
        columns["date"] += (np.datetime64("1970-01-05") + found[name].day).tolist()
        columns["series"] += list(days)
        columns["label"] += np.where(faulty, "abnormal", "normal").tolist()
    return split_by_time(Dataset.from_dict(columns))
