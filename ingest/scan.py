"""Runs the parsers over a log. Only lines that hold a marker, or that a parser follows, are unwrapped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from ingest.guesses import from_log_name
from ingest.lines import Line
from ingest.parsers import CONTEXT_PARSERS, PARSERS
from ingest.parsers.base import Parser, Reading
from ingest.records import LogWarning, Record, TimeUnit
from ingest.text import Chunk
from ingest.wrapping import unwrap
from ingest.written import Written

_BY_BIT = {1 << index: parser for index, parser in enumerate(PARSERS)}
# The others are made when a line has one of their markers: making all would cost more than reading a small log.
_ALWAYS_MADE = [
    bit for bit, parser in _BY_BIT.items() if parser in CONTEXT_PARSERS or parser.finishes_for_others
]


def scan(
    chunks: Iterable[Chunk], name: str, time_unit: TimeUnit | None = None
) -> Iterator[Record | LogWarning]:
    """Records in the order in which they were completed, which need not be the order of their lines."""
    scanner = Scanner(name, time_unit)
    for chunk in chunks:
        yield from scanner.read(chunk)
    yield from scanner.finish()


@cache
def _markers() -> tuple[BytesAhoCorasick, list[int]]:
    """A search for all markers, and for each the bits of its parsers."""
    bits: dict[bytes, int] = defaultdict(int)
    for index, parser in enumerate(PARSERS):
        for marker in parser.markers:
            # Docker's JSON envelope escapes the quotes of the line inside it.
            for spelling in (marker, marker.replace('"', '\\"')):
                bits[spelling.encode()] |= 1 << index
    return BytesAhoCorasick(list(bits), implementation=Implementation.DFA), list(bits.values())


def _marked_lines(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The start and end of each line that holds a marker, and the bits of its parsers. Then the data's end."""
    search, bits = _markers()
    start = end = wanted = 0
    for marker, _, marker_end in search.find_matches_as_indexes(data, overlapping=True):
        if marker_end <= end:
            wanted |= bits[marker]
            continue
        if wanted:
            yield start, end, wanted
        start = data.rfind(b"\n", 0, marker_end - 1) + 1
        end, wanted = data.find(b"\n", marker_end - 1) + 1 or len(data), bits[marker]
    if wanted:
        yield start, end, wanted
    yield len(data), len(data), 0


class Scanner:
    def __init__(self, name: str, time_unit: TimeUnit | None) -> None:
        self.reading = Reading(name, time_unit, self._lines_before)
        self.reading.overlay.guess(0, from_log_name(name))
        self.parsers = {bit: _BY_BIT[bit](self.reading) for bit in _ALWAYS_MADE}
        self.parsers_by_bits: dict[int, list[tuple[int, Parser]]] = {}
        self.following = 0
        self.written = Written()
        self.chunk = self.previous_chunk = Chunk(1, 0, b"")

    def read(self, chunk: Chunk) -> list[Record | LogWarning]:
        self.previous_chunk, self.chunk = self.chunk, chunk
        self.written.read(chunk)
        number, offset, data = chunk
        position, offer = 0, self._offer
        for start, end, wanted in _marked_lines(data):
            while self.following and position < start:
                line_end = data.find(b"\n", position) + 1 or len(data)
                offer(unwrap(number, offset + position, data[position:line_end]), self.following)
                position, number = line_end, number + 1
            if wanted:
                if position < start:
                    number += data.count(b"\n", position, start)
                offer(unwrap(number, offset + start, data[start:end]), wanted | self.following)
                position, number = end, number + 1
        return self._take_records()

    def finish(self) -> list[Record | LogWarning]:
        for bit in sorted(self.parsers, reverse=True):  # those that give the others their context end last
            self.parsers[bit].finish()
        printed = self._take_records()
        self.written.finish(self.reading)
        return [*printed, *self.reading.records]

    def _offer(self, line: Line, wanted: int) -> None:
        self.reading.line_number = line.number
        parsers = self.parsers_by_bits.get(wanted)
        if parsers is None:
            parsers = self.parsers_by_bits[wanted] = [
                (bit, self._parser(bit)) for bit in _BY_BIT if bit & wanted
            ]
        for bit, parser in parsers:
            claimed = parser.read(line)
            if parser.following:
                self.following |= bit
            elif self.following:
                self.following &= ~bit
            if claimed:
                if line.number <= self.written.last_line:
                    self.written.printed.claimed_lines.add(line.number)
                return

    def _parser(self, bit: int) -> Parser:
        if bit not in self.parsers:
            self.parsers[bit] = _BY_BIT[bit](self.reading)
        return self.parsers[bit]

    def _take_records(self) -> list[Record | LogWarning]:
        records, self.reading.records = self.reading.records, []
        return self.written.note(records)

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
