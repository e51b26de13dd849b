"""What the profiles that come as CSV share."""

from abc import abstractmethod

from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.delimited import DelimitedParser
from ingest.parsers.kernels.profiles.tally import ProfileTotals
from ingest.parsers.kernels.table_cells import is_rule
from ingest.patterns import lazy_pattern

_END_OF_A_ROW = lazy_pattern(r"[0-9x.,]{1,200}")


class ProfileTable(DelimitedParser):
    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.tally: ProfileTotals | None = None

    @abstractmethod
    def start(self, first_line: int) -> ProfileTotals: ...

    @abstractmethod
    def add(self, tally: ProfileTotals, line: Line, row: dict[str, str]) -> bool:
        """Return whether the row has a name and a time."""

    def take(self, line: Line, cells: list[str]) -> bool:
        if is_rule(line.text):
            return False
        are_heads = all(cell and not cell[0].isdigit() for cell in cells)
        is_part = _END_OF_A_ROW.fullmatch(line.text) or (len(cells) > 2 and not are_heads)
        if self.tally and len(cells) < len(self.heads) and is_part:
            self.reading.warn(
                line, "This row of the profile is wrapped or cut off, and may have been left out."
            )
            return True
        if are_heads or len(cells) < len(self.heads):
            self.finish()
            return False
        self.tally = self.tally or self.start(line.number)
        if not self.add(self.tally, line, dict(zip(self.heads, cells, strict=False))):
            self.reading.warn(line, "This row of the profile lacks a name or a time, so it was left out.")
        return True

    def end_table(self) -> None:
        if self.tally:
            self.tally.emit(self.reading)
        self.tally = None
