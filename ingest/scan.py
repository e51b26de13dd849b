"""Runs the parsers over a log. Only lines that hold a marker, or that a parser follows, are unwrapped."""

from collections.abc import Iterable, Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from ingest.guesses import from_log_name
from ingest.lines import Line
from ingest.parsers import PARSERS
from ingest.parsers.base import Reading
from ingest.records import Record, TimeUnit
from ingest.text import Chunk
from ingest.wrapping import unwrap


def scan(chunks: Iterable[Chunk], name: str, time_unit: TimeUnit | None = None) -> Iterator[Record]:
    """Records in the order in which they were completed, which need not be the order of their lines."""
    scanner = Scanner(name, time_unit)
    for chunk in chunks:
        yield from scanner.read(chunk)
    yield from scanner.finish()


@cache
def _markers() -> tuple[BytesAhoCorasick, list[int]]:
    """A search for all markers, and for each the bit of its parser."""
    pairs = [(marker, 1 << index) for index, parser in enumerate(PARSERS) for marker in parser.markers]
    search = BytesAhoCorasick([marker.encode() for marker, _ in pairs], implementation=Implementation.DFA)
    return search, [bit for _, bit in pairs]


class Scanner:
    def __init__(self, name: str, time_unit: TimeUnit | None) -> None:
        self.reading = Reading(name, time_unit, self._lines_before)
        self.reading.overlay.guess(0, from_log_name(name))
        self.parsers = [(1 << index, parser(self.reading)) for index, parser in enumerate(PARSERS)]
        self.following = 0
        self.chunk = self.previous_chunk = Chunk(1, 0, b"")

    def read(self, chunk: Chunk) -> list[Record]:
        self.previous_chunk, self.chunk = self.chunk, chunk
        data = chunk.data
        search, bits = _markers()
        hits = search.find_matches_as_indexes(data, overlapping=True)
        next_hit, start, number = 0, 0, chunk.first_line
        while start < len(data):
            if not self.following:
                if next_hit == len(hits):
                    break
                hit_line_start = data.rfind(b"\n", 0, hits[next_hit][1]) + 1
                number += data.count(b"\n", start, hit_line_start)
                start = hit_line_start
            end = data.find(b"\n", start) + 1 or len(data)
            wanted = self.following
            while next_hit < len(hits) and hits[next_hit][1] < end:
                wanted |= bits[hits[next_hit][0]]
                next_hit += 1
            self._offer(unwrap(number, chunk.offset + start, data[start:end]), wanted)
            start, number = end, number + 1
        return self._take_records()

    def finish(self) -> list[Record]:
        for _, parser in reversed(self.parsers):  # those that give the others their context end last
            parser.finish()
        return self._take_records()

    def _offer(self, line: Line, wanted: int) -> None:
        for bit, parser in self.parsers:
            if wanted & bit:
                claimed = parser.read(line)
                self.following = self.following | bit if parser.following else self.following & ~bit
                if claimed:
                    return

    def _take_records(self) -> list[Record]:
        records, self.reading.records = self.reading.records, []
        return records

    def _lines_before(self, line: Line, count: int) -> list[Line]:
        lines: list[Line] = []
        for chunk in (self.chunk, self.previous_chunk):
            end = min(line.offset - chunk.offset, len(chunk.data))
            while end > 0 and len(lines) < count:
                start = chunk.data.rfind(b"\n", 0, end - 1) + 1
                lines.append(
                    unwrap(line.number - len(lines) - 1, chunk.offset + start, chunk.data[start:end])
                )
                end = start
        return lines[::-1]
