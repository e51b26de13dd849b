"""Lines of a log, and the parts of them that a record was read from."""

from collections.abc import Iterable
from typing import NamedTuple


class Excerpt(NamedTuple):
    """`line.text[start:end]`. It is shared in reports, so it never holds a prompt or generated text."""

    line: "Line"
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]


class Line(NamedTuple):
    number: int  # from 1
    offset: int  # in bytes of the log as UTF-8
    raw: str
    text: str  # without its wrapping, and with its secrets masked
    stamp: str | None  # the wall-clock time in its wrapping, as written

    def excerpt(self, start: int = 0, end: int | None = None) -> Excerpt:
        return Excerpt(self, start, len(self.text) if end is None else end)


def part_of(pieces: Iterable[Excerpt], start: int, end: int) -> list[Excerpt]:
    """Says where a span of the pieces' joined text lies. A terminal can break one record over several lines."""
    parts = []
    for line, first, last in pieces:
        length = last - first
        if max(start, 0) < min(end, length):
            parts.append(Excerpt(line, first + max(start, 0), first + min(end, length)))
        start, end = start - length, end - length
    return parts


class SourceLine(NamedTuple):
    log_id: str
    log_name: str
    number: int
    text: str
