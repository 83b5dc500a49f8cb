"""Few-shot load-curve classification (M-ICL) and drafted maintenance strategies (P2FT) for power grids."""

from importlib import import_module
from typing import Any

from gridlm._registration import register_classifier, with_transformers
from gridlm.hub_cards import SHIPPED_CHECKPOINT

DEFAULT_MODEL = SHIPPED_CHECKPOINT
with_transformers(register_classifier)

_HOMES = {
    "DiscriminatorConfig": "gridlm.trainers.discriminator_train",
    "DiscriminatorTrainer": "gridlm.trainers.discriminator_train",
    "InputError": "gridlm._common",
    "MICLClassifier": "gridlm.estimator",
    "MICLCollator": "gridlm.modeling.micl_collator",
    "MICLConfig": "gridlm.modeling.configuration_micl",
    "MICLForTimeSeriesClassification": "gridlm.modeling.modeling_micl",
    "MICLOutput": "gridlm.modeling.modeling_micl",
    "TimeSeriesClassificationPipeline": "gridlm.modeling.pipeline_micl",
    "PPLMDiscriminator": "gridlm.modeling.pplm_discriminator",
    "PPLMGenerationMixin": "gridlm.modeling.pplm_mixin",
    "with_pplm": "gridlm.modeling.pplm_mixin",
    "StrategyDrafter": "gridlm.drafting.drafter",
    "adapt": "gridlm.trainers.domain_train",
    "DomainTrainer": "gridlm.trainers.domain_trainer",
    "DomainTrainingArguments": "gridlm.trainers.domain_trainer",
    "add_cases": "gridlm.drafting.folder",
    "remove_cases": "gridlm.drafting.folder",
    "draft_file": "gridlm.drafting.files",
    "publish": "gridlm.hub_cards.publishing",
    "bundle": "gridlm.bundling",
    "classify_days": "gridlm.classify",
    "evaluate_drafts": "gridlm.draft_scores",
    "extract_cases": "gridlm.extract",
    "evaluate_labels": "gridlm.label_check",
    "suggest_days": "gridlm.suggest",
    "write_table": "gridlm.tables",
    "read_days": "gridlm.datasets_scripts.meters",
}

__all__ = ["DEFAULT_MODEL", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gridlm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
