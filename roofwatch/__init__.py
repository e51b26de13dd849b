"""Says how fast LLM inference ran, how fast it should have, and what to change.

Only these names are public; docs/python.md has them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from estimator.errors import EstimateError
    from ingest import UnusableInput, parse
    from ingest.errors import StoreError
    from roofwatch.api import Stored, check, compare, estimate, history
    from roofwatch.present.lab_reports import ComparisonReport, HistoryReport
    from roofwatch.present.report import Report

__all__ = [
    "ComparisonReport",
    "EstimateError",
    "HistoryReport",
    "Report",
    "StoreError",
    "Stored",
    "UnusableInput",
    "check",
    "compare",
    "estimate",
    "history",
    "parse",
]
_MODULES = (
    "roofwatch.api",
    "ingest",
    "ingest.errors",
    "estimator.errors",
    "roofwatch.present.report",
    "roofwatch.present.lab_reports",
)


def __getattr__(name: str) -> object:
    """Each is imported on first use, so that a command loads only what it needs."""
    for module in map(import_module, _MODULES if name in __all__ else ()):
        if name in vars(module):
            return vars(module)[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
