"""Nsight Systems' summary of GPU kernels, `nsys stats --report cuda_gpu_kern_sum`, as text or CSV.

Time (%)  Total Time (ns)  Instances  Avg (ns)  …  Name
    34.4       61,602,133     16,448   3,745.3  …  void mul_mat_vec_q<(ggml_type)12, (int)1>(…

The tables of API calls and of NVTX ranges look alike, but count `Num Calls` or end in `Range`.
"""

from ingest.lines import Line
from ingest.parsers.delimited import digits_of_count
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.profiles.kernel_names import LONGEST_NAME, short_name
from ingest.parsers.kernels.profiles.table import ProfileTable
from ingest.parsers.kernels.profiles.tally import ProfileParser, ProfileTotals
from ingest.parsers.kernels.table_cells import is_rule
from ingest.parsers.kernels.units import UNIT, ms_per
from ingest.patterns import lazy_pattern

LONGEST_HEADS = 600

_TEXT_HEADS = lazy_pattern(rf"Time ?\(%\) ++Total Time \(({UNIT})\) ++Instances .*Name *$")
_TEXT_ROW = lazy_pattern(r"\s*+([0-9.,]++) ++([0-9.,]++) ++([0-9.,]++) [0-9., ]*+(\S.*)")
_TOTAL_HEAD = lazy_pattern(rf"total_time_\(({UNIT})\)")


class NsightText(ProfileParser):
    format = "nsight-kernels"
    markers = (" Instances ",)
    unit = "ns"

    def read(self, line: Line) -> bool:
        if heads := _TEXT_HEADS.search(line.text[:LONGEST_HEADS]):
            self.finish()
            self.tally, self.unit, self.following = _tally(line.number, self.format), heads[1], True
        elif self.tally and line.text.strip() and not is_rule(line.text):
            row = _TEXT_ROW.fullmatch(line.text)
            if not (row and _add(self.tally, line, self.unit, *row.groups())):
                self.finish()
        return self.following


class NsightCsv(ProfileTable):
    format = "nsight-kernels-csv"
    markers = ("Instances", "instances", "INSTANCES")
    required = frozenset(("instances", "name"))

    def take(self, line: Line, cells: list[str]) -> bool:
        return any(map(_TOTAL_HEAD.fullmatch, self.heads)) and super().take(line, cells)

    def start(self, first_line: int) -> ProfileTotals:
        return _tally(first_line, self.format)

    def add(self, tally: ProfileTotals, line: Line, row: dict[str, str]) -> bool:
        head = next(filter(None, map(_TOTAL_HEAD.fullmatch, row)))
        share = next((cell for name, cell in row.items() if "%" in name), "")
        return _add(tally, line, head[1], share, row[head[0]], row["instances"], row["name"])


def _tally(first_line: int, format: str) -> ProfileTotals:
    return ProfileTotals(first_line, format=format, profile_row="device operator")


def _add(
    tally: ProfileTotals, line: Line, unit: str, share: str, total: str, instances: str, signature: str
) -> bool:
    calls = digits_of_count(instances)
    # Nanoseconds are whole, so a point in them groups digits.
    time = read_number((unit == "ns" and digits_of_count(total)) or total)
    if not calls or time is None or not signature:
        return False
    end = min(len(line.text), line.text.rfind(signature[:40]) + LONGEST_NAME)
    tally.add(short_name(signature), {}, int(calls), time * ms_per(unit), line.excerpt(0, end))
    tally.shares.add(time * ms_per(unit), share)
    return True
