"""What a log said. `kinds.py` declares each kind of record."""

from ingest.records.base import Kind, LogWarning, Measurement, Record, TimeUnit
from ingest.records.kinds import (
    INTERVALS,
    KERNELS,
    LOADS,
    NOTICES,
    PASSAGES,
    RUNS,
    Kernel,
    Notice,
    ProfileRow,
    Run,
)

__all__ = ["Kernel", "Kind", "LogWarning", "Measurement", "Notice", "ProfileRow", "Record", "Run", "TimeUnit"]

KINDS: tuple[Kind, ...] = (
    RUNS,
    KERNELS,
    LOADS,
    INTERVALS,
    NOTICES,
    PASSAGES,
)
MEASUREMENT_KINDS = tuple(kind for kind in KINDS if kind.is_measurement)
KIND_OF = {kind.record: kind for kind in KINDS}
