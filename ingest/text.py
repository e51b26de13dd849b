"""Bytes of any usual encoding to chunks of whole UTF-8 lines."""

from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

import webencodings

from ingest import limits
from ingest.errors import OverLimit

CHUNK_BYTES = limits.MIB


class Chunk(NamedTuple):
    first_line: int
    offset: int
    data: bytes


def read_chunks(stream: IO[bytes]) -> Iterator[Chunk]:
    pieces, _ = webencodings.iter_decode(iter(partial(stream.read, CHUNK_BYTES), b""), "utf-8")
    first_line, offset, unfinished = 1, 0, b""
    for piece in pieces:
        data = unfinished + piece.encode()
        cut = data.rfind(b"\n") + 1
        first_line_bytes = data.find(b"\n") if cut else len(data)
        if first_line_bytes > limits.LINE_BYTES:
            raise OverLimit(
                f"Line {first_line} is longer than the limit of {limits.LINE_BYTES // limits.MIB} MiB. "
                "Is this a text log?"
            )
        data, unfinished = data[:cut], data[cut:]
        if data:
            yield Chunk(first_line, offset, data)
            first_line += data.count(b"\n")
            offset += cut
    if unfinished:
        yield Chunk(first_line, offset, unfinished)
