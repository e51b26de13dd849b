"""Runs the parsers over a log. Only lines that hold a marker, or that a parser follows, are unwrapped."""

from collections.abc import Iterable, Iterator

from ingest.guesses import from_log_name
from ingest.lines import Line
from ingest.markers import marked_lines, shape_of, wanting_line, wanting_shape
from ingest.parsers import CONTEXT_PARSERS, PARSERS
from ingest.parsers.base import Parser, Reading
from ingest.records import LogWarning, Record, TimeUnit
from ingest.text import Chunk
from ingest.wrapping import Cut, cut_of, unwrap
from ingest.written import Written

# Where one line in so many is for a parser, it pays to look at each shape of line only once.
BUSY_ONE_IN = 5
LEAST_LINES_PER_SHAPE = 10  # on average; a random id in each line makes every shape new
MOST_SHAPES = 20_000
LONGEST_SHAPE_BYTES = 500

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


# A line's size with and without its end, its parsers and its cut. With None, each line must be looked at.
_Shape = tuple[int, int, int | None, Cut | None]  # a named one is slow to unpack


class _Shapes(dict[bytes, _Shape]):
    """What lines that differ only in their digits share."""

    looked_at = 0

    def __missing__(self, shape: bytes) -> _Shape:
        self.looked_at += 1
        wanted, is_kept = wanting_shape(shape), len(shape) <= LONGEST_SHAPE_BYTES
        cut = cut_of(shape) if is_kept and wanted != 0 else None
        known = (len(shape) + 1, len(shape.rstrip(b"\r")), wanted, cut)
        if len(self) == MOST_SHAPES:
            self.clear()
        if is_kept:
            self[shape] = known
        return known


class Scanner:
    def __init__(self, name: str, time_unit: TimeUnit | None) -> None:
        self.reading = Reading(time_unit, self._lines_before)
        self.reading.overlay.guess(0, from_log_name(name))
        self.parsers = {bit: _BY_BIT[bit](self.reading) for bit in _ALWAYS_MADE}
        self.parsers_by_bits: dict[int, list[tuple[int, Parser]]] = {}
        self.following = 0
        self.written = Written()
        self.chunk = self.previous_chunk = Chunk(1, 0, b"")
        self.shapes = _Shapes()
        self.offered_lines = 0  # of the last chunk

    def read(self, chunk: Chunk) -> list[Record | LogWarning]:
        self.previous_chunk, self.chunk = self.chunk, chunk
        self.written.read(chunk)
        find = self._lines_by_shape if self._suits_shapes(chunk) else self._lines_by_search
        self.offered_lines = self._offer(find(chunk))
        return self._take_records()

    def finish(self) -> list[Record | LogWarning]:
        for bit in sorted(self.parsers, reverse=True):  # those that give the others their context end last
            self.parsers[bit].finish()
        printed = self._take_records()
        self.written.finish(self.reading)
        return [*printed, *self.reading.records]

    def _suits_shapes(self, chunk: Chunk) -> bool:
        """It goes by the chunks before. Either way gives the same lines."""
        is_busy = BUSY_ONE_IN * self.offered_lines > chunk.first_line - self.previous_chunk.first_line > 0
        is_repetitive = LEAST_LINES_PER_SHAPE * self.shapes.looked_at < chunk.first_line
        return is_busy and is_repetitive and chunk.data.endswith(b"\n")

    def _lines_by_search(self, chunk: Chunk) -> Iterator[tuple[Line, int]]:
        """The lines that parsers want, with their bits. What they follow can change with each line."""
        number, offset, data = chunk
        position = 0
        for start, end, wanted in marked_lines(data):
            while self.following and position < start:
                line_end = data.find(b"\n", position) + 1 or len(data)
                yield unwrap(number, offset + position, data[position:line_end]), self.following
                position, number = line_end, number + 1
            if wanted:
                if position < start:
                    number += data.count(b"\n", position, start)
                yield unwrap(number, offset + start, data[start:end]), wanted | self.following
                position, number = end, number + 1

    def _lines_by_shape(self, chunk: Chunk) -> Iterator[tuple[Line, int]]:
        """The same as `_lines_by_search`, for a chunk whose last line is ended."""
        first_line, offset, data = chunk
        shapes = map(self.shapes.__getitem__, shape_of(data).split(b"\n")[:-1])
        start, new = 0, tuple.__new__  # twice as fast as Line(...)
        for number, (size_bytes, raw_bytes, wanted, cut) in enumerate(shapes, first_line):
            if wanted is None:
                wanted = wanting_line(data, start, start + size_bytes)
            if self.following:
                wanted |= self.following
            if wanted and cut:
                raw, (text, stamp) = data[start : start + raw_bytes].decode(), cut
                yield new(Line, (number, offset + start, raw, raw[text], stamp and raw[stamp])), wanted
            elif wanted:
                yield unwrap(number, offset + start, data[start : start + size_bytes]), wanted
            start += size_bytes

    def _offer(self, lines: Iterable[tuple[Line, int]]) -> int:
        """Returns how many there were."""
        reading, parsers_by_bits, last_written_line = (
            self.reading,
            self.parsers_by_bits,
            self.written.last_line,
        )
        offered = 0
        for line, wanted in lines:
            offered += 1
            number = reading.line_number = line.number
            parsers = parsers_by_bits.get(wanted)
            if parsers is None:
                parsers = parsers_by_bits[wanted] = [
                    (bit, self._parser(bit)) for bit in _BY_BIT if bit & wanted
                ]
            for bit, parser in parsers:
                claimed = parser.read(line)
                if parser.following:
                    self.following |= bit
                elif self.following:
                    self.following &= ~bit
                if claimed:
                    if number <= last_written_line:
                        self.written.printed.claimed_lines.add(number)
                    break
        return offered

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
