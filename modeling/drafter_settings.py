"""What a drafter's folder says about itself, and the wording of its prompts."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

SETTINGS_FILE = "drafter.json"
FORMAT_VERSION = 1

# What stands before a fault, and between it and its strategy.
LABELS = {"zh": ("故障现象：", "\n处理措施："), "en": ("Fault: ", "\nAction:")}
# Of the models measured, one below this wrote usable sentences, and two above it wrote nonsense.
FLUENT_PERPLEXITY = {"zh": 5.0, "en": 2.0}


@dataclass(frozen=True)
class DrafterSettings:
    """Lengths are in tokens. Past cases get what the fault and the draft leave of the context."""

    language: str
    context: int
    draft_tokens: int
    perplexity: float | None = None  # per character, on held-out reports
    format_version: int = FORMAT_VERSION

    @property
    def fault_tokens(self) -> int:
        return self.context * 3 // 8

    @property
    def is_fluent(self) -> bool:
        """Whether the model has shown that its sentences deserve a place in a draft."""
        return self.perplexity is not None and self.perplexity <= FLUENT_PERPLEXITY[self.language]

    def prompt(self, fault: str) -> str:
        before, after = LABELS[self.language]
        return f"{before}{fault}{after}"

    def answer(self, strategy: str) -> str:
        # Tokenizers for spaced scripts put the space in the next word, so a prompt must not end in it.
        return strategy if self.language == "zh" else f" {strategy}"

    def save(self, folder: Path) -> None:
        (folder / SETTINGS_FILE).write_text(json.dumps(asdict(self), indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "DrafterSettings":
        path = folder / SETTINGS_FILE
        if not path.is_file():
            raise ValueError(f"{folder} is no drafter: it has no {SETTINGS_FILE}. `gridlm adapt` makes one.")
        try:
            stored = json.loads(path.read_text(encoding="utf-8-sig"))
            if stored["format_version"] <= FORMAT_VERSION:
                return cls(**stored)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(f"{path} is damaged ({error}). Copy the folder again.") from None
        raise ValueError(
            f"{folder} has format {stored['format_version']}, and this gridlm reads up to {FORMAT_VERSION}. "
            "Upgrade gridlm."
        )
