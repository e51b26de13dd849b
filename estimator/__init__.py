"""Model × quantisation × device × workload to time. Knows no logs. docs/estimator.md is its manual."""

from estimator.catalog import Catalog, Match
from estimator.deployment import Deployment
from estimator.device import Device
from estimator.errors import EstimateError
from estimator.estimates import Estimate, estimate
from estimator.memory import memory_needed
from estimator.model import Model
from estimator.model_files import load_model
from estimator.model_files.header import model_from_header
from estimator.prediction import Prediction, estimate_phase
from estimator.quant import Quant
from estimator.speeds import predict

__all__ = [
    "Catalog",
    "Deployment",
    "Device",
    "Estimate",
    "EstimateError",
    "Match",
    "Model",
    "Prediction",
    "Quant",
    "estimate",
    "estimate_phase",
    "load_model",
    "memory_needed",
    "model_from_header",
    "predict",
]
