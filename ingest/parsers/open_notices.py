"""Notices wait here for their process to end, since they hold for its runs and not for the next one's."""

from collections.abc import Hashable

from ingest.causes import Cause, Values
from ingest.lines import Excerpt
from ingest.parsers.base import Reading

MOST_OPEN = 10_000


class OpenNotices:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._first_line = 1  # of the current process
        self._open: dict[Hashable, tuple[Cause, Excerpt, Values]] = {}

    def add(self, cause: Cause, source: Excerpt, values: Values) -> None:
        """Of a line that a process repeats the last counts, unless it is about one request."""
        if len(self._open) == MOST_OPEN:
            self._emit(None)
        key = (cause.name, source.line.number if cause.holds_for == "request" else None)
        self._open[key] = (cause, source, values)

    def start_process(self) -> None:
        """At the line that is being read."""
        self._emit(self.reading.line_number - 1)
        self._first_line = self.reading.line_number

    def finish(self) -> None:
        self._emit(None)

    def _emit(self, last_line: int | None) -> None:
        for cause, source, values in self._open.values():
            first_line = self._first_line if cause.holds_for == "process" else source.line.number
            self.reading.emit_notice(cause.name, source, dict(values), first_line, last_line)
        self._open = {}
