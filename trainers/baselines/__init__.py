"""The nine fine-tuning methods that the M-ICL paper compares with, as strategies of one Trainer."""

from gridlm.trainers.baselines.classifier import TunedClassifier
from gridlm.trainers.baselines.strategies import STRATEGIES, Vanilla
from gridlm.trainers.baselines.trainer import TuningArguments, TuningTrainer

__all__ = ["STRATEGIES", "TunedClassifier", "TuningArguments", "TuningTrainer", "Vanilla"]
