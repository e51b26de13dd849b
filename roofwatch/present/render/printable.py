"""Text that no terminal, browser or XML reader takes for an instruction."""

import re

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,32}[mK]")
# Control characters but for tab and newline, overrides of the writing direction, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", _COLOUR_CODE.sub("", text))
