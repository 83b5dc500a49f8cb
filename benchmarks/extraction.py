"""Measure `gridlm extract` on real reports.

    python benchmarks/extraction.py DATA/text [--validate] [--methods ensemble crf cues rcnn paper]

DATA/text holds power/reports_{train,test}.jsonl, power/{train,test}.jsonl, power_corpus/, general/ and documents/.
Settings are chosen with --validate, which cross-validates on the training reports and never opens the test reports.
`paper` is the recurrent CNN with no order and no cue words.
The labels are rule-made: a sentence has the role of its heading.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from gridlm.datasets_scripts.archive import Document
from gridlm.datasets_scripts.case_attributes import find_equipment
from gridlm.datasets_scripts.cases import incidents_of
from gridlm.datasets_scripts.incidents import find_incidents
from gridlm.datasets_scripts.markdown_text import text_paragraphs
from gridlm.datasets_scripts.report_words import ROLES
from gridlm.extract import extract_cases
from gridlm.modeling.sentence_classifier import UNKNOWN, Report
from gridlm.trainers.metrics.rouge import Rouge
from gridlm.trainers.rcnn_training import fit_rcnn
from gridlm.trainers.sentence_training import as_report, fit_classifier

FOLDS = 4
FINDINGS_AS_CAUSE = np.array([0, 2, 2, 3])
Split = tuple[list[Report], list[Report]]


def read(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def labelled(rows: list[dict]) -> list[Report]:
    """The reports without their titles, headings and subheadings."""
    incidents = (incident for row in rows for incident in find_incidents(text_paragraphs(row["text"])))
    return [report for incident in incidents if (report := as_report(incident, subheadings=False)).sentences]


def figures(reports: list[Report], predictions: list) -> dict[str, float]:
    """Percentages over the sentences whose heading names one role. The interval resamples whole reports."""
    truth, guess = np.concatenate([report.roles for report in reports]), np.concatenate(predictions).argmax(1)
    owner = np.repeat(np.arange(len(reports)), [len(report.roles) for report in reports])[truth >= 0]
    truth, guess = truth[truth >= 0], guess[truth >= 0]
    right, total = np.bincount(owner, truth == guess), np.bincount(owner)
    draws = np.random.default_rng(0).integers(len(total), size=(2000, len(total)))
    low, high = np.quantile(right[draws].sum(1) / total[draws].sum(1), [0.025, 0.975])
    scores = dict(zip(ROLES, f1_score(truth, guess, average=None), strict=True))
    three = np.mean(FINDINGS_AS_CAUSE[truth] == FINDINGS_AS_CAUSE[guess])
    found = {"accuracy": np.mean(truth == guess), "low": low, "high": high, **scores, "three roles": three}
    return {name: 100 * value for name, value in found.items()}


def compare(splits: list[Split], methods: list) -> None:
    tested, rows = [report for _, test in splits for report in test], {}
    roles = np.concatenate([report.roles for report in tested]).clip(UNKNOWN)
    print(f"{len(tested)} reports; sentences with no single role, then by role: {np.bincount(roles + 1)}")
    for method in methods:
        predictions: list = []
        seconds = 0.0
        for train, test in splits:
            start = time.process_time()
            classifier = fit_rcnn(train, len(ROLES)) if method == "paper" else fit_classifier(train, method)
            seconds += (time.process_time() - start) / len(splits)
            predictions += map(classifier, map(Report.unlabelled, test))
        rows[method] = figures(tested, predictions) | {"seconds": seconds}
    print(pd.DataFrame(rows).T.round(1).to_string())


def learning_curve(splits: list[Split]) -> None:
    tested = [report for _, test in splits for report in test]
    for count in (5, 10, 20, 40):
        predictions: list = []
        for seed, (train, test) in enumerate(splits):
            chosen = np.random.default_rng(seed).choice(len(train), count, replace=False)
            predictions += map(fit_classifier([train[index] for index in chosen]), map(Report.unlabelled, test))
        print(f"ensemble, {count} reports: {figures(tested, predictions)['accuracy']:.1f}")


def without_headings(row: dict) -> str:
    incidents = find_incidents(text_paragraphs(row["text"]))
    return "\n".join(part.body for each in incidents for part in each.passages if part.body and not part.is_heading)


def count_cases(text: str) -> int:
    return len(incidents_of(Document("", text_paragraphs(text)))[0])


def whole_command(data: Path, split: str) -> None:
    """Extract from the text alone, and compare with the pairs and the equipment that come with the reports."""
    rows, pairs = read(data / f"power/reports_{split}.jsonl"), read(data / f"power/{split}.jsonl")
    with tempfile.TemporaryDirectory() as folder:
        for row in rows:
            Path(folder, f"{row['id']}.txt").write_text(row["text"], encoding="utf-8")
        start = time.process_time()
        found = extract_cases(folder).cases.to_list()
        print(f"{len(found)} cases from {len(rows)} reports in {time.process_time() - start:.1f} s")
    cases = {Path(case["source"]).stem: case for case in reversed(found)}
    for field in ("fault", "strategy"):
        texts = [cases.get(pair["id"], {}).get(field, "") for pair in pairs]
        scores = Rouge().compute(predictions=texts, references=[pair[field] for pair in pairs])
        print(f"{field}: ROUGE-L F1 against {len(pairs)} pairs {100 * scores['rougeL_f1']:.1f}")
    agree = [cases.get(row["id"], {}).get("equipment") == find_equipment(row["equipment"])[0] for row in rows]
    print(
        f"equipment agrees in {sum(agree)}; found:", {k: sum(bool(c[k]) for c in found) for k in ("voltage_kv", "date")}
    )
    bare = list(map(without_headings, rows))
    print("no headings or title, reports by cases found (0, 1, ...):", np.bincount(list(map(count_cases, bare))))
    for name, texts in (("headed", [row["text"] for row in rows]), ("unheaded", bare)):
        joined = [count_cases(f"{a}\n{b}") for a, b in zip(texts, texts[len(texts) // 2 :], strict=False)]
        print(f"two {name} reports in one file, files by cases found:", np.bincount(joined))


def other_documents(data: Path) -> None:
    for name in (
        "power_corpus/papers",
        "power_corpus/textbook",
        "power_corpus/regulations",
        "power_corpus/exams",
        "general/wikipedia",
    ):
        rows = read(data / f"{name}.jsonl")
        taken = [row.get("source") or row.get("title") or row["text"][:30] for row in rows if count_cases(row["text"])]
        print(f"{name}: {len(taken)} of {len(rows)} give a case", taken[:6])
    files = [path for path in (data / "documents").iterdir() if path.suffix != ".md"]
    print(f"Word chapters and PDF: {len(extract_cases(files).cases)} cases from {len(files)} files")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--methods", nargs="+", default=["ensemble", "crf", "cues", "rcnn", "paper"])
    options = parser.parse_args()
    train = labelled(read(options.data / "power/reports_train.jsonl"))
    if options.validate:
        splits = [([r for i, r in enumerate(train) if i % FOLDS != fold], train[fold::FOLDS]) for fold in range(FOLDS)]
        learning_curve(splits)
    else:
        splits = [(train, labelled(read(options.data / "power/reports_test.jsonl")))]
    compare(splits, options.methods)
    whole_command(options.data, "train" if options.validate else "test")
    other_documents(options.data)


if __name__ == "__main__":
    main()
