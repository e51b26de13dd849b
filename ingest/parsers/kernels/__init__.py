"""Formats that time single operators."""

from ingest.parsers.base import Parser
from ingest.parsers.kernels.profiles.backend_ops import BackendOps
from ingest.parsers.kernels.profiles.inspector import Inspector
from ingest.parsers.kernels.profiles.nsight import NsightCsv, NsightText
from ingest.parsers.kernels.profiles.opencl import OpenClProfile
from ingest.parsers.kernels.profiles.torch_trace import TorchTrace
from ingest.parsers.kernels.profiles.vulkan import VulkanTimings
from ingest.parsers.kernels.pytest_csv import PytestCsv
from ingest.parsers.kernels.pytest_json import PytestJson
from ingest.parsers.kernels.pytest_table import PytestTable
from ingest.parsers.kernels.self_printed import SelfPrinted
from ingest.parsers.kernels.table import PrintedTable
from ingest.parsers.kernels.torch_benchmark import TorchCompare, TorchMeasurement
from ingest.parsers.kernels.torch_profiler import TorchProfiler

# The two that fit the most lines come last.
KERNEL_PARSERS: tuple[type[Parser], ...] = (
    TorchTrace,
    BackendOps,
    VulkanTimings,
    OpenClProfile,
    Inspector,
    NsightText,
    NsightCsv,
    PytestJson,
    PytestTable,
    PytestCsv,
    TorchProfiler,
    TorchMeasurement,
    TorchCompare,
    PrintedTable,
    SelfPrinted,
)
