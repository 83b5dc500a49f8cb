"""CPU time and peak memory of reading a fleet's Parquet file: python benchmarks/reading.py --meters 100 1000"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gridlm.datasets_scripts.meters import MeterDays, open_meters

DAYS, POINTS, ROW_GROUP_READINGS = 365, 96, 1_000_000


def write_fleet(path: Path, meters: int, layout: str, order: str) -> None:
    rng = np.random.default_rng(0)
    names = pa.array([f"{number:08}" for number in range(meters)])
    columns = [f"{point // 4:02}:{point % 4 * 15:02}" for point in range(POINTS)] if layout == "wide" else ["kwh"]
    times, step = DAYS * POINTS // len(columns), ROW_GROUP_READINGS // len(columns)
    writer = None
    for start in range(0, meters * times, step):
        rows = np.arange(start, min(start + step, meters * times))
        meter, tick = np.divmod(rows, times) if order == "meter" else np.divmod(rows, meters)[::-1]
        stamps = np.datetime64("2023-01-01", "s") + tick * 900 * len(columns)
        values = {name: rng.integers(9000, size=len(rows)).astype("float32") / 1000 for name in columns}
        table = pa.table({"meter": names.take(meter), "time": stamps, **values})
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    if writer:
        writer.close()


def read_fleet(path: Path, title: str) -> None:
    start = time.process_time()
    days = sum(len(meter.dates) for meter in open_meters(path).read() if isinstance(meter, MeterDays))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{title}: {days:,} days, {time.process_time() - start:.1f} CPU s, peak {peak:.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meters", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--layouts", nargs="+", default=["long", "wide"])
    parser.add_argument("--orders", nargs="+", default=["meter", "time"])
    arguments = parser.parse_args()
    cases = [(m, layout, order) for m in arguments.meters for layout in arguments.layouts for order in arguments.orders]
    for meters, layout, order in cases:
        with tempfile.TemporaryDirectory() as folder:
            path, title = Path(folder, "fleet.parquet"), f"{meters:,} meters, {layout}, by {order}"
            # A process each, so that the peak is that of reading alone.
            for job, inputs in ((write_fleet, (path, meters, layout, order)), (read_fleet, (path, title))):
                process = multiprocessing.get_context("fork").Process(target=job, args=inputs)
                process.start()
                process.join()


if __name__ == "__main__":
    main()
