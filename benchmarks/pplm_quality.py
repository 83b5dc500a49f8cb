"""Topic words against perplexity, for exact PPLM, the fast preset and a logit bias on the same bags.

    python benchmarks/pplm_quality.py measure NAME --out RESULT.json [--topics chinese] [--judge NAME] [--runs RUN...]
    python benchmarks/pplm_quality.py plot RESULT.json... --out FIGURE.png

A run is `plain`, or `exact:S` and `fast:S` with a strength, `bias:NATS`, or `exact-step:X` and `fast-step:X` with the
authors' stepsize. Every prompt is continued for every topic, by sampling from the top 10.
"""

import argparse
import copy
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pplm_topics import SETS, TopicSet
from transformers import AutoModelForCausalLM, AutoTokenizer, LogitsProcessorList

import gridlm
from gridlm.modeling.pplm_attributes import Attributes
from gridlm.modeling.pplm_settings import PPLMSettings

RUNS = [
    "plain",
    *(f"{preset}:{s}" for preset in ("exact", "fast") for s in (0.25, 0.5, 1)),
    "bias:2",
    "bias:4",
    "bias:6",
]
CHINESE = re.compile("[\u4e00-\u9fff]")


def keywords_of(run: str, model: Any, tokenizer: Any, bags: list[list[str]]) -> dict[str, Any]:
    method, _, level = run.partition(":")
    if method == "plain":
        return {}
    if method == "bias":
        attributes = Attributes(model, tokenizer, PPLMSettings(bag_of_words_per_row=bags))

        def bias(text: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            return scores + float(level) * attributes.targets(text, 0, None).weights[:, 0]

        return {"logits_processor": LogitsProcessorList([bias])}
    preset, _, step = method.partition("-")
    return {"bag_of_words_per_row": bags, "pplm_preset": preset, "stepsize" if step else "strength": float(level)}


def encode(tokenizer: Any, text: str) -> list[int]:
    """Without the [SEP] that BERT's tokenizer would end a prompt with."""
    start = [] if tokenizer.cls_token_id is None else [tokenizer.cls_token_id]
    return start + tokenizer.encode(text, add_special_tokens=False)


def continue_prompts(model: Any, tokenizer: Any, prompts: list[str], tokens: int, **keywords: Any) -> list[str]:
    batch = tokenizer.pad({"input_ids": [encode(tokenizer, text) for text in prompts]}, return_tensors="pt")
    sampling = {"do_sample": True, "top_k": 10, "suppress_tokens": tokenizer.all_special_ids}
    output = model.generate(**batch, max_new_tokens=tokens, pad_token_id=tokenizer.pad_token_id, **sampling, **keywords)
    texts = tokenizer.batch_decode(output[:, -tokens:])
    return [text.replace(" ", "") for text in texts] if CHINESE.search(prompts[0]) else texts


class Judge:
    """Scores continuations under another model. Its body runs in bf16 and its logits in fp32."""

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name)
        head = copy.deepcopy(self.model.get_output_embeddings())
        head.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
        self.model.bfloat16().set_output_embeddings(head)
        self.model.get_output_embeddings().float()

    @torch.no_grad()
    def losses(self, prompts: list[str], texts: list[str]) -> list[float]:
        """Each continuation's mean loss per token."""
        found = []
        for first in range(0, len(texts), 16):
            pairs = list(zip(prompts[first : first + 16], texts[first : first + 16], strict=True))
            rows = [torch.tensor(encode(self.tokenizer, prompt + text)) for prompt, text in pairs]
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)  # padding on the right is never seen
            logits = self.model(ids, attention_mask=torch.ones_like(ids)).logits
            for (prompt, _), row, scores in zip(pairs, rows, logits, strict=True):
                start = len(encode(self.tokenizer, prompt))
                found.append(torch.nn.functional.cross_entropy(scores[start - 1 : len(row) - 1], row[start:]).item())
        return found


def describe(text: str, bag: list[str], related: list[str]) -> dict[str, Any]:
    """The units of a text are its words, or in Chinese its characters."""
    chinese = bool(CHINESE.search(bag[0]))
    units = list(text) if chinese else re.findall("[a-z']+", text.lower())
    count = text.count if chinese else units.count
    grams = {n: list(zip(*(units[start:] for start in range(n)), strict=False)) for n in (1, 2, 3)}
    return {
        "text": text,
        "units": len(units),
        "topic": sum(map(count, bag)),
        "different": sum(count(word) > 0 for word in bag),
        "related": sum(map(count, related)),
        **{f"distinct{n}": len(set(found)) / max(1, len(found)) for n, found in grams.items()},
    }


def measure(model: Any, tokenizer: Any, judge: Judge, topics: TopicSet, run: str, tokens: int, seed: int) -> list[dict]:
    rows = [(prompt, bag.split(), near.split()) for bag, near in topics.topics for prompt in topics.prompts.split("|")]
    prompts, bags, related = map(list, zip(*rows, strict=True))
    torch.manual_seed(seed)
    texts = continue_prompts(model, tokenizer, prompts, tokens, **keywords_of(run, model, tokenizer, bags))
    described = map(describe, texts, bags, related)
    return [row | {"loss": loss} for row, loss in zip(described, judge.losses(prompts, texts), strict=True)]


def summarise(samples: list[dict]) -> dict[str, tuple[float, float]]:
    """Each figure with its bootstrap standard error."""
    picks = np.vstack(
        [np.arange(len(samples)), np.random.default_rng(0).integers(len(samples), size=(1000, len(samples)))]
    )
    means = {name: np.array([row[name] for row in samples])[picks].mean(1) for name in samples[0] if name != "text"}
    units = means.pop("units")
    means.update(
        {name: 100 * means[name] / units for name in ("topic", "related")}, perplexity=np.exp(means.pop("loss"))
    )
    return {name: (values[0], values[1:].std()) for name, values in means.items()}


def table_row(run: str, samples: list[dict]) -> str:
    figures = summarise(samples)
    cells = ["{:.1f} ± {:.1f}".format(*figures[name]) for name in ("topic", "related", "perplexity")]
    distinct = " / ".join(f"{figures[f'distinct{n}'][0]:.2f}" for n in (1, 2, 3))
    return f"| {run} | {' | '.join(cells)} | {figures['different'][0]:.1f} | {distinct} |"


def run_measurements(args: argparse.Namespace) -> None:
    tokenizer = AutoTokenizer.from_pretrained(args.model, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(args.model, dtype="float32"), tokenizer)
    judge = Judge(args.judge)
    result: dict[str, Any] = {"title": args.title or Path(args.model).name, "runs": {}}
    print(
        "| run | topic words | related words | perplexity | different bag words | distinct-1 / 2 / 3 |\n"
        + "|---" * 6
        + "|"
    )
    for run in args.runs:
        result["runs"][run] = measure(model, tokenizer, judge, SETS[args.topics], run, args.new_tokens, args.seed)
        print(table_row(run, result["runs"][run]), flush=True)
        args.out.write_text(json.dumps(result, ensure_ascii=False), encoding="utf-8")


def plot(args: argparse.Namespace) -> None:
    from matplotlib.figure import Figure

    views = {"perplexity": "perplexity", "distinct2": "distinct-2", "related": "related words per 100"}
    figure = Figure(figsize=(4.2 * len(args.results), 9), layout="constrained")
    columns = figure.subplots(len(views), len(args.results), sharex="col", squeeze=False).T
    colours = {"exact": "C0", "fast": "C1", "bias": "C2", "exact-step": "C3", "fast-step": "C4"}
    for path, column in zip(args.results, columns, strict=True):
        result = json.loads(path.read_text(encoding="utf-8"))
        figures = {run: summarise(samples) for run, samples in result["runs"].items()}
        for axes, (view, label) in zip(column, views.items(), strict=True):
            for method, colour in colours.items():
                if runs := [run for run in figures if run.partition(":")[0] == method]:
                    runs.sort(key=lambda run: float(run.partition(":")[2]))
                    x, y = (np.array([figures[run][name] for run in ["plain", *runs]]).T for name in ("topic", view))
                    axes.errorbar(
                        x[0], y[0], y[1], x[1], "o-", color=colour, label=method, markersize=4, elinewidth=0.6
                    )
            axes.set_ylabel(label)
        column[0].set_title(result["title"])
        column[0].legend()
        column[-1].set_xlabel("topic words per 100")
    figure.savefig(args.out, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    measuring = commands.add_parser("measure")
    measuring.add_argument("model")
    measuring.add_argument("--judge", default="openai-community/gpt2-medium")
    measuring.add_argument("--topics", choices=SETS, default="english")
    measuring.add_argument("--runs", nargs="+", default=RUNS)
    measuring.add_argument("--new-tokens", type=int, default=32)
    measuring.add_argument("--seed", type=int, default=0)
    measuring.add_argument("--title")
    measuring.set_defaults(command=run_measurements)
    plotting = commands.add_parser("plot")
    plotting.add_argument("results", nargs="+", type=Path)
    plotting.set_defaults(command=plot)
    for command in (measuring, plotting):
        command.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
