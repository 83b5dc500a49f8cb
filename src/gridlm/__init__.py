"""Few-shot load-curve classification (M-ICL) and steered text generation (PPLM) for power grids."""

from importlib import import_module
from importlib.resources import files
from typing import Any

DEFAULT_MODEL = str(files("gridlm.hub_cards") / "micl-gpt2-grid")

_HOMES = {
    "InputError": "gridlm._common",
    "read_days": "gridlm.datasets_scripts.meters",
}

__all__ = ["DEFAULT_MODEL", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridlm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
