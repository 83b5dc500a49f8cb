"""Do suggested days teach a better classifier than random ones?

    python benchmarks/suggest.py TASKS.parquet [--count 6] [--draws 10]

TASKS has the columns family, task, role (pool or query), label and series; its `abnormal` family is used. Days are
picked from a task's pool without sight of their labels, then labelled, and the classifier is fitted to them with
the rest of the pool unlabelled. The score is balanced accuracy on the queries; a pick of one class scores 50.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel
from sklearn.metrics import balanced_accuracy_score

from gridlm import MICLClassifier
from gridlm.picking import pick_days


def score(classifier: MICLClassifier, pool: pd.DataFrame, queries: pd.DataFrame, picked: list[int]) -> float:
    series, labels = np.stack(pool["series"]), pool["label"].to_numpy(str)[picked]
    if len(set(labels)) < 2:
        return np.nan
    classifier.fit(series[picked], labels, unlabelled=np.delete(series, picked, axis=0))
    return 100 * balanced_accuracy_score(
        queries["label"].to_numpy(str), classifier.predict(np.stack(queries["series"]))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--count", type=int, default=6)
    parser.add_argument("--draws", type=int, default=10, help="random picks per task")
    parser.add_argument("--model")
    args = parser.parse_args()

    classifier, rng = MICLClassifier(model=args.model), np.random.default_rng(0)
    rows = []
    for task, days in pd.read_parquet(args.tasks, filters=[("family", "==", "abnormal")]).groupby("task"):
        pool, queries = days[days["role"] == "pool"], days[days["role"] == "query"]
        suggested = [place for place, _ in pick_days(classifier.embed(np.stack(pool["series"])), args.count)]
        rows.append((task, "suggested", score(classifier, pool, queries, suggested)))
        for _ in range(args.draws):
            drawn = rng.choice(len(pool), args.count, replace=False).tolist()
            rows.append((task, "random", score(classifier, pool, queries, drawn)))

    results = pd.DataFrame(rows, columns=["task", "pick", "score"])
    by_task = results.fillna({"score": 50}).pivot_table("score", "task", "pick")
    summary = {
        "balanced accuracy": by_task.mean(),
        "picks with both classes, %": 100 * results["score"].notna().groupby(results["pick"]).mean(),
        "accuracy of those picks": results.groupby("pick")["score"].mean(),
    }
    print(pd.DataFrame(summary).round(1).to_string())
    gain = by_task["suggested"] - by_task["random"]
    low, high = ttest_rel(by_task["suggested"], by_task["random"]).confidence_interval()
    print(f"Gain {gain.mean():.1f} (95 % interval {low:.1f} to {high:.1f}).")
    print(f"Better on {(gain > 0).sum()} of {len(gain)} tasks, worse on {(gain < 0).sum()}.")


if __name__ == "__main__":
    main()
