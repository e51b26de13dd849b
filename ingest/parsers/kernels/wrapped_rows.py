"""Puts together the rows of a table that a terminal has wrapped. Its rule is as wide as a row, and broke alike."""

from typing import NamedTuple

from ingest.lines import Line
from ingest.patterns import lazy_pattern

MOST_PIECES = 12
ONLY_FIGURES = lazy_pattern(r"\s*+[0-9.,;()>][0-9.,;()>\s]*+")


class WrappedRow(NamedTuple):
    line: Line  # the first
    text: str


class WrappedRows:
    def __init__(self) -> None:
        self._widths: list[int] = []  # of the rule's pieces
        self._pieces: list[Line] = []

    def add_to_rule(self, text: str) -> bool:
        """Return whether this line, which follows the heads or a piece of the rule, is such a piece."""
        if is_piece := bool(text) and not text.strip("-") and len(self._widths) < MOST_PIECES:
            self._widths.append(len(text))
        return is_piece

    def add(self, line: Line) -> list[WrappedRow]:
        """The rows that this line completes. A copy can lose a last piece that held only padding."""
        if len(self._widths) < 2:
            return [WrappedRow(line, line.text)] if line.text.strip() else []
        rows, is_rest = [], bool(ONLY_FIGURES.fullmatch(line.text))
        if self._pieces and not is_rest and len(line.text.rstrip()) > self._widths[len(self._pieces)]:
            rows = self.rest()
        if self._pieces or line.text.strip():
            self._pieces.append(line)
        if len(self._pieces) >= len(self._widths) or (is_rest and len(self._pieces) == 1):
            rows += self.rest()
        return rows

    def rest(self) -> list[WrappedRow]:
        pieces, self._pieces = self._pieces, []
        if len(pieces) < 2:
            return [WrappedRow(line, line.text) for line in pieces]
        padded = (line.text.ljust(width) for line, width in zip(pieces, self._widths, strict=False))
        return [WrappedRow(pieces[0], "".join(padded))]
