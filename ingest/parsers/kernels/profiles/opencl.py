"""The cl_profiling.csv of llama.cpp's OpenCL back end: one kernel launch a row.

op name, kernel name, exec duration (ms), global size, local size, output size
Qcur-0,kernel_mul_mat_Ab_Bi_8x4,0.267008,1x1024x32,1x4x32,4096x2x1x1
"""

import re

from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.delimited import DelimitedParser
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.profiles.tally import Tally
from ingest.setups import Setup

TIME_HEAD = "exec_duration_(ms)"

# `op name` is the result tensor's, which ends in its layer's or its node's number.
_NUMBER = re.compile(r"(?:-|_l?)[0-9]{1,6}(?: \(.*)?$")


class OpenClProfile(DelimitedParser):
    format = "opencl-profile"
    markers = ("exec duration", "Exec Duration", "EXEC DURATION")
    required = frozenset(("op_name", "kernel_name", TIME_HEAD))

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.tally: Tally | None = None

    def take(self, line: Line, cells: list[str]) -> bool:
        row = dict(zip(self.heads, cells, strict=False))
        time_ms = read_number(row[TIME_HEAD], may_group=False) if len(cells) >= len(self.heads) else None
        if time_ms is None:
            return False
        if self.tally is None:
            setup = Setup().with_identity("log", runtime="llama.cpp", backend="opencl")
            self.tally = Tally(line.number, format=self.format, setup=setup, profile_row="device operator")
        tensor = _NUMBER.sub("", row["op_name"][:200])
        self.tally.add(
            row["kernel_name"].removeprefix("kernel_"), {"tensor": tensor}, 1, time_ms, line.excerpt()
        )
        return True

    def end_table(self) -> None:
        if self.tally:
            self.tally.emit(self.reading)
        self.tally = None
