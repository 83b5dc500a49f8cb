"""The text scenarios of `interfaces.py`. Cases are the grid set's, repeated with their sentences shuffled.

Those that need a trained drafter run if GRIDLM_DRAFTER names one.
"""

import json
import os
import random
import sys
from collections.abc import Callable
from pathlib import Path

from scenario import Scenario, gridlm

Work = Callable[[], object]

DRAFTER = os.path.abspath(os.environ["GRIDLM_DRAFTER"]) if "GRIDLM_DRAFTER" in os.environ else None
GPT2 = "openai-community/gpt2"
NEW_TOKENS = 16


def _write(source: Path, target: str, count: int, fields: tuple[str, ...]) -> None:
    rows = [json.loads(line) for line in source.read_text(encoding="utf-8").splitlines()]
    shuffle = random.Random(0).sample

    def varied(text: str) -> str:
        lines = (line.split("。") for line in text.splitlines())
        return "\n".join("。".join([*shuffle(parts[:-1], len(parts) - 1), parts[-1]]) for parts in lines)

    with open(target, "w", encoding="utf-8") as file:
        for number in range(count):
            print(json.dumps({name: varied(rows[number % len(rows)][name]) for name in fields}), file=file)


def write_reports(data: Path, count: int) -> None:
    _write(data / "text/power/reports_train.jsonl", "reports.jsonl", count, ("text",))


def write_archive(data: Path, count: int) -> None:
    _write(data / "text/power/train.jsonl", "cases.jsonl", count, ("fault", "strategy"))
    _write(data / "text/power/test.jsonl", "faults.jsonl", 1, ("fault",))


def write_faults(data: Path, count: int) -> None:
    _write(data / "text/power/train.jsonl", "cases.jsonl", 132, ("fault", "strategy"))
    _write(data / "text/power/test.jsonl", "faults.jsonl", count, ("fault",))


def write_pairs(data: Path, count: int) -> None:
    _write(data / "text/power/train.jsonl", "drafts.jsonl", count, ("strategy",))
    _write(data / "text/power/test.jsonl", "references.jsonl", count, ("strategy",))


def _column(path: str, name: str) -> list[str]:
    return [json.loads(line)[name] for line in Path(path).read_text(encoding="utf-8").splitlines()]


def nearest_case(_: int) -> Work:
    from sklearn.feature_extraction.text import TfidfVectorizer

    def work() -> object:
        words = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True)
        index = words.fit_transform(_column("cases.jsonl", "fault"))
        return (words.transform(_column("faults.jsonl", "fault")) @ index.T).argmax(1)

    return work


def drafter(_: int) -> Work:
    from gridlm import StrategyDrafter

    loaded = StrategyDrafter.from_pretrained(str(DRAFTER))
    loaded.writer  # noqa: B018  (loads the model)
    return lambda: loaded.draft(_column("faults.jsonl", "fault"), method="consensus")


def _generation(prompts: int, steered: bool) -> Work:
    from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

    from gridlm import with_pplm

    tokenizer = AutoTokenizer.from_pretrained(GPT2, pad_token="<|endoftext|>")
    model = with_pplm(AutoModelForCausalLM.from_pretrained(GPT2), tokenizer)
    write = pipeline("text-generation", model=model, tokenizer=tokenizer, batch_size=16)
    options = {"bag_of_words": ["voltage", "cable", "power grid"], "pplm_preset": "fast"} if steered else {}
    texts = [f"On day {day} the engineer said that" for day in range(prompts)]
    return lambda: write(texts, max_new_tokens=NEW_TOKENS, min_new_tokens=NEW_TOKENS, **options)


def steered(prompts: int) -> Work:
    return _generation(prompts, True)


def plain(prompts: int) -> Work:
    return _generation(prompts, False)


QUOTE = gridlm("draft --cases cases.jsonl --faults faults.jsonl --out out/a.xlsx --report out/a.html")
EVALUATE = "evaluate --drafts drafts.jsonl --references references.jsonl --metrics"
ADAPT = "-m gridlm.trainers.domain_train --cases cases.jsonl --output_dir out/m --validation_share 0 --max_steps {size}"


def write_usual_archive(data: Path, _: int) -> None:
    write_archive(data, 132)


# fmt: off
SCENARIOS = [
    Scenario("extract", "reports", (1, 200, 2000), write_reports, gridlm("extract reports.jsonl --out out/a.jsonl")),
    Scenario("quote-archive", "cases", (10, 2000, 20_000), write_archive, QUOTE, nearest_case, "nearest case"),
    Scenario("quote-faults", "faults", (1, 100, 1000), write_faults, QUOTE, nearest_case, "nearest case"),
    Scenario("rouge", "pairs", (1, 200, 2000), write_pairs, gridlm(f"{EVALUATE} rouge")),
    Scenario("ter", "pairs", (1, 20, 200), write_pairs, gridlm(f"{EVALUATE} ter")),
    Scenario("bertscore", "pairs", (1, 5, 50), write_pairs, gridlm(f"{EVALUATE} bertscore")),
    Scenario("pplm-pipeline", "prompts", (1, 16, 160), None, steered, plain, "unsteered"),
    Scenario("adapt", "steps", (1, 3, 30), write_usual_archive, [sys.executable, *ADAPT.split()]),
]
if DRAFTER:
    SCENARIOS += [
        Scenario("draft", "faults", (1, 2, 20), write_faults,
                 [*gridlm("draft --faults faults.jsonl --out out/a.jsonl --method consensus --model"), DRAFTER]),
        Scenario("drafter", "faults", (1, 2, 20), write_faults, drafter),
    ]
# fmt: on
