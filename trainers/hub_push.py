"""A Trainer that publishes as `gridlm publish` does."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from transformers import Trainer
from transformers.trainer_utils import HubStrategy

from gridlm._common import InputError
from gridlm.hub_cards.publishing import Publication, open_repository, publish
from gridlm.hub_cards.uploads import check_base


@dataclass
class CardArguments:
    credit: str | None = field(
        default=None, metadata={"help": "For the card: whose the training data is, and who labelled it."}
    )
    license: str | None = field(default=None, metadata={"help": "For the card: a licence as the Hub spells it."})


class PublishingTrainer(Trainer):
    """Uploads the finished model alone, privately.

    A stock Trainer uploads its whole output folder, in public, with a pickle of its arguments.
    """

    args: Any

    def base_model_name(self) -> str | None:
        """The language model that the trained weights cannot run without."""
        raise NotImplementedError

    def _hub_options(self, token: str | None, private: bool | None) -> dict[str, Any]:
        args = self.args
        return {
            "repo_id": args.hub_model_id or Path(args.output_dir).absolute().name,
            "private": args.hub_private_repo if private is None else private,
            "token": token or args.hub_token,
        }

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Runs before training, so that a bad name or token costs no time."""
        if self.args.hub_strategy in (HubStrategy.CHECKPOINT, HubStrategy.ALL_CHECKPOINTS):
            raise InputError(
                "Checkpoints hold pickles and local paths, and are not uploaded. Leave --hub_strategy out."
            )
        self.args.hub_strategy = HubStrategy.END
        check_base(self.base_model_name(), None)
        if self.is_world_process_zero():
            self.hub_model_id = open_repository(**self._hub_options(token, private)).id

    def save_finished(self) -> None:
        """Write the model to the output folder, with no upload."""
        self.save_model(_internal_call=True)

    def finish(self) -> None:
        """End a script: save and, with --push_to_hub, upload and say where to."""
        if not self.args.push_to_hub:
            self.save_finished()
        elif done := self.push_to_hub():
            print(f"Published as a {'private' if done.private else 'public'} repository: {done.url}")

    def push_to_hub(  # type: ignore[override]
        self, commit_message: str | None = None, *, token: str | None = None, private: bool | None = None,
        revision: str | None = None, **options: Any,
    ) -> Publication | None:  # fmt: skip
        """Save the model, and `publish` it with these options. Other processes than the first return None."""
        self.save_finished()
        if not self.is_world_process_zero():
            return None
        options |= {"commit_message": commit_message, "revision": revision or self.args.hub_revision}
        return publish(self.args.output_dir, **self._hub_options(token, private), **options)
