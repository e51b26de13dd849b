"""Takes off what surrounds a line."""

import re

from ingest.lines import Line

COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def unwrap(number: int, offset: int, data: bytes) -> Line:
    raw = data.decode().rstrip("\r\n")
    return Line(number, offset, raw, COLOUR.sub("", raw), None)
