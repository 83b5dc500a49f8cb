"""`gridlm publish`."""

from pathlib import Path
from typing import Annotated

from rich.filesize import decimal
from typer import Argument, Option

from gridlm.cli.printing import say, warn
from gridlm.hub_cards import SHIPPED_CHECKPOINT


def publish(
    folder: Annotated[Path, Argument(help="A model's or a dataset's folder, or 'default' for the shipped model.")],
    repo_id: Annotated[str, Argument(metavar="ORG/NAME", help="The repository, which is created if it is new.")],
    *,
    public: Annotated[bool, Option("--public", help="Let everybody see it. Without this, it is private.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List the files, and upload nothing.")] = False,
    reveal_weights: Annotated[
        bool, Option("--reveal-weights", help="Upload a drafter, though its weights can recite your cases.")
    ] = False,
    reveal_cases: Annotated[
        bool, Option("--reveal-cases", help="Also upload a drafter's index, which holds your cases word for word.")
    ] = False,
    base_model: Annotated[
        str | None, Option(help="The Hub id of a language model that training read from a folder.")
    ] = None,
) -> None:
    """Upload a classifier, a drafter, a discriminator or a dataset to the Hugging Face Hub, with its card."""
    from gridlm.hub_cards import publishing

    done = publishing.publish(
        SHIPPED_CHECKPOINT if str(folder) == "default" and not folder.exists() else folder,
        repo_id,
        private=not public,
        dry_run=dry_run,
        reveal_weights=reveal_weights,
        reveal_cases=reveal_cases,
        base_model=base_model,
    )
    for name, size in done.files.items():
        say(f"{decimal(size):>10}  {name}")
    if done.left_out:
        say(f"Left out: {', '.join(done.left_out)}")
    what = f"the {done.kind} ({decimal(sum(done.files.values()))}) as a {'private' if done.private else 'public'}"
    if dry_run:
        say(f"Would publish {what} repository, {repo_id}. Nothing was uploaded.")
        return
    say(f"Published {what} repository: {done.url}")
    if public and done.private:
        warn("The repository was private before, and stays so. Change that in its settings on the Hub.")
