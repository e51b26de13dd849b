"""The CSV of `pytest-benchmark compare --csv`, also as a spreadsheet saves it again."""

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.delimited import DELIMITERS, cite_cells, split_cells
from ingest.parsers.figures import read_number
from ingest.parsers.kernels.pytest_ids import path_length, split_id
from ingest.parsers.kernels.pytest_table import LONGEST_ROW, STATISTICS
from ingest.parsers.kernels.units import MS_PER_UNIT, read_count, scaled
from ingest.patterns import lazy_pattern
from ingest.records import Kernel

_LINES_TO_HEADS = 4
_NUMBER_IN_ID = lazy_pattern(r"[0-9]+(?:\.[0-9]+)?")
_DIGIT_GROUPING = lazy_pattern(r"[.,'\s]")  # in groups of any size, since the id confirms the result


class PytestCsv(Parser):
    """Its times are seconds and do not say so. A node id in the name column proves whose file it is."""

    format = "pytest-benchmark-csv"
    markers = (".py::",)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.heads: list[str] = []
        self.separator = ","
        self.first_lines: dict[str, int] = {}  # of each name
        self.has_warned_of_repeat = False

    def read(self, line: Line) -> bool:
        if not self.following and not (set(DELIMITERS) & set(line.text) and self._find_heads(line)):
            return False
        cells = _split(line.text, self.separator)
        if not any(cells):
            return True
        row = dict(zip(self.heads, cells, strict=False))
        self.following = "::" in row.get("name", "") and len(cells) > 1
        if self.following:
            self._read_row(
                line, row, fits=len(cells) >= len(self.heads) and not any(cells[len(self.heads) :])
            )
        return self.following

    def _find_heads(self, line: Line) -> bool:
        for before in reversed(self.reading.lines_before(line, _LINES_TO_HEADS)):
            for separator in DELIMITERS if "name" in before.text[:LONGEST_ROW].lower() else "":
                heads = [_spell_head(head) for head in _split(before.text, separator)]
                if "name" in heads and any(head in STATISTICS for head in heads):
                    self.heads, self.separator, self.first_lines = heads, separator, {}
                    return True
        return False

    def _read_row(self, line: Line, row: dict[str, str], fits: bool) -> None:
        # Seconds are never in the thousands here, so any comma is a decimal comma.
        times = {
            head: scaled(read_number(cell.replace(",", ".")), MS_PER_UNIT["s"]) for head, cell in row.items()
        }
        time_ms = times.get("median" if "median" in self.heads else "mean")
        if not fits or time_ms is None:
            cause = "has no median or mean above zero" if fits else f"does not have {len(self.heads)} cells"
            self.reading.warn(
                line,
                f"This row {cause}, so it was left out. Export it again with --columns=median,iqr,rounds.",
            )
            return
        self._warn_of_repeat(line, row["name"])
        numbers = set(_NUMBER_IN_ID.findall(row["name"].partition("[")[2]))
        arguments = {
            head.removeprefix("param:"): _spell_as_in_id(cell, numbers)
            for head, cell in row.items()
            if "param:" in head
        }
        start = max(line.text.find(row["name"]), 0) + path_length(row["name"])
        parts = split_id(row["name"], arguments)
        figures = cite_cells(line, row.values(), [head in STATISTICS for head in row])
        self.reading.emit(
            Kernel(
                format=self.format,
                sources=figures if parts.has_free_text else (line.excerpt(start),),
                **parts.fields(),
                time_ms=time_ms,
                stddev_ms=times.get("stddev"),
                iqr_ms=times.get("iqr"),
                min_ms=times.get("min"),
                rounds=read_count(row.get("rounds", "")),
            )
        )

    def _warn_of_repeat(self, line: Line, name: str) -> None:
        if self.has_warned_of_repeat:
            return
        first = self.first_lines.setdefault(name, line.number)
        if first != line.number:
            self.has_warned_of_repeat = True
            self.reading.warn(
                line,
                f"This name is on line {first} too: the CSV holds several saved runs and does not say which "
                "row is whose. To compare them, add each run's JSON file.",
            )


def _split(text: str, separator: str) -> list[str]:
    return split_cells(text[:LONGEST_ROW].replace("\n", " "), separator)


def _spell_head(head: str) -> str:
    kind, colon, argument = head.partition(":")
    return f"{kind.lower()}{colon}{argument.strip()}"


def _spell_as_in_id(cell: str, numbers_in_id: set[str]) -> str:
    """A spreadsheet respells a number (10.000, 0,5) but leaves the id alone, so the id settles it."""
    spellings = (cell, cell.replace(",", "."), _DIGIT_GROUPING.sub("", cell))
    return next((spelling for spelling in spellings if spelling in numbers_in_id), cell)
