"""What `interfaces.py` times. A module of scenarios imports its libraries inside functions, so that they are timed."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

# Writes the inputs of one size into the working folder, given the data folder. It is not timed.
Prepare = Callable[[Path, int], None]
# A command line, in which {size} is filled in. Or a function that takes the size, does the imports and the loading,
# and returns the work, which is then timed on its own too. Both run in the folder of the inputs, and write to out/.
Job = Sequence[str] | Callable[[int], Callable[[], object]]


@dataclass(frozen=True)
class Scenario:
    """One feature through one interface. Scenarios with the same `prepare` and size share their inputs."""

    name: str
    unit: str  # what the sizes count
    sizes: tuple[int, ...]  # small, usual, and ten times the usual
    prepare: Prepare | None
    job: Job
    peer: Job | None = None  # another tool on the same inputs, or the least that the job could cost
    peer_name: str = ""


def gridlm(arguments: str) -> list[str]:
    """A `gridlm` command line."""
    return [sys.executable, "-m", "gridlm", *arguments.split()]
