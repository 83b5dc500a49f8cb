"""How the models reach the Hub: a quick, clear failure without a network, and uploads that are private."""

import os
from typing import Any

from huggingface_hub import HfApi, constants, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME

WEIGHTS = (SAFE_WEIGHTS_NAME, SAFE_WEIGHTS_INDEX_NAME)
TIMEOUT_SECONDS = 10


def check_available(name: Any, revision: str | None = None, marks: tuple[str, ...] = WEIGHTS, **hub: Any) -> None:
    """Raise OSError if a model is no folder, is not cached and cannot be downloaded.

    The libraries would retry for half a minute, with a warning each time. A cached model has one of the files `marks`.
    """
    if os.path.isdir(name := os.fspath(name)):
        return
    try:
        if any(isinstance(try_to_load_from_cache(name, mark, hub.get("cache_dir"), revision), str) for mark in marks):
            return
        if not hub.get("local_files_only"):
            HfApi().repo_info(name, revision=revision, token=hub.get("token"), timeout=TIMEOUT_SECONDS)
    except HFValidationError:
        raise OSError(f"{name} is neither a folder nor a Hub id such as org/name. Check the path.") from None
    except HfHubHTTPError:
        return  # the Hub answers, and loading will explain what it says
    except (httpx.TransportError, OfflineModeIsEnabled):
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"{constants.ENDPOINT} cannot be reached"
        raise OSError(
            f"{name} is not on this machine, and {cause}. Connect to the network, set HF_ENDPOINT to a mirror, or "
            "bring a folder that `gridlm bundle` wrote on another machine."
        ) from None


def refuse_stock_push(options: dict[str, Any]) -> None:
    """For `save_pretrained`, whose own upload is public and has no card."""
    if options.get("push_to_hub"):
        raise ValueError("push_to_hub=True would make a public, incomplete copy. Call .push_to_hub(name) instead.")


class PrivatePushMixin:
    """Replaces transformers' `push_to_hub`. List it first among the bases."""

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload with a card, privately unless `private=False`. The options are those of `gridlm.publish`."""
        try:  # a saved copy of this file must load where gridlm is not installed
            from gridlm.hub_cards.publishing import publish_object
        except ImportError as error:
            raise ImportError("push_to_hub needs gridlm, which writes the card. Install it.") from error
        return publish_object(self, repo_id, **options)
