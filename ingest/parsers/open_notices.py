"""Notices wait here for their process to end, since they hold for its runs and not for the next one's."""

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import NamedTuple

from ingest.causes import Cause, Values
from ingest.lines import Excerpt
from ingest.parsers.base import Reading

MOST_OPEN = 10_000
# How far before and after one of its lines a block of timings can start, if a paste doubled its line ends.
TIMINGS_REACH = (2, 4)
PS_REACH = 3  # the most lines between two rows of one `ollama ps`


class OpenNotice(NamedTuple):
    cause: Cause
    source: Excerpt
    values: Values

    def is_ended_by(self, line_number: int, model: str | None) -> bool:
        """Another model's row in the same `ollama ps` says nothing of this one."""
        own = self.values.get("model")
        return not (own and model and own != model and abs(line_number - self.source.line.number) <= PS_REACH)


class OpenNotices:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._first_line = 1  # of the current process
        self._command_line = 1  # where `roofwatch run` started the current command
        self._open: dict[Hashable, OpenNotice] = {}
        # By cause: the last lines that showed it to be gone, each with its model, and the keys that one may end.
        self._endings = defaultdict[str, deque[tuple[int, str | None]]](
            lambda: deque(maxlen=2 * PS_REACH + 1)
        )
        self._endable = defaultdict[str, list[Hashable]](list)
        self._tests: set[Hashable] = set()  # of the benchmark that is running
        self._last_test_line = 0

    def add(self, cause: Cause, source: Excerpt, values: Values) -> None:
        """Of a line that a process repeats the last counts, unless it is about one request."""
        if cause.holds_for == "command":
            self.reading.emit_notice(cause.name, source, dict(values), self._command_line, source.line.number)
            return
        if len(self._open) == MOST_OPEN:
            self.finish()
        key = (cause.name, source.line.number if cause.is_of_one_run else values.get("model"))
        if key in self._open and self._open[key].source.line.number < self._last_test_line:
            self.end_benchmark()
        if cause.until and key not in self._open:
            self._endable[cause.name].append(key)
        self._open[key] = OpenNotice(cause, source, values)

    def end_cause(self, cause: Cause, model: str | None) -> None:
        """Ends it at the line that is being read, which shows that it is gone."""
        line_number = self.reading.line_number
        for key in self._endable.pop(cause.name, ()):
            if key in self._open and self._open[key].is_ended_by(line_number, model):
                self._emit(self._open.pop(key), line_number)
            elif key in self._open:
                self._endable[cause.name].append(key)
        self._endings[cause.name].append((line_number, model))

    def start_process(self) -> None:
        """Starts one at the line that is being read."""
        self._end_process(self.reading.line_number - 1)

    @property
    def process_line(self) -> int:
        """Gives the line at which the current process was seen to start."""
        return self._first_line

    def start_command(self) -> None:
        self.start_process()
        self._command_line = self.reading.line_number

    def add_test(self, test: Hashable, line_number: int) -> None:
        """A benchmark runs each test once, so one that comes again is from the next process."""
        if test in self._tests:
            self.end_benchmark()
        if len(self._tests) < MOST_OPEN:
            self._tests.add(test)
        self._last_test_line = line_number

    def end_benchmark(self) -> None:
        """Ends it at its last test. What was printed since then is from the next process."""
        if self._tests:
            self._end_process(self._last_test_line)

    def finish(self) -> None:
        for notice in self._open.values():
            self._emit(notice, None)
        self._open = {}

    def _end_process(self, last_line: int) -> None:
        for key, notice in list(self._open.items()):
            if notice.source.line.number <= last_line:
                self._emit(self._open.pop(key), last_line)
        self._first_line, self._tests = last_line + 1, set()

    def _emit(self, notice: OpenNotice, last_line: int | None) -> None:
        cause, source, values = notice
        first_line = source.line.number
        if cause.holds_for == "process":
            endings = (ending[0] for ending in self._endings[cause.name] if notice.is_ended_by(*ending))
            first_line = max([self._first_line, *endings])
        elif cause.holds_for == "timings":
            first_line, last_line = max(first_line - TIMINGS_REACH[0], 1), first_line + TIMINGS_REACH[1]
        self.reading.emit_notice(cause.name, source, dict(values), first_line, last_line)
