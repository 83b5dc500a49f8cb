"""The settings of an M-ICL classifier."""

from typing import Any

from transformers import PreTrainedConfig

FORMAT_VERSION = 1
RULES = ("posterior", "direct")


class MICLConfig(PreTrainedConfig):
    """
    Args:
        backbone_name: Hub id or folder of a causal LM, BERT or RoBERTa. None runs without a language model.
        backbone_revision: The backbone's branch, tag or commit.
        backbone_layers: How many of its lowest layers to use. None uses all.
        backbone_size: Its hidden size, filled in when a model is built.
        random_backbone: Keep its architecture but not its pretrained weights, to measure what they add.
        train_backbone: Train it too. The checkpoint then holds all of it.
        lora: Arguments of `peft.LoraConfig`, to train adapters in it.
        architecture: "set", the default, or "template": the paper's prompt and linear projector.
        rule: "posterior" (Eq. 9) or "direct" (Eq. 4, template only).
        train_rule: The rule whose loss trains the model, if it is not `rule`. The paper trains "direct".
        input_points: How many points the linear projector resamples a series to (template only).
        template_text: False leaves out the prompt's words, so that series and labels just alternate (template only).
        centred: Centre the projector's input and, if the posterior rule is trained by its own loss, the classes'
            states. Without that the loss stays at chance. On for a new model (template only).
        projector_size: The projector's hidden size (set only).
        embedding_size: The size of a series' embedding and of a class's state (set only).
        self_training_rounds: How often unlabelled series are labelled to refine the classes (set only).
    """

    model_type = "micl"

    backbone_name: str | None = "openai-community/gpt2"
    backbone_revision: str | None = None
    backbone_layers: int | None = None
    backbone_size: int | None = None
    random_backbone: bool = False
    train_backbone: bool = False
    lora: dict | None = None
    architecture: str = "set"
    rule: str = "posterior"
    train_rule: str | None = None
    input_points: int = 96
    template_text: bool = True
    centred: bool | None = None
    projector_size: int = 320
    embedding_size: int = 96
    self_training_rounds: int = 2
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This checkpoint has format {self.format_version}, and this gridlm reads up to {FORMAT_VERSION}. "
                "Upgrade gridlm."
            )
        if self.architecture not in ("set", "template"):
            raise ValueError(f"architecture must be 'set' or 'template', not {self.architecture!r}.")
        if self.rule not in RULES or self.train_rule not in (None, *RULES):
            raise ValueError("rule and train_rule must be 'posterior' or 'direct'.")
        if self.architecture == "set" and "direct" in (self.rule, self.train_rule):
            raise ValueError("The direct rule reads a label token, so it needs architecture='template'.")
        if self.backbone_name is None and (self.architecture == "template" or self.lora is not None):
            raise ValueError("The template architecture and LoRA need a backbone_name.")
        if self.centred is None:  # a checkpoint that does not say was trained without
            self.centred = self.architecture == "template" and self.backbone_size is None
        super().__post_init__(**kwargs)
