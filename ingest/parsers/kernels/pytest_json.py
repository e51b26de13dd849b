"""pytest-benchmark's JSON, from --benchmark-json and from saved runs. It also walks Google Benchmark's."""

from ingest import limits
from ingest.dates import date_or_none
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.kernels.google_benchmark import GoogleBenchmarks
from ingest.parsers.kernels.json_walker import JsonArray, JsonObject, JsonWalker, TooDeep
from ingest.parsers.kernels.namesakes import emit_apart
from ingest.parsers.kernels.pytest_ids import group_name, split_id
from ingest.parsers.kernels.units import MS_PER_UNIT, scaled
from ingest.patterns import lazy_pattern
from ingest.records import Kernel
from ingest.records.base import DIRTY, is_hash
from ingest.setups import Hardware, Setup

_FIRST_KEY = lazy_pattern(r'"(?:machine_info|commit_info|benchmarks|fullname)" ?:')
_JSON_LINE = lazy_pattern(r'\s*+(?:["{}\],]|\[\s*+(?:$|["{\[\]])|\.\.\.|[-+\w.]*+\s*+,?\s*+$)')
_DATE = lazy_pattern(r'"datetime" ?: ?"([^"]{1,40})"')
_CONTEXT_DATE = lazy_pattern(r'"date" ?: ?"([^"]{1,40})"')
_LINES_TO_DATE, _LINES_OF_CONTEXT = 4, 120


class PytestJson(Parser):
    format = "pytest-benchmark-json"
    markers = ('"machine_info"', '"commit_info"', '"benchmarks"', '"fullname"')

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.walker = JsonWalker()
        # With their tests' ids. They are held back, since the document's date comes last.
        self.kernels: list[tuple[str, Kernel]] = []
        self.google = GoogleBenchmarks()
        self.last_line: Line | None = None

    def read(self, line: Line) -> bool:
        starts_again = '"machine_info"' in line.text and "machine_info" in self.walker.root.values
        if self.following and (starts_again or not _JSON_LINE.match(line.text)):
            self.finish()
        start = 0
        if not self.following:
            first_key = _FIRST_KEY.search(line.text)
            if not first_key:
                return False
            start, self.following = first_key.start(), True
            self._find_date_before(line, start)
        self.last_line = line
        try:
            for closed in self.walker.feed(line, start):
                self._read_benchmark(line, closed)
        except TooDeep:
            self.reading.warn(
                line,
                f"This JSON is nested deeper than the limit of {limits.JSON_DEPTH} levels, so the rest of "
                "it was not read. Is it pytest-benchmark's?",
            )
            self._close()
        if not self.walker.open:
            self._close()
        return True

    def finish(self) -> None:
        if self.following and self.google.by_name:
            # A benchmark's repetitions may be spread over the whole file.
            message = "Google Benchmark's JSON is cut off here, so none of it was read. Add the whole file."
            self.reading.warn(self.last_line, message)
            self.google = GoogleBenchmarks()
        elif self.following and (self.kernels or "machine_info" in self.walker.root.values):
            self.reading.warn(
                self.last_line,
                f"pytest-benchmark's JSON is cut off here, after {len(self.kernels)} whole benchmarks. "
                "Add the whole file to get the rest.",
            )
        self._close()

    def _find_date_before(self, line: Line, start: int) -> None:
        """A tool that saves the file again may put its keys in another order."""
        above = [before.text[-200:] for before in self.reading.lines_before(line, _LINES_TO_DATE)]
        opening = " ".join([*above, line.text[max(start - 200, 0) : start]]).rpartition("{")[2]
        if date := _DATE.search(opening):
            self.walker.root.values["datetime"] = date[1]
        elif line.text.startswith('"benchmarks"', start):
            above = [before.text[:200] for before in self.reading.lines_before(line, _LINES_OF_CONTEXT)]
            context = " ".join([*above, line.text[max(start - 5000, 0) : start]]).rpartition('"context"')
            if context[1] and (date := _CONTEXT_DATE.search(context[2])):
                self.walker.root.values["datetime"] = date[1]

    def _read_benchmark(self, line: Line, benchmark: JsonObject) -> None:
        if self.google.take(benchmark):
            return
        node_id = benchmark.text("fullname") or benchmark.text("name")
        stats = benchmark.child("stats")
        if not node_id or not stats.values:
            return
        statistic = "median" if "median" in stats.values else "mean"
        time_ms = _ms(stats.values.get(statistic))
        if time_ms is None:
            self.reading.warn(line, "The benchmark that ends here has no median or mean above zero.")
            return
        data = stats.values.get("data")
        samples = map(_ms, data.items) if isinstance(data, JsonArray) else ()
        arguments = {key: _spell(value) for key, value in benchmark.child("params").values.items()}
        parts = split_id(node_id, arguments)
        excerpts = [
            None if parts.has_free_text else benchmark.excerpts.get("name"),
            stats.excerpts[statistic],
        ]
        rounds = stats.number("rounds") or 0
        kernel = Kernel(
            format=self.format,
            sources=tuple(sorted(filter(None, excerpts), key=lambda part: (part.line.number, part.start))),
            **parts.fields(),
            group=group_name(benchmark.text("group")),
            time_ms=time_ms,
            samples_ms=tuple(filter(None, samples)),
            stddev_ms=_ms(stats.values.get("stddev")),
            iqr_ms=_ms(stats.values.get("iqr")),
            min_ms=_ms(stats.values.get("min")),
            rounds=int(rounds) if 0 < rounds < 2**31 else None,
        )
        self.kernels.append((node_id, kernel))
        if benchmark is not self.walker.root:
            benchmark.values.clear()

    def _close(self) -> None:
        root = self.walker.root
        # The machine's `node` is the user's host name, and is never kept.
        cpu = root.child("machine_info").child("cpu")
        count = cpu.number("count") or 0
        hardware = Hardware(
            cpu=cpu.text("brand_raw") or cpu.text("brand"),
            logical_cpus=int(count) if 0 < count < 2**31 else None,
        )
        shared: dict[str, object] = {
            "at": date_or_none(root.text("datetime") or root.child("context").text("date"))
        }
        commit = root.child("commit_info")
        if is_hash(commit.text("id") or ""):
            # `time` is the committer's. A rebase leaves `author_time` behind, out of the commits' order.
            shared |= {
                "commit": f"{commit.text('id')}{DIRTY * (commit.values.get('dirty') is True)}",
                "committed_at": date_or_none(commit.text("time")),
            }
        if failed := len(set(self.google.failed)):
            self.reading.warn(
                self.last_line,
                f"A test failed, or has no time: {failed:,} of Google Benchmark's were left out.",
            )
        tests = []
        for test_id, kernel in (*self.kernels, *((one.name, one) for one in self.google.kernels())):
            # The host's CPU did the work only where the test says so.
            device = hardware.cpu if kernel.params.get("device") == "cpu" else None
            setup = Setup(hardware=hardware).with_identity("log", device=device)
            tests.append((test_id, kernel.model_copy(update=shared | {"setup": setup})))
        emit_apart(self.reading, tests)
        self.walker, self.kernels, self.google, self.following = JsonWalker(), [], GoogleBenchmarks(), False


def _ms(seconds: object) -> float | None:
    return scaled(seconds, MS_PER_UNIT["s"]) if isinstance(seconds, float) else None


def _spell(argument: object) -> str:
    if isinstance(argument, JsonArray):
        return f"[{', '.join(map(_spell, argument.items))}]"
    if isinstance(argument, JsonObject):
        return ""
    return str(argument).removesuffix(".0")
