"""What a log said, one kind a file."""

from ingest.records.base import Kind, LogWarning, Measurement, Record, TimeUnit
from ingest.records.interval import INTERVALS
from ingest.records.kernel import KERNELS, Kernel, ProfileRow
from ingest.records.load import LOADS
from ingest.records.mention import MENTIONS
from ingest.records.notice import NOTICES, Notice
from ingest.records.run import RUNS, Run

__all__ = ["Kernel", "Kind", "LogWarning", "Measurement", "Notice", "ProfileRow", "Record", "Run", "TimeUnit"]

KINDS: tuple[Kind, ...] = (
    RUNS,
    KERNELS,
    LOADS,
    INTERVALS,
    NOTICES,
    MENTIONS,
)
MEASUREMENT_KINDS = tuple(kind for kind in KINDS if kind.is_measurement)
KIND_OF = {kind.record: kind for kind in KINDS}
