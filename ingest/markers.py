"""Finds the lines that hold a parser's marker. A set of parsers is a number, with a bit for each."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from operator import and_, or_

from ahocorasick_rs import BytesAhoCorasick, Implementation

from ingest.parsers import PARSERS

_DIGITS = b"0123456789"
_ZEROS = bytes.maketrans(_DIGITS, b"0" * len(_DIGITS))


def shape_of(data: bytes) -> bytes:
    """The text with every digit as a zero. A server prints a few hundred shapes of line over and over."""
    return data.translate(_ZEROS)


def marked_lines(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The start and end of each line that holds a marker, and the bits of its parsers. Then the data's end."""
    search, bits = _search()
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


def wanting_line(data: bytes, start: int, end: int) -> int:
    """The parsers that have a marker in this one line. A marker may start with the line feed before it."""
    search, bits = _search()
    before = min(start, 1)
    wanted = 0
    for marker, _, marker_end in search.find_matches_as_indexes(data[start - before : end], overlapping=True):
        if marker_end > before:
            wanted |= bits[marker]
    return wanted


def wanting_shape(shape: bytes) -> int | None:
    """The parsers that have a marker in every line of this shape. None if its digits or its place matter."""
    search, bits = _shape_search()
    surely = maybe = 0
    for marker, _, marker_end in search.find_matches_as_indexes(b"\n" + shape + b"\n", overlapping=True):
        if marker_end > 1:
            surely, maybe = surely | bits[marker][0], maybe | bits[marker][1]
    return surely if surely == maybe else None


@cache
def _bits_by_marker() -> dict[bytes, int]:
    bits: dict[bytes, int] = defaultdict(int)
    for index, parser in enumerate(PARSERS):
        for marker in parser.markers:
            # Docker's JSON envelope escapes the quotes of the line inside it.
            for spelling in (marker, marker.replace('"', '\\"')):
                bits[spelling.encode()] |= 1 << index
    return bits


@cache
def _search() -> tuple[BytesAhoCorasick, list[int]]:
    """A search for all markers, and for each the bits of its parsers."""
    bits = _bits_by_marker()
    return BytesAhoCorasick(list(bits), implementation=Implementation.DFA), list(bits.values())


@cache
def _shape_search() -> tuple[BytesAhoCorasick, list[tuple[int, int]]]:
    """A search for the markers' shapes, and for each the parsers that want it with any digits, and with some."""
    spellings: dict[bytes, list[int]] = defaultdict(list)
    for marker, bits in _bits_by_marker().items():
        spellings[shape_of(marker)].append(bits)
    wanting = []
    for shape, all_bits in spellings.items():
        is_complete = len(all_bits) == len(_DIGITS) ** shape.count(b"0") and not shape.startswith(b"\n")
        wanting.append((reduce(and_, all_bits) if is_complete else 0, reduce(or_, all_bits)))
    return BytesAhoCorasick(list(spellings)), wanting
