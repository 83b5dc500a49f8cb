"""Spreads batches of meters over the processes that `accelerate launch` started, and brings the results back."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from gridlm._common import InputError
from gridlm.datasets_scripts.meters import BadMeter, MeterDays, MeterSource

Result = TypeVar("Result")

BATCH_METERS = 16


def is_main_process() -> bool:
    """Whether this is the process that writes and prints."""
    return process_count() == 1 or os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    """How many processes share the job."""
    return int(os.environ.get("WORLD_SIZE", "1"))


def local_device(device: str | None) -> str | None:
    """The device that was asked for, or else the GPU that the launcher gave this process."""
    if device is not None or process_count() == 1:
        return device
    import torch

    return f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu"


def map_batches(
    source: MeterSource, names: Sequence[str], work: Callable[[list[MeterDays | BadMeter]], Result]
) -> Iterator[Result]:
    """Yield `work(batch)` for every batch, in order, on every process. Each process reads only its own meters.

    The batches do not depend on the number of processes, so neither do the results.
    """
    batches = [names[start : start + BATCH_METERS] for start in range(0, len(names), BATCH_METERS)]
    if process_count() == 1:
        meters = source.read(names)
        yield from (work(list(islice(meters, len(batch)))) for batch in batches)
        return

    import torch
    from accelerate import PartialState
    from accelerate.utils import gather_object

    state = PartialState(cpu=not torch.cuda.is_available())
    mine = batches[state.process_index :: state.num_processes]
    meters = source.read([name for batch in mine for name in batch])
    for turn in range(-(-len(batches) // state.num_processes)):
        outcome: list[tuple[Result | InputError | OSError, dict[str, Any]]] = []
        for batch in mine[turn : turn + 1]:
            try:
                result = work(list(islice(meters, len(batch))))
                outcome = [(result, {name: source.accounts[name] for name in batch})]
            except (InputError, OSError) as error:  # all must learn of it, or the others would wait for this process
                outcome = [(error, {})]
        for result, accounts in gather_object(outcome):
            if isinstance(result, Exception):
                raise result
            source.accounts |= accounts  # or the summary would read those meters again
            yield result
