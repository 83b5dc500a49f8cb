"""What a run of the experiments does, and at what size."""

from dataclasses import dataclass

from gridlm._common import InputError

TABLE_SHOTS = (1, 2, 5)
FIGURE_SHOTS = (1, 2, 5, 10, 20, 50, 100, 200)


@dataclass(frozen=True)
class Recipe:
    """All that decides a cell's result, besides the data. A results folder belongs to one recipe."""

    gpt2: str = "openai-community/gpt2"
    bert: str = "google-bert/bert-base-cased"
    roberta: str = "FacebookAI/roberta-base"
    meta_steps: int = 500
    batch_size: int = 4  # episodes in a step of the template's meta-training
    projector_rate: float = 3e-3
    schedule: str = "warmup_stable_decay"
    backbone_rate: float = 5e-5
    tuning_steps: int = 1000  # the most that a baseline may take
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.meta_steps, self.batch_size, self.tuning_steps) < 1 or self.seed < 0:
            raise InputError("The steps and the batch size must be at least 1, and the seed at least 0.")


PRESETS = {
    "base": Recipe(),
    "paper": Recipe(
        gpt2="openai-community/gpt2-large",
        roberta="FacebookAI/roberta-large",
        meta_steps=20_000,  # 100 passes over the paper's 3,218 training days
        batch_size=16,
        projector_rate=5e-5,
        schedule="constant",
    ),
}


@dataclass(frozen=True)
class Scope:
    """Which cells to fill. A later run in the same folder may ask for more."""

    held_out: int | None = None  # the first so many tasks are tested; None tests all
    shared: bool = False  # one meta-training, on the tasks that are not tested, in place of one for each
    draws: int = 10  # sets of examples for each task and K
    tuning_draws: int = 1  # how many of them the fine-tuning baselines get
    most_shots: int = max(FIGURE_SHOTS)
    methods: tuple[str, ...] = ()  # none means all

    def __post_init__(self) -> None:
        if min(self.draws, self.tuning_draws, self.most_shots) < 1 or self.tuning_draws > self.draws:
            raise InputError("--draws, --tuning-draws and --most-shots must be at least 1, and --draws the larger.")
