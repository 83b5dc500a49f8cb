"""The P2FT paper's comparison, with every metric and its 95 % bootstrap interval.

    python benchmarks/drafting_paper.py TEXT WORK [--set power]

TEXT and WORK are as for drafting_scores.py. The rows from a model alone are its raw samples, as in the paper, without
the drafter's removal of foreign numbers and names.
"""

import argparse
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from drafting_scores import Rows, drafted, kept, measures, questions, read, trained, without_a_model

import gridlm
from gridlm.datasets_scripts.case_sets import read_faults
from gridlm.drafting.composing import quotable
from gridlm.modeling.case_store import CASES_FILE
from gridlm.modeling.domain_bag import BAG_SIZE, build_bag
from gridlm.modeling.drafter_settings import SETTINGS_FILE
from gridlm.trainers.domain_model import DEFAULT_BASES, load_base
from gridlm.trainers.metrics.bertscore import BertScore
from gridlm.trainers.metrics.perplexity import Perplexity
from gridlm.trainers.metrics.rouge import Rouge
from gridlm.trainers.metrics.ter import Ter

BIAS = 1.0  # nats
RESAMPLES = 2000
Statistic = Callable[[np.ndarray], Any]  # of the drafts with these numbers


def untuned(tuned: Path) -> Path:
    """The base with its vocabulary fitted, and no step of training."""
    if not (folder := tuned.with_name(f"{tuned.name}-base")).exists():
        for part in load_base(DEFAULT_BASES[gridlm.StrategyDrafter.from_pretrained(tuned).language], []):
            part.save_pretrained(folder)
        for name in (SETTINGS_FILE, CASES_FILE):
            shutil.copy(tuned / name, folder)
    return folder


def sampled(folder: Path, test: Rows, name: str, retrieve: bool = False, bias: Any = (), **steering: Any) -> list[str]:
    def make() -> list[str]:
        drafter, faults = gridlm.StrategyDrafter.from_pretrained(folder), read_faults(questions(test))
        prompts, length = drafter.writer.prompts, drafter.writer.prompts.settings.draft_tokens
        ids = [
            prompts.prompt(fault["fault"], [match.case for match in quotable(matches) if retrieve], length).ids
            for fault, matches in zip(faults, drafter.index.search(faults), strict=True)
        ]
        if bias:
            steering["sequence_bias"] = [[prompts.encode(entry), BIAS] for entry in bias]
        return [samples[0].text for samples in drafter.writer.write(ids, samples=1, new_tokens=length, **steering)]

    return kept(folder.with_name(f"{folder.name}-{name}.jsonl"), make)


def all_systems(text: Path, work: Path, name: str) -> dict[str, list[str]]:
    train, test = (read(text / name / f"{split}.jsonl") for split in ("train", "test"))
    tuned = trained(text, work, name)
    entries = build_bag([row["strategy"] for row in train], size=10**9)
    return {
        "untuned": sampled(untuned(tuned), test, "plain"),
        "stage 1": sampled(tuned, test, "plain", bag_of_words=None),
        "stage 1 + PPLM": sampled(tuned, test, "pplm"),
        "PPLM, rare characters": sampled(tuned, test, "rare", bag_of_words=entries[-BAG_SIZE:]),
        "logit bias": sampled(tuned, test, "bias", bias=entries[:BAG_SIZE], bag_of_words=None),
        "retrieval-augmented": sampled(tuned, test, "retrieved", retrieve=True, bag_of_words=None),
        "LoRA instructions": sampled(
            trained(text, work, name, f"{name}-lora", corpus=[], lora_rank=16, instructions=True),
            test,
            "plain",
            bag_of_words=None,
        ),
        "nearest case": without_a_model(train, test)["nearest case"],
        "consensus": drafted(tuned, test, "consensus"),
        "default": drafted(tuned, test, None),
    }


def statistics(systems: dict[str, list[str]], references: list[str], judge: Path) -> dict[str, dict[str, Statistic]]:
    # A reference's drafts go together, so that BERTScore encodes it once.
    drafts = [draft for row in zip(*systems.values(), strict=True) for draft in row]
    texts = {"predictions": drafts, "references": np.repeat(references, len(systems)).tolist(), "per_pair": True}
    found = Rouge().compute(**texts) | BertScore().compute(**texts) | Ter().compute(**texts)
    found |= {f"word_{name}": values for name, values in Rouge().compute(**texts, unit="word").items()}
    found |= Perplexity().compute(predictions=drafts, language_model=str(judge), per_pair=True)
    del found["unknown_tokens"]

    def of(column: int, own: list[str]) -> dict[str, Statistic]:
        v = {name: np.array(values)[column :: len(systems)] for name, values in found.items()}
        means = {name: 100 * values for name, values in v.items() if "rouge" in name or "bertscore" in name}
        means |= measures(own, references)
        return {name: lambda rows, values=values: values[rows].mean(-1) for name, values in means.items()} | {
            "ter": lambda rows: 100 * v["edits"][rows].sum(-1) / v["reference_tokens"][rows].sum(-1),
            "perplexity": lambda rows: np.exp(v["surprise"][rows].sum(-1) / v["characters"][rows].sum(-1)),
        }

    return {name: of(column, own) for column, (name, own) in enumerate(systems.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--set", default="power")
    args = parser.parse_args()
    references = [row["strategy"] for row in read(args.text / args.set / "test.jsonl")]
    table = statistics(all_systems(args.text, args.work, args.set), references, args.work / args.set)
    everything = np.arange(len(references))
    resampled = np.random.default_rng(0).choice(everything, (RESAMPLES, len(references)))

    def cell(statistic: Statistic) -> str:
        low, high = np.quantile(statistic(resampled), [0.025, 0.975])
        return f"{statistic(everything):.1f} ± {(high - low) / 2:.1f}"

    print("| metric |", " | ".join(table), "|\n" + "|---" * (len(table) + 1) + "|")
    for metric in table["default"]:
        print(f"| {metric} |", " | ".join(cell(system[metric]) for system in table.values()), "|")
    first = table["stage 1"]["mean_f"]
    gains = [cell(lambda rows, own=system["mean_f"]: own(rows) - first(rows)) for system in table.values()]
    print("| mean_f less stage 1's, paired |", " | ".join(gains), "|")


if __name__ == "__main__":
    main()
