"""Model × quantisation × device × workload to time. Knows no logs.

Only these names are public; docs/reference.md has them.
"""

from estimator.device import Device
from estimator.errors import EstimateError
from estimator.estimates import Estimate, estimate
from estimator.model import Model
from estimator.model_files import load_model
from estimator.prediction import Prediction

__all__ = ["Device", "Estimate", "EstimateError", "Model", "Prediction", "estimate", "load_model"]
