"""`generate` with PPLM's keywords. A saved model holds this file as custom_generate/generate.py."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from transformers import (
    AutoTokenizer,
    GenerationConfig,
    GenerationMixin,
    LogitsProcessorList,
    PreTrainedModel,
    PreTrainedTokenizerBase,
    StoppingCriteriaList,
    StopStringCriteria,
)

from .pplm_attributes import Attributes
from .pplm_decoding import PPLMOutput, Steering, decode
from .pplm_refusals import check_inputs, check_model, check_options
from .pplm_settings import KEYWORDS, PPLMSettings, merge_keywords

FORMAT_VERSION = 1  # of PPLM's keywords in a saved generation config
_POSITIONAL = list(inspect.signature(GenerationMixin.generate).parameters)[1:]
_loaded_tokenizers: WeakKeyDictionary[PreTrainedModel, PreTrainedTokenizerBase] = WeakKeyDictionary()


def own_tokenizer(model: PreTrainedModel) -> PreTrainedTokenizerBase | None:
    """A pipeline does not hand its tokenizer to `generate`, so take the one attached to the model or saved with it."""
    if (attached := getattr(model, "pplm_tokenizer", None)) is not None:
        return attached
    if model not in _loaded_tokenizers and model.name_or_path:
        try:
            _loaded_tokenizers[model] = AutoTokenizer.from_pretrained(model.name_or_path, trust_remote_code=False)
        except (OSError, ValueError):
            return None  # token ids and discriminators need none, and words will ask for one
    return _loaded_tokenizers.get(model)


def generate(*args: Any, model: Any, **kwargs: Any) -> Any:
    """The entry point of `trust_remote_code=True`."""
    return generate_with_pplm(model, partial(type(model).generate, model), *args, **kwargs)


def generate_with_pplm(model: PreTrainedModel, stock: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Let `stock` prepare inputs, logits processors and stopping criteria, and give it PPLM's loop to run."""
    kwargs.update(zip(_POSITIONAL, args, strict=False))
    configs = [config for config in (model.generation_config, kwargs.get("generation_config")) if config is not None]
    saved = [{name: value for name, value in vars(config).items() if value is not None} for config in configs]
    options = {name: value for source in (*saved, kwargs) for name, value in source.items()}
    if options.get("pplm_format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(
            f"The generation config holds PPLM settings of format {options['pplm_format_version']}, and this code "
            f"reads format {FORMAT_VERSION}. Upgrade gridlm."
        )
    settings = PPLMSettings(**merge_keywords(*saved, kwargs))
    kwargs = {name: value for name, value in kwargs.items() if name not in KEYWORDS}
    if not settings.steers:
        return stock(**kwargs)

    check_model(model)
    check_options(options)
    tokenizer = kwargs.get("tokenizer")
    tokenizer = own_tokenizer(model) if tokenizer is None else tokenizer
    attributes = Attributes(model, tokenizer, settings)
    streamer = kwargs.get("streamer")
    if options.get("stop_strings") is not None and tokenizer is not None:
        # `stock` hands no tokenizer to the stopping criteria of a custom loop.
        stop = StopStringCriteria(tokenizer, options["stop_strings"])
        kwargs["stopping_criteria"] = StoppingCriteriaList([*(kwargs.get("stopping_criteria") or []), stop])
        kwargs["stop_strings"] = None
    if settings.follows_authors and not options.get("do_sample"):
        kwargs.pop("temperature", None)  # it counts in the authors' greedy mix, but `stock` would call it ignored

    def loop(
        model: PreTrainedModel,
        input_ids: Tensor,
        logits_processor: LogitsProcessorList,
        stopping_criteria: StoppingCriteriaList,
        generation_config: GenerationConfig,
        **model_kwargs: Any,
    ) -> Tensor | PPLMOutput:
        prompts = len(input_ids) // generation_config.num_return_sequences
        if settings.bag_of_words_per_row is not None and len(attributes.per_prompt) != prompts:
            raise ValueError(
                f"bag_of_words_per_row has {len(attributes.per_prompt)} bags for a batch of {prompts} prompts. Give "
                "one for each; in a pipeline, set batch_size to the number of prompts."
            )
        new_tokens = generation_config.max_length - input_ids.shape[1]
        lookahead = settings.horizon_length if attributes.has_class else 0
        # Autograd cannot run in inference mode, nor on tensors that were made there.
        with torch.inference_mode(False), torch.no_grad():
            text = input_ids.to(model.device, copy=True)
            mask, positions = model_kwargs.get("attention_mask"), model_kwargs.get("position_ids")
            real = torch.ones_like(text, dtype=torch.bool) if mask is None else mask.to(text.device) != 0
            check_inputs(model, real, new_tokens - 1 + lookahead, model_kwargs)
            if positions is None:
                raise ValueError(f"PPLM needs a model that takes position_ids, and {type(model).__name__} does not.")
            positions = positions.to(text.device).expand_as(text).clone()
            temperature = options.get("temperature") or 1.0
            steering = Steering(model, attributes, settings, temperature, text, real, positions, new_tokens)
            return decode(steering, text, logits_processor, stopping_criteria, generation_config, streamer)

    kwargs["custom_generate"] = loop
    try:
        return stock(**kwargs)
    finally:
        if streamer is not None:
            streamer.end()  # also after an error, or a reader on another thread would wait for ever
