"""Nsight Systems' summary of GPU kernels, `nsys stats --report cuda_gpu_kern_sum`, as text or CSV.

Time (%)  Total Time (ns)  Instances  Avg (ns)  …  Name
    34.4       61,602,133     16,448   3,745.3  …  void mul_mat_vec_q<(ggml_type)12, (int)1>(…
"""

import re

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.delimited import DELIMITERS, digits_of_count, split_cells
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.profiles.kernel_names import short_name
from ingest.parsers.kernels.profiles.tally import Tally
from ingest.parsers.kernels.table_cells import is_rule
from ingest.parsers.kernels.units import UNIT, ms_per

LONGEST_HEADS = 600

# The tables of API calls and of NVTX ranges look alike, but count `Num Calls` or end in `Range`.
_HEADS = re.compile(
    rf"""time ?\(%\)"?(?P<delimiter>[{DELIMITERS}]?)[ "]{{0,40}}"""
    rf"total time \((?P<unit>{UNIT})\)[^a-z]{{1,40}}instances"
    r"(?!.*category).*name[^a-z]*$",
    re.I,
)
_TEXT_ROW = re.compile(r"\s*+([0-9.,]++) ++([0-9.,]++) ++([0-9.,]++) (?:[0-9., ]*+)(\S.*)")


class NsightKernels(Parser):
    format = "nsight-kernels"
    markers = ("Instances", "instances,", "INSTANCES")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.tally: Tally | None = None
        self.delimiter, self.unit, self.width = "", "ns", 0

    def read(self, line: Line) -> bool:
        if len(line.text) < LONGEST_HEADS and (heads := _HEADS.search(line.text)):
            self.finish()
            self.delimiter, self.unit, self.following = heads["delimiter"], heads["unit"].lower(), True
            self.width = len(self._cells(line.text)) if self.delimiter else 0
            self.tally = Tally(line.number, format=self.format, profile_row="device operator")
        elif (
            self.tally
            and line.text.strip(" \t,;")
            and not is_rule(line.text)
            and not self._take(line, self.tally)
        ):
            self.finish()
        return self.following

    def finish(self) -> None:
        if self.tally:
            self.tally.emit(self.reading)
        self.tally, self.following = None, False

    def _cells(self, text: str) -> list[str]:
        if not self.delimiter:
            row = _TEXT_ROW.fullmatch(text)
            return list(row.groups()) if row else []
        return split_cells(text.rstrip(self.delimiter), self.delimiter)

    def _take(self, line: Line, tally: Tally) -> bool:
        cells = self._cells(line.text)
        if len(cells) < 4 or read_number(cells[0].removesuffix("%")) is None:
            return False
        _, total, instances, *_, signature = cells
        calls = digits_of_count(instances)
        # Nanoseconds are whole, so a point in them groups digits.
        time = read_number((self.unit == "ns" and digits_of_count(total)) or total)
        if len(cells) < self.width or not calls or time is None:
            self.reading.warn(line, "This row of Nsight's table is cut off or damaged, so it was left out.")
        else:
            end = min(len(line.text), line.text.rfind(signature[:40]) + 100)
            tally.add(short_name(signature), {}, int(calls), time * ms_per(self.unit), line.excerpt(0, end))
        return True
