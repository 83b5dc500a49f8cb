"""`gridlm adapt`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gridlm.cli.printing import say, show_remarks

CaseTables = Annotated[list[Path], Argument(help="Cases from `gridlm extract`, or a sheet of faults and strategies.")]
Encoding = Annotated[str | None, Option(help="Of text files that are not Unicode or GBK, such as big5.")]


def adapt(
    cases: CaseTables,
    *,
    out: Annotated[Path, Option(help="A new folder for the model, its bag and its index of cases.")],
    corpus: Annotated[list[Path] | None, Option(help="A file or folder of further texts. May be repeated.")] = None,
    base: Annotated[str | None, Option(help="The model to start from. By default, by the cases' language.")] = None,
    preset: Annotated[Literal["default", "paper"], Option(help="The paper's is gpt2-medium, for a GPU.")] = "default",
    epochs: Annotated[float | None, Option(min=0.01, help="The most passes over the text. By default, 2.")] = None,
    lora_rank: Annotated[int, Option(min=0, help="Train LoRA adapters of this rank, to save memory.")] = 0,
    bag: Annotated[Literal["characters", "words"], Option(help="What a Chinese bag is made of.")] = "characters",
    background: Annotated[list[Path] | None, Option(help="General texts, whose words stay out of the bag.")] = None,
    encoding: Encoding = None,
) -> None:
    """Train a drafter on past cases. If it is stopped, the same command goes on."""
    from gridlm.trainers.domain_train import adapt

    done = adapt(
        cases,
        out,
        preset=preset,
        corpus=corpus,
        base=base,
        num_train_epochs=epochs,
        lora_rank=lora_rank,
        bag=bag,
        background=background,
        encoding=encoding,
    )
    show_remarks(done.remarks)
    say(f'{done.summary()} Next:\n  gridlm draft --model {out} "a new fault"')
