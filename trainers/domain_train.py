"""Stage 1 of P2FT, from cases to a drafter's folder: `accelerate launch trainers/domain_train.py --help`."""

import hashlib
import json
import shutil
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import PartialState
from transformers import HfArgumentParser, set_seed

from gridlm._common import InputError, atomic_path, exit_status
from gridlm.datasets_scripts.case_sets import Cases, Place, read_cases, read_corpus
from gridlm.datasets_scripts.read_errors import counted
from gridlm.hub_cards.drafter_card import write_drafter_card
from gridlm.hub_cards.folders import TRAINED_ON_CASES
from gridlm.modeling.case_prompts import CasePrompts
from gridlm.modeling.case_store import CASES_FILE, Case, stored_cases, write_cases
from gridlm.modeling.case_terms import language_of
from gridlm.modeling.domain_bag import build_bag, characters_or_words
from gridlm.modeling.drafter_settings import FLUENT_PERPLEXITY, LABELS, DrafterSettings
from gridlm.modeling.pplm_mixin import with_pplm
from gridlm.trainers.domain_data import pack, split_by_report
from gridlm.trainers.domain_model import DEFAULT_BASES, load_base
from gridlm.trainers.domain_trainer import DomainTrainer, DomainTrainingArguments
from gridlm.trainers.words import cut_words

TOKENS_PER_STEP = 1024
CONTEXTS = (128, 256, 512)
LORA_LEARNING_RATE = 1e-3
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "base": "openai-community/gpt2-medium",
        "context": 1024,
        "num_train_epochs": 30,
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": 8,
        "learning_rate": 5e-5,
        "patience": 0,
    },
}
EXAMPLE_FAULTS = {"zh": "主变压器油中乙炔超标", "en": "Oil is leaking from the transformer."}


@dataclass
class DomainOptions:
    """What is trained, and on what. `DomainTrainingArguments` says how."""

    base: str | None = field(default=None, metadata={"help": "A causal LM or BERT. Default: by the cases' language."})
    corpus: list[str] = field(default_factory=list, metadata={"help": "Further texts of the domain."})
    bag: str = field(default="characters", metadata={"choices": ["characters", "words"]})
    background: list[str] = field(default_factory=list, metadata={"help": "General texts, to keep out of the bag."})
    lora_rank: int = field(default=0, metadata={"help": "Train LoRA adapters, which are merged at the end."})
    instructions: bool = field(default=False, metadata={"help": "Learn only the strategies, given their faults."})
    context: int | None = field(default=None, metadata={"help": "Tokens in a block, and in a drafting prompt."})
    validation_share: float = 0.1
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.bag not in ("characters", "words"):
            raise InputError(f"bag is {self.bag!r}. Choose characters or words.")
        if not 0 <= self.validation_share < 1 or self.lora_rank < 0 or (self.context or CONTEXTS[0]) < 64:
            raise InputError("validation_share must be from 0 to below 1, lora_rank 0 or more, and context 64 or more.")


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` did."""

    folder: Path
    base: str
    cases: int
    perplexity: float | None  # per character, on the held-out reports
    remarks: list[str]

    def summary(self) -> str:
        measured = f" Perplexity per character on held-out reports: {self.perplexity:.2f}." if self.perplexity else ""
        return f"Wrote {self.folder}, from {self.base} and {counted(self.cases, 'case')}.{measured}"


def _settings(cases: Sequence[Case], language: str, model: Any, tokenizer: Any, context: int | None) -> DrafterSettings:
    """A context of three usual cases or more, and a draft as long as most strategies."""
    sample = cases[:: len(cases) // 2000 + 1]
    faults, strategies = (
        np.array([len(tokenizer.tokenize(case[name][:2000], verbose=False)) for case in sample])
        for name in ("fault", "strategy")
    )
    needed = 3 * np.quantile(faults + strategies, 0.75)
    context = context or next((size for size in CONTEXTS if size >= needed), CONTEXTS[-1])
    context = min(context, getattr(model.config.get_text_config(), "max_position_embeddings", context))
    return DrafterSettings(language, context, int(min(np.quantile(strategies, 0.95) + 4, context * 3 // 8)))


def _bag(cases: Sequence[Case], options: DomainOptions, language: str) -> list[str]:
    background, _ = read_corpus(options.background, options.encoding)
    split = cut_words if options.bag == "words" and language == "zh" else characters_or_words
    if bag := build_bag([case["strategy"] for case in cases], split, background):
        return bag
    raise InputError(f"The strategies hold no word for a bag{' that is rare in the background' * bool(background)}.")


def _arguments(out: Path, settings: DrafterSettings, job: Any, lora: bool, given: dict[str, Any]) -> Any:
    """Checkpoints go in a folder that is named after the job, so only the same job resumes from them."""
    digest = hashlib.sha256(json.dumps([job, given], default=str, sort_keys=True).encode()).hexdigest()[:12]
    blocks = max(1, TOKENS_PER_STEP // settings.context)
    defaults: dict[str, Any] = {"per_device_train_batch_size": blocks, "per_device_eval_batch_size": blocks}
    defaults |= {"learning_rate": LORA_LEARNING_RATE} if lora else {}
    return DomainTrainingArguments(output_dir=str(_unfinished(out) / digest), **defaults | given)


def _unfinished(out: Path) -> Path:
    return out.with_name(f"{out.name}.unfinished")


def _save(
    out: Path, trainer: DomainTrainer, settings: DrafterSettings, cases: list[Case], bag: list[str], **card: Any
) -> None:
    model: Any = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    model = model.merge_and_unload() if hasattr(model, "merge_and_unload") else model
    model.config.update({"use_cache": True, TRAINED_ON_CASES: True})
    model.generation_config.update(do_sample=True, top_k=10, use_cache=True, max_new_tokens=settings.draft_tokens)
    example = EXAMPLE_FAULTS[settings.language]
    tokenizer: Any = trainer.processing_class
    prompt = json.dumps(tokenizer.eos_token + settings.prompt(example), ensure_ascii=False)
    card |= {
        "example": example,
        "prompt": prompt,
        "epochs": f"{trainer.state.epoch:.3g}",
        "trained_parameters": trained,
    }
    with atomic_path(out) as folder:
        with_pplm(model, tokenizer, bag_of_words=bag, pplm_preset="fast").save_pretrained(folder)
        settings.save(folder)
        write_cases(cases, folder / CASES_FILE)
        write_drafter_card(folder, out.name, language=settings.language, cases=len(cases), **card)
    shutil.rmtree(_unfinished(out), ignore_errors=True)


def adapt(cases: Cases, out: Place, *, preset: str = "default", **settings: Any) -> Adaptation:
    """Fine-tune a language model on the cases, and save it with its bag, case index and card in the new folder `out`.

    `settings` are fields of `DomainOptions` and `DomainTrainingArguments`. The same call resumes a stopped run.
    """
    if preset not in PRESETS:
        raise InputError(f"preset is {preset!r}. Choose {' or '.join(PRESETS)}.")
    given = PRESETS[preset] | {name: value for name, value in settings.items() if value is not None}
    options = DomainOptions(**{each.name: given.pop(each.name) for each in fields(DomainOptions) if each.name in given})
    out = Path(out).absolute()
    if out.exists() and (not out.is_dir() or any(out.iterdir()) or out.samefile(".")):
        raise InputError(f"{out} already exists. Name a new folder, or remove this one first.")
    rows = read_cases(cases, options.encoding)
    corpus, skipped = read_corpus(options.corpus, options.encoding)
    index = stored_cases(rows)
    language = language_of([case["strategy"] for case in index])
    bag, base = _bag(index, options, language), options.base or DEFAULT_BASES[language]
    seed = given.get("seed", DomainTrainingArguments.seed)
    training, validation = split_by_report(rows, corpus, options.validation_share, seed)

    set_seed(seed)
    labels = "".join(LABELS[language])
    texts = [*training.documents, *(labels + case["fault"] + case["strategy"] for case in training.pairs)]
    model, tokenizer = load_base(base, texts, options.lora_rank)
    prompts = CasePrompts(tokenizer, _settings(index, language, model, tokenizer, options.context))
    job = [texts, base, options.lora_rank, options.instructions, options.context]
    args = _arguments(out, prompts.settings, job, bool(options.lora_rank), given)
    blocks, held_out = (pack(side, prompts, options.instructions) for side in (training, validation))
    if not len(blocks):
        raise InputError("No text is left to train on. Give more cases, or set validation_share to 0.")
    trainer = DomainTrainer(
        model, args, train_dataset=blocks, eval_dataset=held_out if len(held_out) else None, processing_class=tokenizer
    )
    with warnings.catch_warnings():
        # peft remarks on the added tokens at each checkpoint, though it saves and loads them.
        warnings.filterwarnings(
            "ignore", "Setting `save_embedding_layers`|Found unexpected adapter keys.*token_adapter"
        )
        trainer.train(resume_from_checkpoint=args.last_whole_checkpoint())

    loss = trainer.state.best_metric
    perplexity = None if loss is None else trainer.perplexity_per_character(loss)
    measured = replace(prompts.settings, perplexity=perplexity)
    trainer.accelerator.wait_for_everyone()
    if trainer.is_world_process_zero():
        facts = {"base": base, "documents": len(training.documents), "perplexity": perplexity}
        _save(out, trainer, measured, index, bag, **facts)
    remarks = [f"Skipped {source}: {reason}" for source, reason in skipped]
    if without := len(rows) - len(index):
        remarks.append(f"Left out of the index, for lack of a strategy: {counted(without, 'case')}.")
    if not measured.is_fluent:
        remarks.append(
            f"The model's perplexity is not shown to be {FLUENT_PERPLEXITY[language]:g} or less, so by default drafts "
            "will only quote cases. More reports, a --corpus or a larger --base lower it."
        )
    return Adaptation(out, base, len(index), perplexity, remarks)


def main(argv: Sequence[str]) -> None:
    parser = HfArgumentParser([DomainOptions, DomainTrainingArguments], description=__doc__, allow_abbrev=False)  # type: ignore[list-item]
    parser.add_argument("--cases", nargs="+", required=True, help="Tables of cases, as `gridlm extract` writes.")
    parser.add_argument("--preset", choices=list(PRESETS), default="default")
    parsed = vars(parser.parse_args(argv))
    # Only what was typed overrides the preset.
    typed = {word.partition("=")[0][2:].replace("-", "_").removeprefix("no_") for word in argv if word[:2] == "--"}
    cases, out = parsed.pop("cases"), parsed.pop("output_dir")
    done = adapt(cases, out, **{name: value for name, value in parsed.items() if name in typed})
    if PartialState().is_main_process:
        print(*done.remarks, done.summary(), sep="\n")


if __name__ == "__main__":
    sys.exit(exit_status(lambda: main(sys.argv[1:])))
