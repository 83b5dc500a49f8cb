"""Time the classifier beside QUANT on simulated 96-point days, with 5 examples for each of 2 classes.

OMP_NUM_THREADS=1 python benchmarks/series_speed.py
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from aeon.classification.interval_based import QUANTClassifier
from transformers import pipeline
from transformers.utils import logging

from gridlm import DEFAULT_MODEL, MICLClassifier
from gridlm.datasets_scripts.simulator import simulate_meter
from gridlm.estimator import fit_many


def median_seconds(jobs: dict[str, Callable[[], object]], repeats: int) -> pd.Series:
    """The jobs take turns, so that a busy moment slows them all. The first round warms them up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return pd.DataFrame(times).iloc[1:].median()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    logging.disable_progress_bar()
    days = simulate_meter(np.random.default_rng(0), 20_000, 96, "office")
    rows = [0, 1, 2, 3, 4, 5, 6, 12, 13, 19]
    examples, labels, year = days[rows], np.array(["working"] * 5 + ["idle"] * 5), days[:365]
    quant = QUANTClassifier(random_state=0)
    plain, informed = MICLClassifier(args.model), MICLClassifier(args.model)
    pipe = pipeline("time-series-classification", model=args.model, device="cpu", examples=examples, labels=labels)

    fits = {
        "QUANT": lambda: quant.fit(examples, labels),
        "gridlm": lambda: plain.fit(examples, labels),
        "gridlm+unlabelled": lambda: informed.fit(examples, labels, year),
        "gridlm, 64 meters at once": lambda: fit_many(plain, [(examples, labels, None)] * 64),
    }
    table = {"fit, ms": 1000 * median_seconds(fits, args.repeats) / [1, 1, 1, 64]}
    predictors = {
        "QUANT": quant.predict,
        "gridlm": plain.predict,
        "gridlm+unlabelled": informed.predict,
        "pipeline, with its fit": pipe,
    }
    for count in (1, 365, 20_000):
        jobs = {name: partial(predict, days[:count]) for name, predict in predictors.items()}
        table[f"days/s of {count:,}"] = count / median_seconds(jobs, args.repeats)
    print(f"{torch.get_num_threads()} thread(s)")
    print(pd.DataFrame(table).round(1).to_string())


if __name__ == "__main__":
    main()
