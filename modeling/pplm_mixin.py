"""Adds PPLM to a loaded model, and saves it with the model."""

import copy
import os
import shutil
from functools import cache
from pathlib import Path
from typing import Any

from transformers import GenerationConfig, PreTrainedTokenizerBase
from transformers.dynamic_module_utils import get_relative_import_files

from .hub_access import PrivatePushMixin, refuse_stock_push
from .pplm_attributes import Attributes, load_discriminator
from .pplm_bag import bags_to_json
from .pplm_discriminator import DISCRIMINATOR_FILE
from .pplm_generate import FORMAT_VERSION, generate_with_pplm, own_tokenizer
from .pplm_refusals import check_model
from .pplm_settings import KEYWORDS, PPLMSettings, merge_keywords


class PPLMGenerationMixin(PrivatePushMixin):
    """Steers `generate` by bags of words or a discriminator. List it before the model's class among the bases."""

    pplm_tokenizer: PreTrainedTokenizerBase | None = None

    def generate(self: Any, *args: Any, **kwargs: Any) -> Any:
        """Stock `generate`, with the keywords of `PPLMSettings` in the call or in a generation config."""
        return generate_with_pplm(self, super().generate, *args, **kwargs)  # type: ignore[misc]

    def save_pretrained(self: Any, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        """Also save the tokenizer, the steering defaults, and the code that `trust_remote_code=True` runs."""
        refuse_stock_push(kwargs)
        saved = copy.copy(self)
        saved.generation_config = _portable_config(self.generation_config)
        super(PPLMGenerationMixin, saved).save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]
        if not kwargs.get("is_main_process", True):
            return
        if (discriminator := getattr(self.generation_config, "discriminator", None)) is not None:
            load_discriminator(self, discriminator).save_pretrained(save_directory)
        if (tokenizer := own_tokenizer(self)) is not None:
            tokenizer.save_pretrained(save_directory)
        _save_code(Path(save_directory) / "custom_generate")


def _inline_bags(keywords: dict[str, Any]) -> None:
    for name in ("bag_of_words", "avoid_words"):
        if keywords.get(name) is not None:
            keywords[name] = bags_to_json(keywords[name])
    if keywords.get("bag_of_words_per_row") is not None:
        keywords["bag_of_words_per_row"] = [bags_to_json(bags) for bags in keywords["bag_of_words_per_row"]]


def _portable_config(config: GenerationConfig) -> GenerationConfig:
    """A copy that refers to nothing outside the model's folder."""
    config = copy.copy(config)
    stored = vars(config)
    _inline_bags(stored)
    if stored.get("discriminator") is not None:
        stored["discriminator"] = DISCRIMINATOR_FILE
    stored.update(pplm_format_version=FORMAT_VERSION, _from_model_config=False)
    return config


def _save_code(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    entry_point = Path(__file__).with_name("pplm_generate.py")
    shutil.copyfile(entry_point, folder / "generate.py")
    for source in get_relative_import_files(entry_point):
        shutil.copyfile(source, folder / Path(source).name)


@cache
def _mixed_class(base: type) -> type:
    # Pipelines and saved configs know a model by the name of its class.
    return type(base.__name__, (PPLMGenerationMixin, base), {"__module__": base.__module__})


def with_pplm(model: Any, tokenizer: PreTrainedTokenizerBase | None = None, **defaults: Any) -> Any:
    """Add `PPLMGenerationMixin` to a causal language model, or to the one inside a peft model, and return `model`.

    `defaults` are PPLM keywords for its generation config: they apply to every call and are saved with the model.
    """
    if unknown := sorted(set(defaults) - set(KEYWORDS)):
        raise ValueError(f"with_pplm does not know {unknown}. Its keywords are {', '.join(KEYWORDS)}.")
    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    if not inner.can_generate():
        raise ValueError(f"{type(inner).__name__} cannot generate. Load the model with AutoModelForCausalLM.")
    check_model(inner)
    config = vars(inner.generation_config)
    keywords = merge_keywords(config, defaults)
    _inline_bags(keywords)
    settings = PPLMSettings(**keywords)
    if tokenizer is not None and defaults:
        Attributes(inner, tokenizer, settings)  # a bad bag is reported now, not at the first call
    for name in KEYWORDS:
        config.pop(name, None)
    config.update(keywords, _from_model_config=False)  # while that flag is set, loading drops our keywords
    if not isinstance(inner, PPLMGenerationMixin):
        inner.__class__ = _mixed_class(inner.__class__)
    vars(inner).pop("generate", None)  # trust_remote_code=True puts the saved copy there
    if tokenizer is not None:
        inner.pplm_tokenizer = tokenizer
    return model
