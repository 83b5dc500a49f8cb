"""Time each feature through each interface, beside its peer or floor.

    python benchmarks/interfaces.py DATA [NAME ...] [--sizes small usual large] [--no-peers]

Every run is a fresh process on one thread. CPU, wall and peak memory cover all of it, so the small size is the time
from a cold start to a first result. "work" is the CPU time after the imports and the loading, where the interface
is Python. A NAME may have wildcards, as in 'read-*'.
"""

import argparse
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

from scenario import Job, Prepare, Scenario

SIZES = ("small", "usual", "large")
WORK_FILE = "out/work_seconds"
MEASURES = ["CPU s", "wall s", "work s", "peak MB"]


def all_scenarios() -> dict[str, Scenario]:
    modules = sorted(path.stem for path in Path(__file__).parent.glob("interfaces_*.py"))
    return {scenario.name: scenario for module in modules for scenario in import_module(module).SCENARIOS}


def run_function(name: str, role: str, size: str) -> None:
    """The body of a timed process whose job is a function."""
    work = getattr(all_scenarios()[name], role)(int(size))
    start = time.process_time()
    work()
    Path(WORK_FILE).write_text(f"{time.process_time() - start:.2f}")


def _prepare_in(folder: Path, prepare: Prepare, data: Path, size: int) -> None:
    os.chdir(folder)
    prepare(data, size)


def inputs_of(scenario: Scenario, size: int, data: Path, scratch: Path) -> Path:
    """Made in another process, since a child's peak memory starts from its parent's."""
    prepare = scenario.prepare
    folder = scratch / (f"{prepare.__module__}.{prepare.__name__}-{size}" if prepare else "none")
    if not folder.exists():
        folder.mkdir()
        if prepare:
            process = multiprocessing.get_context("fork").Process(
                target=_prepare_in, args=(folder, prepare, data, size)
            )
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(f"The inputs of {scenario.name} could not be made from {data}.")
    return folder


def measure(scenario: Scenario, role: str, size: int, folder: Path) -> list[str]:
    """The `MEASURES` of one run of the scenario's job or peer."""
    job: Job = getattr(scenario, role)
    if callable(job):
        command = [sys.executable, str(Path(__file__).resolve()), "--run", scenario.name, role, str(size)]
    else:
        command = [part.replace("{size}", str(size)) for part in job]
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log).pid, 0)
        wall = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{log.read()[-3000:]}\nThe {role} of {scenario.name} failed at {size:,} {scenario.unit}.")
    work = (folder / WORK_FILE).read_text() if callable(job) else ""
    return [f"{usage.ru_utime + usage.ru_stime:.1f}", f"{wall:.1f}", work, f"{usage.ru_maxrss / 1024:,.0f}"]


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    scenarios = all_scenarios()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds meters/ and text/")
    parser.add_argument("names", nargs="*", default=["*"], help=", ".join(scenarios))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    if unknown := [pattern for pattern in args.names if not any(fnmatch(name, pattern) for name in scenarios)]:
        parser.error(f"there is no scenario {unknown[0]}; choose from {', '.join(scenarios)}")
    chosen = [scenarios[name] for name in scenarios if any(fnmatch(name, pattern) for pattern in args.names)]
    os.environ |= {"OMP_NUM_THREADS": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

    header = ["scenario", "size", *MEASURES, "peer", *MEASURES]
    print_row(header)
    print_row(["---"] * len(header))
    with tempfile.TemporaryDirectory() as scratch:
        for scenario in chosen:
            for size in (size for name, size in zip(SIZES, scenario.sizes, strict=False) if name in args.sizes):
                folder = inputs_of(scenario, size, args.data.resolve(), Path(scratch))
                row = [scenario.name, f"{size:,} {scenario.unit}", *measure(scenario, "job", size, folder)]
                if scenario.peer and not args.no_peers:
                    row += [scenario.peer_name, *measure(scenario, "peer", size, folder)]
                print_row(row + [""] * (len(header) - len(row)))


if __name__ == "__main__":
    run_function(*sys.argv[2:]) if sys.argv[1:2] == ["--run"] else main()
