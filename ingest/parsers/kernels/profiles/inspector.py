"""ExecuTorch's Inspector: its printed table, TSV or CSV. Times are those of one execution.

│    │ event_block_name │ event_name                        │ p50 (ms) │ is_delegated_op │
│ 74 │ Execute          │ Fully Connected (NC, F32) GEMM #5 │ 0.044    │ True            │
│ 75 │ Execute          │ DELEGATE_CALL                     │ 0.178086 │ False           │
"""

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Reading
from ingest.parsers.delimited import cite_cells
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.profiles.table import ProfileTable
from ingest.parsers.kernels.profiles.tally import ProfileTotals
from ingest.parsers.kernels.units import MS_PER_UNIT
from ingest.patterns import lazy_pattern
from ingest.setups import Setup

DELEGATE = "DELEGATE_CALL"
DELEGATE_OVERHEAD = "DELEGATE_CALL, outside its operators"
ROUNDING = 1.25  # medians of rounded times may add up to a little more than their parent's

_TIME_HEAD = lazy_pattern(r"(p50|avg)_\((\w{1,10})\)")
_NUMBERED = lazy_pattern(r" #[0-9]{1,9}$")


class Inspector(ProfileTable):
    """A parent row follows its children."""

    format = "executorch-inspector"
    markers = ("event_name", "EVENT_NAME", "Event_Name")
    required = frozenset(("event_block_name", "event_name"))

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.delegated: list[tuple[str, float, Excerpt]] = []
        self.last_row: tuple[Line, str] | None = None

    def read(self, line: Line) -> bool:
        return super().read(line._replace(text=line.text.replace("│", "|")) if "│" in line.text else line)

    def start(self, first_line: int) -> ProfileTotals:
        setup = Setup().with_identity("log", runtime="executorch")
        return ProfileTotals(first_line, format=self.format, setup=setup, profile_row="host operator")

    def add(self, tally: ProfileTotals, line: Line, row: dict[str, str]) -> bool:
        if row["event_block_name"] in ("Default", ""):  # loading, or the next line of a cell
            return True
        heads = [head for head in map(_TIME_HEAD.fullmatch, row) if head and head[2] in MS_PER_UNIT]
        if not heads:
            self.reading.warn(
                line, "This Inspector table has no p50 or avg in a unit of time, so it was left out."
            )
            self.following = False
            return True
        head = min(heads, key=lambda each: each[1] != "p50")
        name, time = row["event_name"], read_number(row[head[0]], may_group=False)
        if not name or time is None:
            return False
        source = cite_cells(line, row.values(), [each in ("event_name", head[0]) for each in row])[0]
        is_delegated = row.get("is_delegated_op", "").lower() == "true"
        self._add(tally, name, time * MS_PER_UNIT[head[2]], is_delegated, source)
        return True

    def end_table(self) -> None:
        if self.tally and self.last_row:
            if self.last_row[1] != "Method::execute":
                message = "The Inspector's table ends here, before its Method::execute row, so operators are missing."
                self.reading.warn(self.last_row[0], message)
            for name, time_ms, source in self.delegated:
                self.tally.add(name, {}, 1, time_ms, source)
        self.delegated, self.last_row = [], None
        super().end_table()

    def _add(
        self, tally: ProfileTotals, name: str, time_ms: float, is_delegated: bool, source: Excerpt
    ) -> None:
        repeats_last = (
            name == "OPERATOR_CALL" and self.last_row and self.last_row[1].startswith("native_call_")
        )
        self.last_row = source.line, name
        if name == "Method::execute":
            self.end_table()
        elif name == DELEGATE:
            self._add_delegate(tally, time_ms, source)
        elif is_delegated:
            self.delegated.append((_NUMBERED.sub("", name), time_ms, source))
        elif not repeats_last:
            tally.add(name.removeprefix("native_call_"), {}, 1, time_ms, source)

    def _add_delegate(self, tally: ProfileTotals, time_ms: float, source: Excerpt) -> None:
        """Its children stand in for it, unless they overlap or are in the delegate's own unit."""
        children, self.delegated = self.delegated, []
        inside_ms = sum(child_ms for _, child_ms, _ in children)
        if not children or inside_ms > ROUNDING * time_ms + MS_PER_UNIT["us"]:
            tally.add(DELEGATE, {}, 1, time_ms, source)
            return
        for name, child_ms, child_source in children:
            tally.add(name, {}, 1, child_ms, child_source)
        tally.add(DELEGATE_OVERHEAD, {}, 1, max(time_ms - inside_ms, 0), source)
