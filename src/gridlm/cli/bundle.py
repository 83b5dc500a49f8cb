"""`gridlm bundle`."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

from rich.filesize import decimal
from typer import Argument, Option

from gridlm.cli.printing import say


def bundle(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new folder, to carry to the other machine.")],
    models: Annotated[list[str] | None, Argument(help="More models to take along: folders or Hub ids.")] = None,
    *,
    defaults: Annotated[
        Literal["all", "load", "text", "none"], Option(help="Which commands' default models to take.")
    ] = "all",
) -> None:
    """Write the models and their backbones to a folder, from which every command runs with no network."""
    from gridlm import bundling

    sizes = bundling.bundle(folder, models or (), defaults=defaults)
    for name, size in sizes.items():
        say(f"{decimal(size):>10}  {name}")
    say(f"Wrote {folder} ({decimal(sum(sizes.values()))}). To use it, with the path that it has there:")
    say(f"  export HF_HUB_CACHE={shlex.quote(str(folder.absolute() / 'hub'))} HF_HUB_OFFLINE=1")
