"""Makes the classifier known to `AutoModel` and `pipeline`."""

from transformers import AutoConfig, AutoModel
from transformers.pipelines import PIPELINE_REGISTRY

from gridlm.modeling.configuration_micl import MICLConfig
from gridlm.modeling.modeling_micl import MICLForTimeSeriesClassification
from gridlm.modeling.pipeline_micl import TASK, TimeSeriesClassificationPipeline


def register_with_transformers(default_model: str) -> None:
    AutoConfig.register(MICLConfig.model_type, MICLConfig)
    AutoModel.register(MICLConfig, MICLForTimeSeriesClassification)
    # Saving then copies the model's code beside its weights, for use where gridlm is not installed.
    MICLConfig.register_for_auto_class()
    MICLForTimeSeriesClassification.register_for_auto_class("AutoModel")
    PIPELINE_REGISTRY.register_pipeline(
        TASK, TimeSeriesClassificationPipeline, AutoModel, default={"model": (default_model, "main")}
    )
