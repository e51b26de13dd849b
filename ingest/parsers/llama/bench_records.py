"""llama-bench's JSON, JSONL and CSV."""

import re

from ingest.dates import date_or_none
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Reading
from ingest.parsers.delimited import SPACING, DelimitedParser, cite_cells, digits_of_count
from ingest.parsers.figures import positive, whole
from ingest.parsers.json_fields import Fields, JsonFieldsParser
from ingest.parsers.llama.bench import RESULT_KEYS, BenchRow, Tests, what_it_measures
from ingest.parsers.llama.process import Processes
from ingest.parsers.open_notices import OpenNotices

FORMAT = "llama-bench"
CITED_KEYS = RESULT_KEYS | {"model_type"}
LONGEST_NUMBER = 40
RATE_TOLERANCE = 0.02
OVERFLOWING_NS = 1e9  # llama-bench sums squared nanoseconds in 64 bits, so a long test's stddev_ns is wrong


def _emit(reading: Reading, tests: Tests, test: BenchRow, sources: tuple[Excerpt, ...]) -> None:
    line = sources[0].line
    tokens = (whole(test.get("n_prompt")) or 0) + (whole(test.get("n_gen")) or 0)
    tps, ns = positive(test.get("avg_ts")), positive(test.get("avg_ns"))
    if not (tokens > 0 and tps):
        reading.warn(line, "This llama-bench test is cut off or has no rate, and was left out.")
        return
    if ns and "stddev_ts" in test:
        # A mean of rates lies above the rate of the mean time, by no more than the two spreads allow.
        time_spread = (positive(test.get("stddev_ns")) or 0) / ns if ns < OVERFLOWING_NS else 1
        spreads = time_spread * (positive(test["stddev_ts"]) or 0) / tps
        excess = 1 - tokens * 1e9 / ns / tps
        if not -RATE_TOLERANCE <= excess <= spreads + RATE_TOLERANCE:
            reading.warn(
                line, f"avg_ts, {tps:g}, disagrees with {tokens} tokens in avg_ns. Was the test edited?"
            )
    reading.shared(OpenNotices).add_test(what_it_measures(test), sources[-1].line.number)
    run = tests.run_of(test, reading.shared(Processes).current)
    reading.emit_run(run | {"format": FORMAT, "sources": sources, "at": date_or_none(test.get("test_time"))})


class BenchJson(JsonFieldsParser):
    format = FORMAT
    figures = CITED_KEYS
    openers = frozenset({"build_commit", "cpu_info", "model_filename"})
    context = None
    most_lines_before = 1000  # jq gives each sample a line
    markers = ('build_commit"', 'cpu_info"', 'model_filename"', 'n_prompt"', 'avg_ns"')

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.tests = Tests()

    def take(self, fields: Fields, is_whole: bool) -> None:
        if len(fields.values.keys() & {"avg_ts", "n_gen", "build_commit", "model_n_params"}) > 1:
            _emit(self.reading, self.tests, fields.values, tuple(fields.sources))
            if not is_whole and positive(fields.values.get("avg_ts")):
                self.reading.warn(fields.sources[-1].line, "This JSON ends early, so tests may be missing.")


class BenchCsv(DelimitedParser):
    format = FORMAT
    markers = ("avg_ts", "AVG_TS", "Avg_Ts")
    required = frozenset({"n_prompt", "n_gen", "avg_ts"})

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.tests = Tests()

    def take(self, line: Line, cells: list[str]) -> bool:
        heads = self.heads
        if not line.text.startswith('"') and (len(cells) < len(heads) // 2 or not _has_counts(heads, cells)):
            return False
        if len(cells) > len(heads) and "cuda" in heads:
            # The layout with a flag for each back end was published with one of their heads missing.
            at = heads.index("cuda") + 1
            heads = [*heads[:at], *["opencl"] * (len(cells) - len(heads)), *heads[at:]]
        if len(cells) < len(heads) or any(cells[len(heads) :]) or line.text.count('"') % 2:
            self.reading.warn(line, f"This row does not have {len(heads)} whole cells, and was left out.")
        else:
            sources = cite_cells(line, cells, (head in CITED_KEYS for head in heads))
            _emit(self.reading, self.tests, dict(map(_as_printed, heads, cells)), sources)
        return True


def _has_counts(heads: list[str], cells: list[str]) -> bool:
    """It is False for the row of another table, which may be as wide."""
    row = dict(zip(heads, cells, strict=False))
    return any(map(str.isdigit, "".join(cells))) and digits_of_count(row.get("build_number", "0")) is not None


def _as_printed(head: str, cell: str) -> tuple[str, str]:
    """Takes off a spreadsheet's grouping of digits."""
    if head.endswith("_ts"):
        return head, re.sub("[.,](?=.*[.,])", "", SPACING.sub("", cell[:LONGEST_NUMBER]))
    is_count = head.startswith(("n_", "model_n_")) or head.endswith(("_ns", "_size", "_number"))
    return head, (is_count and digits_of_count(cell)) or cell
