"""llama.cpp's `test-backend-ops perf`, as text or SQL. Each row is one call on synthetic tensors.

Backend 1/3: Vulkan0
  Device description: AMD Radeon 780M Graphics
  MUL_MAT(type_a=q4_0,type_b=f32,m=4096,n=1,k=14336):  3408 runs -  296.84 us/run - 117.44 MFLOP/run - …
"""

import csv
import re
from typing import Any

from estimator.vocabulary.backends import spell_backend
from ingest.dates import date_or_none
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.params import MOST_PARAMS, Params, read_value
from ingest.parsers.kernels.units import MS_PER_UNIT, NUMBER, read_count, scaled
from ingest.parsers.llama.process import Processes
from ingest.patterns import lazy_pattern
from ingest.records import Kernel
from ingest.setups import Setup

LONGEST_ROW = 4000
MOST_MESSAGES = 60  # Metal lists every kernel that it skips
KIB = 1024  # which it prints as kB

_BACKEND = lazy_pattern(r"Backend [0-9]{1,3}/[0-9]{1,3}: (\S{1,40})")
_CASE = lazy_pattern(r"\s*+([A-Z][A-Z0-9_]{1,60})\((.{0,3000}?)\):")
_TIME = lazy_pattern(
    rf"(?<![0-9])([0-9]{{1,12}}) runs - {{1,12}}({NUMBER}) us/run"
    rf"(?: - {{1,12}}({NUMBER}) (?:([kMGT])FLOP|(kB))/run)?"
)
_PART_OF_A_ROW = lazy_pattern(
    r"[0-9] runs - {1,12}[0-9. ]{0,20}[us/rn]{0,5}$|us/run - |INTO test_backend_ops \("
)
_PAIR = lazy_pattern(r"(\w{1,40})=(\[[^\]]{0,200}\]|[^,]{0,100})")
_INSERT = lazy_pattern(r"INSERT INTO test_backend_ops \(([\w, ]{1,600})\) VALUES \((.*)\);")
# Each version prints more switches. Without those that are off, a case keeps one name across versions.
_USUAL_VALUES = (0, "[1, 1]", "[1, 1, 1, 1]", "[0, 1, 2, 3]")
_USUAL_PAIRS = (("type_b", "f32"), ("o", 1), ("nf", 1))


class BackendOps(Parser):
    format = "test-backend-ops"
    markers = (
        " us/run",
        " runs - ",
        "Device description: ",
        "INTO test_backend_ops",
        '"op_params"',
        "op_name,op_params",
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.setup = _setup(None, None)
        self.first_line: int | None = None

    def read(self, line: Line) -> bool:
        text = line.text[:LONGEST_ROW]
        if "Device description: " in text:
            return self._read_device(line, text.partition("Device description: ")[2].strip())
        if insert := _INSERT.search(text):
            cells = next(csv.reader([insert[2].replace("\r", " ")], quotechar="'", skipinitialspace=True), [])
            self._read_sql(line, dict(zip(insert[1].replace(" ", "").split(","), cells, strict=False)))
        elif time := _TIME.search(text):
            self._read_text(line, time)
        elif _PART_OF_A_ROW.search(text):
            self.reading.warn(line, "This test-backend-ops row is wrapped or cut off, so it was left out.")
        elif "op_params" in text and "test_mode" in text and "time_us" not in text:
            self.reading.warn(
                line, "test-backend-ops writes no timings to its CSV. Run it without --output csv."
            )
        else:
            return False
        return True

    def _read_device(self, line: Line, description: str) -> bool:
        """A back end prints its own messages between the two lines, and a paste may keep only the second."""
        self.setup, self.first_line = _setup(None, description), line.number
        for before in reversed(self.reading.lines_before(line, MOST_MESSAGES)):
            if backend := _BACKEND.search(before.text):
                self.setup, self.first_line = _setup(backend[1], description), before.number
            if backend or "Device description: " in before.text:
                return backend is not None
        return False

    def _read_text(self, line: Line, time: re.Match[str]) -> None:
        # The case is printed before it runs, so a terminal or a message on standard error may part the two.
        for case_line in (line, *reversed(self.reading.lines_before(line, 2))):
            if case := _CASE.match(case_line.text[:LONGEST_ROW]):
                if case_line is not line and "us/run" in case_line.text:
                    break
                sources = (case_line.excerpt(case.start(1), case.end()), line.excerpt(*time.span()))
                work = read_number(time[3] or "")
                flops = scaled(work, 1000.0 ** " kMGT".index(time[4])) if time[4] else None
                figures = {"flops": flops, "moved_bytes": scaled(work, KIB) if time[5] else None}
                self._emit(sources, case[1], case[2], time[2], rounds=read_count(time[1]), **figures)
                return
        self.reading.warn(line, "This test-backend-ops time has no operator before it, so it was left out.")

    def _read_sql(self, line: Line, row: dict[str, str]) -> None:
        if row.get("test_mode") != "perf" or row.get("supported") != "1":
            return
        setup = _setup(row.get("backend_name"), row.get("device_description"))
        if setup != self.setup:
            self.setup, self.first_line = setup, line.number
        seconds = (read_number(row.get("time_us", "")) or 0) / 1e6
        flops = scaled(read_number(row.get("flops", "")), seconds)  # printed as a rate
        self._emit(
            (line.excerpt(line.text.find("VALUES")),),
            row.get("op_name", ""),
            row.get("op_params", ""),
            row.get("time_us", ""),
            flops=flops,
            moved_bytes=None if flops else scaled(read_number(row.get("memory_kb", "")), KIB),
            rounds=read_count(row.get("n_runs", "")),
            commit=row.get("build_commit") or None,
            at=date_or_none(row.get("test_time")),
        )

    def _listed_setup(self) -> Setup:
        """For rows without their heading: the GPU that the back end listed as it started, if it is of one kind."""
        listed = {gpu.name for gpu in self.reading.shared(Processes).current.header.listed.values()}
        return self.setup.with_identity("guess", device=listed.pop()) if len(listed) == 1 else self.setup

    def _emit(self, sources: tuple[Excerpt, ...], name: str, case: str, time_us: str, **fields: Any) -> None:
        time_ms, line = scaled(read_number(time_us), MS_PER_UNIT["us"]), sources[0].line
        if time_ms is None:
            self.reading.warn(line, "This test-backend-ops row has no time above zero, so it was left out.")
            return
        if self.first_line is None:
            self.setup, self.first_line = self._listed_setup(), line.number
        self.reading.emit(
            Kernel(
                format=self.format,
                sources=sources,
                setup=self.setup,
                name=name,
                params=_params(case),
                time_ms=time_ms,
                profile_line=self.first_line,
                profile_row="host operator" if self.setup.backend == "cpu" else "device operator",
                calls=1,
                self_ms=time_ms,
                **fields,
            )
        )


def _setup(backend_name: str | None, description: str | None) -> Setup:
    backend = (backend_name or "").rstrip("0123456789").lower()
    backend = spell_backend(backend)
    return Setup().with_identity(
        "log", runtime="llama.cpp", backend=backend or None, device=description or None
    )


def _params(case: str) -> Params:
    pairs = [(key, read_value(value)) for key, value in _PAIR.findall(case)[:MOST_PARAMS]]
    return {
        key: value for key, value in pairs if value not in _USUAL_VALUES and (key, value) not in _USUAL_PAIRS
    }
