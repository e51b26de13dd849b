"""Picks known fields out of JSON that may be pretty-printed, wrapped, shortened by hand or cut off.

Keys may come in any order. Nothing here recurses, so nesting costs nothing.
"""

import re
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from ingest.lines import Excerpt, Line, part_of
from ingest.parsers.base import Parser, Reading
from ingest.patterns import lazy_pattern
from ingest.text import json_string

LONGEST_FIELD = 20_000
MOST_FIELDS = 300
MOST_BARREN_LINES = 3
MOST_LINES_IN_A_FIELD = 200
USUAL_LINES_BEFORE = 30

_STRING = r""""(?:[^"\\]++|\\.)*+\""""
_VALUE = rf"{_STRING}|'[^']{{0,300}}+'|[-+\w.]++|\[[-+0-9.e, ]*+\]"
# A field counts once what follows it shows that its value is whole. Python prints single quotes.
_TOKEN = lazy_pattern(
    rf"""["'](?P<key>\w{{1,64}}+)["']\s*+:\s*+(?P<value>{_VALUE})(?=\s*+[,}}])|[{{}}]|{_STRING}|"(?s:.)*+"""
)
_LEADING_KEY = lazy_pattern(r"""\s*+["'](\w{1,64}+)["']""")
ARRAY_ITEM = lazy_pattern(rf"\s*+(?:{_STRING}|[-+0-9.e]++|true|false|null|[][]{{1,2}}),?\s*+")


@dataclass
class Fields:
    values: dict[str, str] = field(default_factory=dict)
    sources: list[Excerpt] = field(default_factory=list)

    def cite(self, piece: Excerpt) -> None:
        """Neighbouring fields make one excerpt."""
        last = self.sources[-1] if self.sources else None
        if last and last.line is piece.line and piece.start - last.end <= len(", "):
            self.sources[-1] = last._replace(end=piece.end)
        else:
            self.sources.append(piece)


class JsonFieldsParser(Parser):
    figures: ClassVar[frozenset[str]]  # keys that are cited; the first of them opens a record
    openers: ClassVar[frozenset[str]] = frozenset()  # keys that open a record too, but are not cited
    context: ClassVar[frozenset[str] | None] = frozenset()  # other keys to keep; None keeps all of a record's
    is_nested: ClassVar[bool] = False  # the figures have an object of their own, and context may follow it
    most_lines_before: ClassVar[int] = USUAL_LINES_BEFORE  # of an indented record, above its first marker

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._fields = Fields()
        self._depth: int | None = None  # below the open record
        self._unread: list[Excerpt] = []
        self._barren_lines = 0
        self._has_whole_figures = False  # their own object has closed, but not the one around it
        self._last_number = 0  # of the last line that was part of a record

    @abstractmethod
    def take(self, fields: Fields, is_whole: bool) -> None:
        """One record, which has at least one of `figures`."""

    def read(self, line: Line) -> bool:
        leading = not self.following and _LEADING_KEY.match(line.text)
        if leading and (leading[1] in self.figures or leading[1] in self.openers):
            self._read_object_before(line)
        was_following, claimed = self.following, self.read_fields(line)
        if was_following or claimed:
            self._last_number = line.number
        return claimed

    def read_fields(self, line: Line) -> bool:
        if self._unread and self._restarts(line):
            self._unread = []
        pieces = [*self._unread, line.excerpt()]
        text = "".join([piece.text for piece in pieces])
        read_up_to, claimed = 0, False
        for token in _TOKEN.finditer(text):
            if token["key"]:
                claimed |= self._note(token, pieces)
            elif token[0] in ("{", "}"):
                self._nest(token)
            else:
                continue
            read_up_to = token.end()
        is_barren = not read_up_to and not ARRAY_ITEM.fullmatch(line.text)
        self._barren_lines = self._barren_lines + 1 if is_barren else 0
        if self._barren_lines > MOST_BARREN_LINES:
            self._close(is_whole=False)
        rest = text[read_up_to:].lstrip(", \t")
        is_worth_keeping = 0 < len(rest) < LONGEST_FIELD and len(pieces) < MOST_LINES_IN_A_FIELD
        self._unread = part_of(pieces, len(text) - len(rest), len(text)) if is_worth_keeping else []
        is_broken_off = bool(read_up_to and self._unread and text.count("{") > text.count("}"))
        self.following = self._depth is not None or is_broken_off
        if not self.following:
            self._unread = []
        return claimed

    def finish(self) -> None:
        self._close(is_whole=False)

    def _read_object_before(self, line: Line) -> None:
        """Reads, of indented JSON, the lines from the record's opening bracket on, or else the last few."""
        unread = line.number - self._last_number - 1
        for count in sorted({1, USUAL_LINES_BEFORE, self.most_lines_before}):
            lines = self.reading.lines_before(line, min(count, unread))
            if (opening := _opening_in(lines)) is not None:
                self.read_fields(lines[opening])
                self._depth = 0
                break
        for earlier in lines[-USUAL_LINES_BEFORE:] if opening is None else lines[opening + 1 :]:
            self._barren_lines = 0  # the record is known to go on
            self.read_fields(earlier)

    def _restarts(self, line: Line) -> bool:
        """Says whether the line before was clipped rather than wrapped."""
        return '{"' in line.text[:40] and not "".join(piece.text for piece in self._unread).endswith(
            (":", "[")
        )

    def _note(self, token: re.Match[str], pieces: list[Excerpt]) -> bool:
        key, is_figure = token["key"], token["key"] in self.figures
        opens = is_figure or key in self.openers
        if not (opens or self.context is None or key in self.context):
            return False
        # Past a record's figures, these are the next record's.
        if (opens or self._depth) if self._has_whole_figures else (opens and key in self._fields.values):
            self._close(is_whole=False)
        if opens:
            self._depth = self._depth or 0
        value = token["value"]
        if value[0] in "\"'":
            value = (json_string(value) if value[0] == '"' else value[1:-1])[-LONGEST_FIELD:]
        if len(self._fields.values) < MOST_FIELDS:
            self._fields.values[key] = value
        if is_figure:
            for piece in part_of(pieces, *token.span()):
                self._fields.cite(piece)
        return opens

    def _nest(self, bracket: re.Match[str]) -> None:
        if self._depth is None:
            if self.context is None:
                self._fields = Fields()  # those were another object's
            return
        self._depth += 1 if bracket[0] == "{" else -1
        if self._depth >= 0:
            return
        if self.is_nested and not self._has_whole_figures and bracket.string.startswith(",", bracket.end()):
            self._depth, self._has_whole_figures = 0, True
        else:
            self._close(is_whole=True)

    def _close(self, is_whole: bool) -> None:
        if self._depth is None:
            return
        fields, self._fields, self._depth = self._fields, Fields(), None
        is_whole, self._has_whole_figures = is_whole or self._has_whole_figures, False
        if fields.sources:
            self.take(fields, is_whole)


def _opening_in(lines: list[Line]) -> int | None:
    """The index of the line that opens the object in which the last one lies."""
    depth = 0
    for index in reversed(range(len(lines))):
        text = lines[index].text.strip(", \t")
        depth += (text.endswith("{") or text.startswith("{'")) - (text.endswith("}") and "{" not in text)
        if depth > 0:
            return index
    return None
