"""Formats that time single operators."""

from ingest.parsers.base import Parser
from ingest.parsers.kernels.pytest_csv import PytestCsv
from ingest.parsers.kernels.pytest_json import PytestJson
from ingest.parsers.kernels.pytest_table import PytestTable
from ingest.parsers.kernels.self_printed import SelfPrinted
from ingest.parsers.kernels.table import PrintedTable
from ingest.parsers.kernels.torch_benchmark import TorchCompare, TorchMeasurement
from ingest.parsers.kernels.torch_profiler import TorchProfiler

# The two that fit the most lines come last.
KERNEL_PARSERS: tuple[type[Parser], ...] = (
    PytestJson,
    PytestTable,
    PytestCsv,
    TorchProfiler,
    TorchMeasurement,
    TorchCompare,
    PrintedTable,
    SelfPrinted,
)
