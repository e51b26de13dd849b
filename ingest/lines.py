"""Lines of a log, and the parts of them that a record was read from."""

from typing import NamedTuple


class Excerpt(NamedTuple):
    """`line.text[start:end]`. It is shared in reports, so it never holds a prompt or generated text."""

    line: "Line"
    start: int
    end: int


class Line(NamedTuple):
    number: int  # from 1
    offset: int  # in bytes of the log as UTF-8
    raw: str
    text: str  # without its wrapping
    stamp: str | None  # the wall-clock time in its wrapping, as written

    def excerpt(self, start: int = 0, end: int | None = None) -> Excerpt:
        return Excerpt(self, start, len(self.text) if end is None else end)
