"""The cl_profiling.csv of llama.cpp's OpenCL back end: one kernel launch a row.

op name, kernel name, exec duration (ms), global size, local size, output size
Qcur-0,kernel_mul_mat_Ab_Bi_8x4,0.267008,1x1024x32,1x4x32,4096x2x1x1
"""

from ingest.lines import Line
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.profiles.table import ProfileTable
from ingest.parsers.kernels.profiles.tally import ProfileTotals
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

TIME_HEAD = "exec_duration_(ms)"

# `op name` is the result tensor's, which ends in its layer's or its node's number.
_NUMBER = lazy_pattern(r"(?:-|_l?)[0-9]{1,6}(?: \(.*)?$")


class OpenClProfile(ProfileTable):
    format = "opencl-profile"
    markers = ("exec duration", "Exec Duration", "EXEC DURATION")
    required = frozenset(("op_name", "kernel_name", TIME_HEAD))

    def start(self, first_line: int) -> ProfileTotals:
        setup = Setup().with_identity("log", runtime="llama.cpp", backend="opencl")
        return ProfileTotals(first_line, format=self.format, setup=setup, profile_row="device operator")

    def add(self, tally: ProfileTotals, line: Line, row: dict[str, str]) -> bool:
        name, time_ms = (
            row["kernel_name"].removeprefix("kernel_"),
            read_number(row[TIME_HEAD], may_group=False),
        )
        if not name or time_ms is None:
            return False
        tally.add(name, {"tensor": _NUMBER.sub("", row["op_name"][:200])}, 1, time_ms, line.excerpt())
        return True
