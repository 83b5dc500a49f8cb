"""What a new token costs under PPLM, as a multiple of plain `generate` at batch 1.

    python benchmarks/pplm_speed.py [--model NAME] [--dtype bfloat16] [--prompt-tokens 800] [--memory]

Process CPU time at one thread, from the first new token to the last, so without reading the prompt. The contenders
take turns in each round, and a figure is the median over rounds.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.generation import BaseStreamer

import gridlm

BAG = ["transformer", "voltage", "cable", "breaker", "insulation", "circuit", "fault", "repair", "power", "grid"]
TEXT = "The crew drove out before dawn, walked the line from the river to the ridge, and wrote down what they saw. "
AUTHORS = {"bag_of_words": BAG, "stepsize": 0.02, "num_iterations": 3}
CONTENDERS: dict[str, tuple[int, dict[str, Any]]] = {
    "plain": (1, {}),
    "exact": (1, AUTHORS),
    "exact-16": (16, AUTHORS),
    "fast": (1, {"bag_of_words": BAG, "pplm_preset": "fast"}),
    "strength": (1, {"bag_of_words": BAG}),
    "fast-16": (16, {"bag_of_words": BAG, "pplm_preset": "fast"}),
    "plain-16": (16, {}),
}


class Readings(BaseStreamer):
    """Takes a reading as the prompt and each new token go by."""

    def __init__(self, read: Callable[[], float]) -> None:
        self.read = read
        self.values: list[float] = []

    def put(self, value: torch.Tensor) -> None:
        self.values.append(self.read())

    def end(self) -> None:
        pass


def watch(model: Any, prompt: torch.Tensor, name: str, new_tokens: int, read: Callable[[], float]) -> list[float]:
    batch, keywords = CONTENDERS[name]
    readings, rows = Readings(read), prompt.repeat(batch, 1)
    lengths = {"min_new_tokens": new_tokens, "max_new_tokens": new_tokens}
    model.generate(
        rows, attention_mask=torch.ones_like(rows), do_sample=False, streamer=readings, **lengths, **keywords
    )
    return readings.values[1:]


def report_speed(model: Any, prompt: torch.Tensor, names: list[str], new_tokens: int, rounds: int) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in ["plain", *names]}
    for _ in range(rounds):
        for name, found in seconds.items():
            times = watch(model, prompt, name, new_tokens, time.process_time)
            found.append((times[-1] - times[0]) / (new_tokens - 1) / CONTENDERS[name][0])
    print("| contender | ms per token and sequence | multiple of plain | range over rounds |\n|---|---|---|---|")
    for name, found in seconds.items():
        ratios = [own / plain for own, plain in zip(found, seconds["plain"], strict=True)]
        print(
            f"| {name} | {statistics.median(found) * 1e3:.1f} | {statistics.median(ratios):.2f} "
            f"| {min(ratios):.2f} to {max(ratios):.2f} |"
        )


def report_memory(model: Any, prompt: torch.Tensor, new_tokens: int) -> None:
    import psutil

    process, config = psutil.Process(), model.config
    used = watch(model, prompt, "exact", new_tokens, lambda: process.memory_info().rss / 1e6)
    head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    width = head_size * getattr(config, "num_key_value_heads", config.num_attention_heads)
    per_token = 2 * 2 * config.num_hidden_layers * width * 4 / 1e6  # two caches of fp32 keys and values
    print("| new tokens | resident MB | less the two caches' filled part |\n|---|---|---|")
    for count in range(new_tokens // 5, new_tokens + 1, new_tokens // 5):
        print(f"| {count} | {used[count - 1]:.0f} | {used[count - 1] - (prompt.shape[1] + count) * per_token:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--prompt-tokens", type=int, default=400)
    parser.add_argument("--new-tokens", type=int, default=13)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=["exact", "exact-16", "fast"])
    parser.add_argument("--memory", action="store_true", help="report memory over the new tokens, not speed")
    args = parser.parse_args()

    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = gridlm.with_pplm(AutoModelForCausalLM.from_pretrained(args.model, dtype=args.dtype), tokenizer)
    model.generation_config.pad_token_id = tokenizer.eos_token_id
    text = TEXT * args.prompt_tokens
    prompt = tokenizer(text, truncation=True, max_length=args.prompt_tokens, return_tensors="pt").input_ids
    print(f"{args.model}, {args.dtype}, {prompt.shape[1]}-token prompt")
    if args.memory:
        report_memory(model, prompt, args.new_tokens)
    else:
        report_speed(model, prompt, args.contenders, args.new_tokens, args.rounds)


if __name__ == "__main__":
    main()
