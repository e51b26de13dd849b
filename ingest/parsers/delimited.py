"""Tables in Markdown or of comma-separated values, and what a spreadsheet makes of them."""

import csv
import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from ingest.lines import Excerpt, Line
from ingest.masking import masked
from ingest.parsers.base import Parser, Reading
from ingest.patterns import lazy_pattern

DELIMITERS = ",;\t|"
LONGEST_ROW = 50_000
LONGEST_MARKDOWN_ROW = 8000
MOST_STRAY_LINES = 500
MOST_LINES_IN_A_ROW = 20

SPACING = lazy_pattern("[ '\u2019\u202f\u2009]")
_COUNT = lazy_pattern(r"([0-9]{1,3}(?:[.,][0-9]{3}){1,4}|[0-9]{1,15})(?:[.,]0{1,2})?")


def digits_of_count(cell: str) -> str | None:
    """A whole number without the grouping or the zero decimals that a spreadsheet gave it."""
    count = _COUNT.fullmatch(SPACING.sub("", cell))
    return count and re.sub("[.,]", "", count[1])


def split_cells(text: str, delimiter: str) -> list[str]:
    rows = csv.reader([text[:LONGEST_ROW].replace("\r", " ")], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def table_cells(text: str, count: int | None = None) -> list[str]:
    """Gives the cells of a Markdown row.

    `count` is how many there should be: a regular expression can hold bars of its own.
    """
    row = text[:LONGEST_MARKDOWN_ROW].strip().removeprefix("|").removesuffix("|")
    cells = row.split("|" if "|" in row else "\t")
    if count and len(cells) > count:
        cells = row.split(" | ")
    return [cell.replace("**", "").strip().strip("*`") for cell in cells]


def cite_cells(line: Line, cells: Iterable[str], cited: Iterable[bool]) -> tuple[Excerpt, ...]:
    """Quotes only the chosen cells, since others can hold a path or a note. Neighbours make one excerpt."""
    spans: list[tuple[int, int]] = []
    position, continues = 0, False
    for cell, is_cited in zip(cells, cited, strict=False):
        if (start := line.text.find(cell, position)) >= 0:
            position = start + len(cell)
            if is_cited and cell:
                spans.append((spans.pop()[0] if continues else start, position))
        continues = is_cited and start >= 0 and (continues or bool(cell))
    return tuple(line.excerpt(*span) for span in spans or [(0, 0)])


class DelimitedParser(Parser):
    required: ClassVar[frozenset[str]]  # the heads that make it this format

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.heads: list[str] = []
        self.delimiter = ","
        self._is_wrapped = False
        self._stray_lines = 0
        self._open_row: list[Line] = []

    @abstractmethod
    def take(self, line: Line, cells: list[str]) -> bool:
        """Return whether this is a row of the table, readable or not."""

    def end_table(self) -> None:
        """Emit the rows that were held back."""

    def heads_in(self, line: Line) -> Iterable[tuple[str, list[str]]]:
        for delimiter in DELIMITERS:
            if delimiter in line.text:
                cells = split_cells(line.text, delimiter)
                yield delimiter, [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]

    def read(self, line: Line) -> bool:
        if not self._open_row and self._take_heads(line):
            return True
        if not self.following or (not self._open_row and line.text.startswith('{"')):
            return False
        self._open_row.append(line)
        # A date in the first column must not pass for a logger's prefix.
        text = " ".join(
            one.text if self._is_wrapped or not one.stamp else masked(one.raw) for one in self._open_row
        )
        has_open_cell = text.count('"') % 2 and f'{self.delimiter}"' in text[: text.rfind('"') + 1][-2:]
        if has_open_cell and len(self._open_row) < MOST_LINES_IN_A_ROW and self._may_hold_line_ends(text):
            return True
        first_line, self._open_row = self._open_row[0], []
        cells = split_cells(text, self.delimiter)
        is_row = any(cells) and self.take(first_line, cells)
        self._stray_lines = 0 if is_row or not any(cells) else self._stray_lines + 1
        if self._stray_lines > MOST_STRAY_LINES:
            self.finish()
        return is_row

    def finish(self) -> None:
        if self._open_row:
            self.reading.warn(self._open_row[0], "This row ends inside a quoted cell, and was left out.")
        self.following, self._open_row = False, []
        self.end_table()

    def _may_hold_line_ends(self, text: str) -> bool:
        """Says whether the open cell is free text. In any other, an open quote means that the row was cut."""
        column = len(split_cells(text, self.delimiter)) - 1
        return column < len(self.heads) and self.is_free_text(self.heads[column])

    def is_free_text(self, head: str) -> bool:
        return False

    def _take_heads(self, line: Line) -> bool:
        if not any(marker in line.text for marker in self.markers):
            return False
        for delimiter, heads in self.heads_in(line):
            if self.required <= set(heads):
                self.finish()
                self.heads, self.delimiter, self.following = heads, delimiter, True
                self._is_wrapped, self._stray_lines = line.stamp is not None, 0
                return True
        return False
