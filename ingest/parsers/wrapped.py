"""Reads records that may share a line, or that a terminal has broken over two."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading

LONGEST_RECORD = 250


class WrappedParser(Parser):
    record: ClassVar[re.Pattern[str]]  # as much of a record as is there

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._tail: Excerpt | None = None

    @abstractmethod
    def is_whole(self, found: re.Match[str]) -> bool:
        """Says whether nothing more of this record can follow."""

    @abstractmethod
    def take(self, found: re.Match[str], sources: Sequence[Excerpt]) -> bool:
        """Return whether the record is of this format."""

    def read(self, line: Line) -> bool:
        start = self._take_tail(line) if self._tail else 0
        claimed, text = start > 0, line.text
        found = self.record.search(text, start)
        while found:
            start, end = found.span()
            following = self.record.search(text, end) if end < len(text) else None
            if following or self.is_whole(found) or len(text) - start > LONGEST_RECORD:
                claimed |= self.take(found, [tuple.__new__(Excerpt, (line, start, end))])  # for speed
            else:
                self._tail, self.following = line.excerpt(start), True
                return claimed or self.is_surely_ours(found)
            found = following
        return claimed

    def is_surely_ours(self, found: re.Match[str]) -> bool:
        """Says whether to hide a broken record from later parsers before its rest is seen."""
        return True

    def finish(self) -> None:
        if self._tail:
            self._take_tail(Line(0, 0, "", "", None))

    def _take_tail(self, line: Line) -> int:
        """Return how much of this line belonged to the record before it."""
        assert self._tail is not None
        tail, self._tail, self.following = self._tail, None, False
        before = tail.line.text[: tail.end]
        # A copy from a terminal loses the space at which a line broke.
        for gap in ("", " "):
            joined = self.record.match(before + gap + line.text[:LONGEST_RECORD], tail.start)
            if joined and self.is_whole(joined) and joined.end() > len(before + gap):
                used = joined.end() - len(before + gap)
                self.take(joined, (tail, line.excerpt(0, used)))
                return used
        alone = self.record.match(before, tail.start)
        assert alone is not None
        self.take(alone, (tail._replace(end=alone.end()),))
        return 0
