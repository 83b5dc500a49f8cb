"""`StrategyDrafter`: from new faults to drafts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from gridlm._common import InputError
from gridlm.datasets_scripts.case_sets import Cases, Place, read_cases, read_faults
from gridlm.drafting.composing import Line, bag_of, compose, grounded_steps, quotable
from gridlm.drafting.draft import Draft, Status, make_draft
from gridlm.drafting.folder import find_folder, open_folder
from gridlm.drafting.steps import Sample
from gridlm.modeling.case_index import CaseIndex, Match
from gridlm.modeling.case_prompts import Prompt
from gridlm.modeling.case_store import Case, stored_cases
from gridlm.modeling.case_terms import language_of
from gridlm.modeling.drafter_settings import DrafterSettings
from gridlm.report import Language
from gridlm.report.drafts import draft_phrases

if TYPE_CHECKING:
    from gridlm.drafting.writing import Writer

Method = Literal["consensus", "p2ft", "quote"]
Faults = str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]

FAULTS_AT_ONCE = 256
# Consensus wants several starts of a strategy more than one whole strategy.
MOST_SAMPLE_TOKENS = 96
TOKENS_PER_FAULT = 384
MOST_SAMPLES = 12
STRENGTH = 0.1


class StrategyDrafter:
    """Drafts a maintenance strategy for each new fault. The language model is loaded when it is first needed."""

    def __init__(
        self, cases: Sequence[Case], settings: DrafterSettings | None, folder: Path | None, device: str | None = None
    ) -> None:
        self.cases, self.settings, self.folder, self.device = cases, settings, folder, device
        self.language: Any = settings.language if settings else language_of([case["strategy"] for case in cases])

    @classmethod
    def from_pretrained(cls, name: Place, *, device: str | None = None, **hub: Any) -> "StrategyDrafter":
        """Open a folder that `adapt` wrote, or a Hub id. `hub` may have `revision`, `token` and `cache_dir`."""
        folder = find_folder(name, **hub)
        settings, cases = open_folder(folder)
        return cls(cases, settings, folder, device)

    @classmethod
    def from_cases(cls, cases: Cases, *, encoding: str | None = None) -> "StrategyDrafter":
        """A drafter with no language model, which needs no training and only quotes."""
        return cls(stored_cases(read_cases(cases, encoding)), None, None)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload the folder privately. `gridlm.publish` has the options, and needs `reveal_weights=True`."""
        from gridlm.hub_cards.publishing import publish

        return publish(self._model_folder(), repo_id, **options)

    def _model_folder(self) -> Path:
        if self.folder is None:
            raise InputError("This drafter has no language model, and can only quote. `gridlm adapt` trains one.")
        return self.folder

    @cached_property
    def index(self) -> CaseIndex:
        if not self.cases:
            raise InputError(
                f"{self.folder} has no index of cases. Add some with `gridlm cases add`, or use --method p2ft."
            )
        return CaseIndex(self.cases)

    @cached_property
    def writer(self) -> "Writer":
        folder = self._model_folder()
        from gridlm.drafting.writing import Writer  # PyTorch takes seconds to import, and quoting needs none

        return Writer(folder, self.settings, self.device)

    def draft(
        self, faults: Faults, *, method: Method | None = None, seed: int = 0, lang: Language | None = None
    ) -> list[Draft]:
        """A draft for each fault.

        Args:
            faults: Texts, or rows with a `fault` and optionally `id`, `equipment` and `voltage_kv`.
            method: "consensus" combines past cases and the model's samples, and is the default if the model is fluent.
                "quote" uses the cases alone, and is the default otherwise. "p2ft" is the paper's: the model alone.
            seed: Of the samples. With the same seed a fault gets the same random numbers, alone or in a batch.
            lang: The language of the notes. By default, that of the cases.
        """
        if hasattr(faults, "columns"):
            rows: Any = faults
        else:
            given = [faults] if isinstance(faults, str | Mapping) else faults
            rows = [{"fault": fault} if isinstance(fault, str) else fault for fault in given]
        return list(self.draft_rows(read_faults(rows), method=method, seed=seed, lang=lang))

    def draft_rows(
        self, faults: Sequence[Case], *, method: Method | None = None, seed: int = 0, lang: Language | None = None
    ) -> Iterator[Draft]:
        """`draft` for what `read_faults` gave. Each draft comes as soon as its batch is done."""
        method = method or ("consensus" if self.settings and self.settings.is_fluent else "quote")
        if method not in get_args(Method) or seed < 0:
            raise InputError(f"method must be one of {', '.join(get_args(Method))}, and seed 0 or more.")
        say = draft_phrases(lang or self.language)
        finish = partial(make_draft, method=method, language=self.language, say=say)
        for start in range(0, len(faults), FAULTS_AT_ONCE):
            part = faults[start : start + FAULTS_AT_ONCE]
            # Without an index, the paper's method cannot tell whether it knows anything of the fault.
            unchecked = method == "p2ft" and not self.cases
            found = [[] for _ in part] if unchecked else list(self.index.search(part))
            known = [(fault, matches) for fault, matches in zip(part, found, strict=True) if matches or unchecked]
            written = self._write(known, method, seed) if known and method != "quote" else iter([])
            for fault, matches in zip(part, found, strict=True):
                if not (matches or unchecked):
                    yield finish(fault, "no similar case", [], [], [])
                    continue
                prompt, samples = next(written, (None, []))
                notes = _cuts(fault, prompt, say) if prompt else []
                if method == "p2ft":
                    steps, removed = grounded_steps(samples[0], fault["fault"])
                    lines = [Line(step, None) for step in steps]
                    notes += [say["no_sources"], *[say["removed"].format(count=removed)] * bool(removed)]
                    notes += [say["draft_cut"]] * (not samples[0].is_whole)
                else:
                    lines = compose(fault["fault"], matches, samples)
                generated = any(line.match is None for line in lines)
                read = quotable(matches)[: prompt.cases_shown] if prompt and generated else []
                status: Status = "draft" if lines else "no draft"
                yield finish(fault, status, lines, read, notes)

    def _write(
        self, known: Sequence[tuple[Case, list[Match]]], method: Method, seed: int
    ) -> Iterator[tuple[Prompt, list[Sample]]]:
        writer = self.writer
        new_tokens = writer.prompts.settings.draft_tokens
        options: dict[str, Any] = {"samples": 1}
        if method == "consensus":
            new_tokens = min(new_tokens, MOST_SAMPLE_TOKENS)
            options = {
                "samples": min(MOST_SAMPLES, TOKENS_PER_FAULT // new_tokens),
                "bags": [bag_of(matches) for _, matches in known],
                "bag_of_words": None,
                "strength": STRENGTH,
            }
        prompts = [
            writer.prompts.prompt(fault["fault"], [m.case for m in quotable(matches) if method != "p2ft"], new_tokens)
            for fault, matches in known
        ]
        samples = writer.write([prompt.ids for prompt in prompts], new_tokens=new_tokens, seed=seed, **options)
        return zip(prompts, samples, strict=True)


def _cuts(fault: Case, prompt: Prompt, say: dict[str, Any]) -> list[str]:
    length = len(fault["fault"])
    notes = [say["fault_cut"].format(read=prompt.fault_characters, length=length)] * (prompt.fault_characters < length)
    return notes + [say["case_cut"]] * prompt.case_was_cut
