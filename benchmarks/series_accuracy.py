"""Few-shot accuracy of the classifier beside QUANT, in balanced per cent.

    python benchmarks/series_accuracy.py {families,shots,rare,novelty} TASKS.parquet [--model FOLDER]
    python benchmarks/series_accuracy.py ucr FOLDER

TASKS.parquet has the columns family, task, role (pool or query), label and series. A UCR folder has one Parquet
file for each set, with split, label and series.
"""

import argparse
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances, recall_score, roc_auc_score
from transformers.utils import logging

from gridlm import MICLClassifier

YEAR, FAULTS_A_YEAR = 365, 7
UCR_QUERIES = 200


@dataclass
class Episode:
    family: str
    task: str
    shots: int
    examples: pd.DataFrame
    pool: pd.DataFrame
    queries: pd.DataFrame


def episodes(tasks: pd.DataFrame, shots: tuple[int, ...], draws: int) -> Iterator[Episode]:
    """Skips a number of shots that the pool cannot supply of every class."""
    for (family, task), rows in tasks.groupby(["family", "task"]):
        pool, queries = rows[rows.role == "pool"], rows[rows.role == "query"]
        members = [np.flatnonzero(pool.label == label) for label in sorted(set(pool.label))]
        for count in (count for count in shots if count <= min(map(len, members))):
            for draw in range(draws):
                # The tasks come with this seeding, under which the first use of the stream renames the classes.
                rng = np.random.RandomState(zlib.crc32(f"{task}/{count}/{draw}".encode()))
                rng.permutation(len(members))
                picked = np.concatenate([rng.choice(rows, count, replace=False) for rows in members])
                yield Episode(family, f"{family}/{task}", count, pool.iloc[picked], pool, queries)


def as_table(rows: pd.DataFrame, points: int) -> np.ndarray:
    grid = np.linspace(0, 1, points)
    return np.array([np.interp(grid, np.linspace(0, 1, len(series)), series) for series in rows.series])


def probabilities(method: str, episode: Episode, model: str | None, prior: Any = None) -> pd.DataFrame:
    """One column for each class."""
    examples, labels = episode.examples, episode.examples.label.to_numpy(str)
    if method == "QUANT":
        from aeon.classification.interval_based import QUANTClassifier

        points = int(examples.series.map(len).median())
        peer = QUANTClassifier(random_state=0).fit(as_table(examples, points), labels)
        return pd.DataFrame(peer.predict_proba(as_table(episode.queries, points)), columns=peer.classes_)
    unlabelled = list(episode.pool.series) if method == "gridlm+unlabelled" else None
    classifier = MICLClassifier(model, prior).fit(list(examples.series), labels, unlabelled)
    return pd.DataFrame(classifier.predict_proba(list(episode.queries.series)), columns=classifier.classes_)


def scored(stream: Iterator[Episode], args: argparse.Namespace) -> tuple[pd.DataFrame, pd.Series]:
    """Each episode's balanced accuracy, and each method's calibration error in 15 bins with classes weighed equally."""
    scores, answers = [], []
    for episode in stream:
        truth = episode.queries.label.to_numpy(str)
        weights = 1 / pd.Series(truth).groupby(truth).transform("size") / len(set(truth))
        for method in args.methods:
            table = probabilities(method, episode, args.model)
            predicted, confidence = table.idxmax(axis=1).to_numpy(str), table.max(axis=1)
            score = 100 * recall_score(truth, predicted, labels=np.unique(truth), average="macro")
            scores.append(
                {
                    "method": method,
                    "family": episode.family,
                    "task": episode.task,
                    "shots": episode.shots,
                    "score": score,
                }
            )
            gaps = weights * ((predicted == truth) - confidence)
            answers.append(
                pd.DataFrame({"method": method, "bin": np.ceil(15 * confidence), "gap": gaps, "weight": weights})
            )
    bins = pd.concat(answers).groupby(["method", "bin"]).sum().abs().groupby("method").sum()
    return pd.DataFrame(scores), bins.gap / bins.weight


def families(args: argparse.Namespace) -> None:
    scores, calibration = scored(episodes(pd.read_parquet(args.data), (1, 2, 5), args.draws), args)
    for index in ("method", ["method", "shots"]):
        table = scores.pivot_table("score", index, "family")
        print(table.assign(mean=table.mean(axis=1)).round(1).to_string())
    print("expected calibration error:", calibration.round(3).to_dict())


def shots(args: argparse.Namespace) -> None:
    tasks = pd.read_parquet(args.data)
    scores = scored(episodes(tasks, (5, 10, 20, 50), args.draws), args)[0]
    for most in (10, 20, 50):
        large = scores[scores.task.isin(scores.task[scores.shots == most]) & (scores.shots <= most)]
        print(f"{large.task.nunique()} tasks with {most} series of each class")
        print(large.pivot_table("score", "method", "shots").round(1).to_string())


def ucr(args: argparse.Namespace) -> None:
    sets = []
    for path in sorted(args.data.glob("*.parquet")):
        rows = pd.read_parquet(path).sample(frac=1, random_state=0).assign(family=path.stem, task=path.stem)
        train = rows.split.str.lower() == "train"
        sets += [rows[train].assign(role="pool"), rows[~train].head(UCR_QUERIES).assign(role="query")]
    tasks = pd.concat(sets).astype({"label": str})
    scores = scored(episodes(tasks, (1, 2, 5), args.draws), args)[0]
    print(scores.pivot_table("score", "method", "shots").round(1).to_string())
    print("sets:", scores.groupby("shots").family.nunique().to_dict())
    by_set = scores.pivot_table("score", "family", "method")
    print("mean of the sets:", by_set.mean().round(1).to_dict())
    if "QUANT" in by_set:
        print("sets won against QUANT:", by_set.gt(by_set.QUANT, axis=0).sum().drop("QUANT").to_dict())


def abnormal_episodes(args: argparse.Namespace, counts: tuple[int, ...]) -> Iterator[Episode]:
    tasks = pd.read_parquet(args.data)
    return episodes(tasks[tasks.family == "abnormal"], counts, args.draws)


def rare(args: argparse.Namespace) -> None:
    """A year of each meter with 2 % abnormal days. Its normal days are repeated to fill the year."""
    rows = []
    for number, episode in enumerate(abnormal_episodes(args, (1, 5))):
        days = pd.concat([episode.pool.drop(episode.examples.index), episode.queries]).sample(
            frac=1, random_state=number
        )
        normal = days[days.label == "normal"]
        filler = normal.iloc[np.arange(YEAR - FAULTS_A_YEAR) % len(normal)]
        year = pd.concat([filler, days[days.label != "normal"].head(FAULTS_A_YEAR)]).sample(frac=1, random_state=number)
        faulty, case = (
            (year.label != "normal").to_numpy(),
            replace(episode, pool=year, queries=year),
        )
        for method in args.methods:
            priors = {"2 %": {"normal": 0.98, "abnormal": 0.02}, "estimated": "estimate"}
            for name, prior in ({"equal": None} | (priors if method == "gridlm+unlabelled" else {})).items():
                chance = 1 - probabilities(method, case, args.model, prior)["normal"].to_numpy()
                rows.append({
                    "shots": episode.shots, "method": method, "prior": name,
                    "precision of top 10": 100 * faulty[np.argsort(-chance, kind="stable")[:10]].mean(),
                    "false alarms": (chance[~faulty] > 0.5).sum(), "faults found of 7": (chance[faulty] > 0.5).sum(),
                })  # fmt: skip
    print(pd.DataFrame(rows).groupby(["shots", "method", "prior"]).mean().round(1).to_string())


def novelty(args: argparse.Namespace) -> None:
    """Area under the ROC curve for abnormal days, given normal examples only."""
    rows = []
    for episode in abnormal_episodes(args, (1, 5)):
        normal, queries = episode.examples[episode.examples.label == "normal"], episode.queries
        points = len(normal.series.iloc[0])
        scores = {"nearest example": pairwise_distances(as_table(queries, points), as_table(normal, points)).min(1)}
        for method, unlabelled in (("gridlm", None), ("gridlm+unlabelled", list(episode.pool.series))):
            classifier = MICLClassifier(args.model).fit(list(normal.series), list(normal.label), unlabelled)
            scores[method] = classifier.novelty(list(queries.series))
        rows.append(
            {"shots": episode.shots}
            | {name: 100 * roc_auc_score(queries.label != "normal", values) for name, values in scores.items()}
        )
    print(pd.DataFrame(rows).groupby("shots").mean().round(1).to_string())


def main() -> None:
    tables: dict[str, Callable[[argparse.Namespace], None]] = {
        table.__name__: table for table in (families, shots, rare, novelty, ucr)
    }
    methods = ["gridlm", "gridlm+unlabelled", "QUANT"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    args = parser.parse_args()
    logging.disable_progress_bar()
    warnings.filterwarnings("ignore", "The number of unique classes")  # from each of QUANT's trees, at one shot
    tables[args.table](args)


if __name__ == "__main__":
    main()
