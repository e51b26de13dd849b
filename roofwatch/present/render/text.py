"""Makes text safe to show and to share: nothing takes it for an instruction, and it names no home folder."""

import re

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,32}[mK]")
# Control characters but for tab and newline, overrides of the writing direction, and what XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

_HOME_FOLDER = re.compile(
    r"(?:/home/|/Users/|\b[A-Za-z]:\\{1,2}Users\\{1,2})[^/\\\s<>\"'`&|,;]+|(?<![\w.])/root(?=/)"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", _COLOUR_CODE.sub("", text))


def without_home_paths(text: str) -> str:
    return _HOME_FOLDER.sub("~", text)
