"""Bytes of any usual encoding to chunks of whole UTF-8 lines."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

import webencodings

from ingest import limits
from ingest.errors import OverLimit

CHUNK_BYTES = limits.MIB
SMALL_LOG_BYTES = limits.MIB


class Chunk(NamedTuple):
    first_line: int
    offset: int
    data: bytes


def read_chunks(stream: IO[bytes], size_bytes: int = CHUNK_BYTES) -> Iterator[Chunk]:
    pieces, _ = webencodings.iter_decode(iter(partial(stream.read, size_bytes), b""), "utf-8")
    first_line, offset, unfinished = 1, 0, b""
    for piece in _with_line_feeds(pieces):
        data = unfinished + piece.replace("\N{NO-BREAK SPACE}", " ").encode()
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


def digest_of_lines(text: bytes) -> str:
    """It is the same for a small log that was saved again with other line endings or blank lines."""
    return hashlib.sha256(b"\n".join(filter(None, map(bytes.rstrip, text.split(b"\n"))))).hexdigest()


def json_string(literal: str) -> str:
    """The text of a quoted JSON string, or the literal's own where its escapes are broken."""
    try:
        text: str = json.loads(literal, strict=False)
    except ValueError:
        return literal[1:-1]
    return text.encode(errors="replace").decode()


def _with_line_feeds(pieces: Iterator[str]) -> Iterator[str]:
    """Excel's "CSV (Macintosh)" ends lines with a carriage return alone. In other text, that redraws a progress bar."""
    has_line_feeds = False
    for piece in pieces:
        has_line_feeds = has_line_feeds or "\n" in piece or piece.count("\r") == 1
        yield piece if has_line_feeds else piece.replace("\r", "\n")
