"""Time `gridlm classify` on a simulated fleet, from Parquet to CSV, beside QUANT fitted per meter.

    python benchmarks/fleet.py [--meters 100 1000] [--quant-meters 100] [--labelled-meters 4] [--report]

Every meter has 365 days of 96 points, 4 % of them faulty, and five labelled days of each class. Times are CPU
seconds on one thread. gridlm's cover the whole process, from starting Python to the written file. QUANT's cover
only fit and predict, on arrays in memory and after a warm-up, and are scaled up from a sample of the meters.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from gridlm.datasets_scripts.faults import Fault
from gridlm.datasets_scripts.simulator import simulate_meter

DAYS, POINTS, FAULTS, SHOTS = 365, 96, 15, 5
DATES = pd.date_range("2024-01-01", periods=DAYS)


def simulated_meter(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A meter's days, their true classes, and which of them are labelled."""
    rng = np.random.default_rng(number)
    series, order = simulate_meter(rng, DAYS, POINTS), rng.permutation(DAYS)
    series[order[:FAULTS]] = Fault.draw(rng).apply(rng, series[order[:FAULTS]])
    truth = np.where(np.isin(np.arange(DAYS), order[:FAULTS]), "abnormal", "normal")
    return series.round(4), truth, np.isin(np.arange(DAYS), [*order[:SHOTS], *order[-SHOTS:]])


def write_fleet(folder: Path, meters: int, labelled_meters: int | None) -> None:
    stamps = pd.date_range(DATES[0], periods=DAYS * POINTS, freq="15min")
    schema = pa.schema({"meter": pa.string(), "timestamp": pa.timestamp("ms"), "kwh": pa.float32()})
    labels = []
    with pq.ParquetWriter(folder / "fleet.parquet", schema) as writer:
        for start in range(0, meters, 30):  # row groups of about a million rows, as pandas writes them
            tables = []
            for number in range(start, min(start + 30, meters)):
                series, truth, labelled = simulated_meter(number)
                name = f"{number:08d}"
                tables.append(pa.table([pa.repeat(name, series.size), stamps, series.ravel()], schema=schema))
                labels.append(pd.DataFrame({"meter": name, "date": DATES[labelled], "label": truth[labelled]}))
            writer.write_table(pa.concat_tables(tables))
    pd.concat(labels[:labelled_meters]).to_csv(folder / "labels.csv", index=False)


def run_gridlm(folder: Path, extra: list[str]) -> tuple[float, float]:
    """CPU seconds and peak memory in MB of one run of the command."""
    command = [sys.executable, "-m", "gridlm", "classify", "fleet.parquet", "--labels", "labels.csv"]
    process = subprocess.Popen(
        [*command, "--out", "days.csv", "--device", "cpu", *extra],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("gridlm classify failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def score(predictions: Iterable[np.ndarray]) -> dict[str, float]:
    """How the first meters' unlabelled days were classified."""
    found, alarms = [], []
    for number, predicted in enumerate(predictions):
        _, truth, labelled = simulated_meter(number)
        found.append(np.mean(predicted[~labelled & (truth == "abnormal")] == "abnormal"))
        alarms.append(np.mean(predicted[~labelled & (truth == "normal")] == "abnormal"))
    return {"faults found %": 100 * float(np.mean(found)), "false alarms %": 100 * float(np.mean(alarms))}


def run_quant(meters: int) -> tuple[float, list[np.ndarray]]:
    """CPU seconds per meter, and each meter's predictions."""
    import torch
    from aeon.classification.interval_based import QUANTClassifier

    torch.set_num_threads(1)
    seconds, predictions = [], []
    for number in (0, *range(meters)):
        series, truth, labelled = simulated_meter(number)
        start = time.process_time()
        predicted = QUANTClassifier(random_state=0).fit(series[labelled], truth[labelled]).predict(series)
        seconds.append(time.process_time() - start)
        predictions.append(predicted)
    return float(np.mean(seconds[1:])), predictions[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--meters", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--quant-meters", type=int, default=100)
    parser.add_argument("--labelled-meters", type=int, help="give gridlm the labels of only this many meters to share")
    parser.add_argument("--report", action="store_true", help="also write the HTML report")
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    extra = ["--report", "days.html"] * args.report + (["--model", str(args.model.resolve())] if args.model else [])
    sample = min(args.quant_meters, *args.meters)

    rows = []
    for meters in args.meters:
        with tempfile.TemporaryDirectory() as scratch:
            write_fleet(Path(scratch), meters, args.labelled_meters)
            seconds, memory = run_gridlm(Path(scratch), extra)
            predicted = pd.read_csv(Path(scratch, "days.csv"), nrows=sample * DAYS)["label"].to_numpy()
        scores = score(predicted.reshape(sample, DAYS))
        rows.append({"method": "gridlm", "meters": meters, "CPU s": seconds, "peak MB": memory, **scores})
    with threadpool_limits(1):
        per_meter, predictions = run_quant(sample)
    scores = score(predictions)
    rows += [{"method": "QUANT", "meters": meters, "CPU s": meters * per_meter, **scores} for meters in args.meters]
    print(pd.DataFrame(rows).round(1).to_string(index=False, na_rep=""))
    print(f"QUANT's time, and the faults and false alarms of both, are from the first {sample} meters.")


if __name__ == "__main__":
    main()
