"""The default drafter beside the best way to draft without a model, in per cent.

    python benchmarks/drafting_scores.py TEXT WORK [--sets power cnc aviation]

TEXT/SET has train.jsonl and test.jsonl, whose rows have a fault and a strategy, and may have reports_train.jsonl.
Models and drafts are kept in WORK, so a stopped run goes on. A drafter is told a test case's fault and equipment, but
not its title, which often names the cause.
"""

import argparse
import json
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import gridlm
from gridlm.trainers.metrics.rouge import pair_scores

Rows = list[dict[str, Any]]
F1S = [2, 5, 8]  # of ROUGE-1, -2 and -L, among `pair_scores`


def read(path: Path) -> Rows:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def tokens(text: str) -> list[str]:
    return re.findall(r"[\u4e00-\u9fff]|[a-z0-9]+", text.lower())


def f1s(draft: str, reference: str) -> np.ndarray:
    return 100 * np.array(pair_scores(tokens(draft), tokens(reference)))[F1S]


def measures(drafts: Sequence[str], references: Sequence[str]) -> dict[str, np.ndarray]:
    """For each draft. `specific` is its mean F1 less that against five other cases' references."""
    own = np.array([f1s(*pair) for pair in zip(drafts, references, strict=True)])
    shifts = np.linspace(len(drafts) / 4, len(drafts) * 3 / 4, 5).astype(int)
    others = [np.mean([f1s(draft, references[row - shift]) for shift in shifts]) for row, draft in enumerate(drafts)]
    return {"mean_f": own.mean(1), "specific": own.mean(1) - others, "rl_f": own[:, 2]}


def without_a_model(train: Rows, test: Rows) -> dict[str, list[str]]:
    words = TfidfVectorizer(tokenizer=tokens, token_pattern=None, ngram_range=(1, 2), sublinear_tf=True)
    index = words.fit_transform([row["fault"] for row in train])
    ranked = np.argsort(-(words.transform([row["fault"] for row in test]) @ index.T).toarray(), kind="stable")
    nearest = [[train[case]["strategy"] for case in row[:8]] for row in ranked]
    typical = [max(texts, key=lambda text: sum(f1s(text, other).mean() for other in texts)) for texts in nearest]
    return {"nearest case": [texts[0] for texts in nearest], "most typical of 8 nearest": typical}


def trained(text: Path, work: Path, name: str, folder: str = "", **settings: Any) -> Path:
    if not (out := work / (folder or name)).exists():
        corpus = list((text / name).glob("reports_train.jsonl"))
        gridlm.adapt(text / name / "train.jsonl", out, **{"corpus": corpus, **settings})
    return out


def kept(path: Path, make: Callable[[], Sequence[str]]) -> list[str]:
    """The strategies in a file, which is made if it is not there."""
    if not path.exists():
        start = time.process_time()
        rows = [json.dumps({"strategy": strategy}, ensure_ascii=False) + "\n" for strategy in make()]
        path.write_text("".join(rows), encoding="utf-8")
        print(f"{path.name}: {(time.process_time() - start) / len(rows):.2f} CPU s for each", flush=True)
    return [row["strategy"] for row in read(path)]


def questions(test: Rows) -> Rows:
    return [{name: row.get(name) for name in ("fault", "equipment")} for row in test]


def drafted(folder: Path, test: Rows, method: Any) -> list[str]:
    def make() -> list[str]:
        drafts = gridlm.StrategyDrafter.from_pretrained(folder).draft(questions(test), method=method)
        origins = [sentence.origin for draft in drafts for sentence in draft.sentences]
        empty = sum(draft.status != "draft" for draft in drafts)
        print(f"{origins.count('generated')} of {len(origins)} sentences are generated; {empty} faults got no draft.")
        return [draft.strategy for draft in drafts]

    return kept(folder.with_name(f"{folder.name}-{method or 'default'}.jsonl"), make)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sets", nargs="+", default=["power", "cnc", "aviation"])
    args = parser.parse_args()
    for name in args.sets:
        train, test = (read(args.text / name / f"{split}.jsonl") for split in ("train", "test"))
        references, folder = [row["strategy"] for row in test], trained(args.text, args.work, name)
        peers = {peer: measures(drafts, references) for peer, drafts in without_a_model(train, test).items()}
        peer = max(peers, key=lambda each: peers[each]["mean_f"].mean())
        print(f"| {name} | {peer} |", " | ".join(f"{values.mean():.1f}" for values in peers[peer].values()), "|")
        for method in ("quote", None):
            cells = []
            for measure, values in measures(drafted(folder, test, method), references).items():
                gains = values - peers[peer][measure]
                margin = 1.96 * gains.std(ddof=1) / len(gains) ** 0.5
                cells.append(f"{values.mean():.1f} ({gains.mean():+.1f} ± {margin:.1f})")
            print(f"| | {method or 'default'} |", " | ".join(cells), "|", flush=True)
        drafter = gridlm.StrategyDrafter.from_pretrained(folder)
        for other in sorted(path.parent.name for path in args.text.glob("*/test.jsonl")):
            drafts = drafter.draft([row["fault"] for row in read(args.text / other / "test.jsonl")], method="quote")
            share = np.mean([draft.status == "no similar case" for draft in drafts])
            print(f"Of {other} faults, {share:.0%} have no similar case in {name}.")


if __name__ == "__main__":
    main()
