"""Model × quantisation × device × workload to time. It knows no logs.

Only these names are public; docs/reference.md has them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from estimator.device import Device
    from estimator.errors import EstimateError
    from estimator.estimates import Estimate, estimate
    from estimator.model import Model
    from estimator.model_files import load_model
    from estimator.prediction import Prediction

__all__ = ["Device", "Estimate", "EstimateError", "Model", "Prediction", "estimate", "load_model"]
_MODULES = (
    "estimator.errors",
    "estimator.device",
    "estimator.model",
    "estimator.model_files",
    "estimator.prediction",
    "estimator.estimates",
)


def __getattr__(name: str) -> object:
    """Each is imported on first use, so that a command loads only what it needs."""
    for module in map(import_module, _MODULES if name in __all__ else ()):
        if name in vars(module):
            return vars(module)[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
