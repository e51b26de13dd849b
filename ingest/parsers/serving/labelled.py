"""Results that are printed as rows of `label: value`, between rules and headings."""

from abc import abstractmethod
from typing import ClassVar

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.patterns import lazy_pattern

MOST_STRAY_LINES = 25  # in a row; some are figures that are not kept
LONGEST_ROW = 400

_ROW = lazy_pattern(r"[\s*•|-]{0,40}+([\w\[][^:]{0,90}+):[\s*]{0,80}+(.{0,250}?)[\s*|]{0,80}+")
_RULE = lazy_pattern(r"\s{0,40}(?:$|[-=]{2}|= )")


class LabelledResult(Parser):
    labels: ClassVar[dict[str, str]]  # in lower case, each with its key; whole labels, as some start alike
    uncited: ClassVar[tuple[str, ...]] = ()  # keys that are no figures

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.values: dict[str, str] = {}
        self.sources: list[Excerpt] = []
        self._stray_lines = 0

    @abstractmethod
    def take(self) -> None:
        """The result in `values`."""

    def read(self, line: Line) -> bool:
        row = _ROW.fullmatch(line.text) if len(line.text) < LONGEST_ROW else None
        if row and (key := self.labels.get(" ".join(row[1].lower().split()))):
            self.note(key, row[2], line)
            return True
        if not self.following:
            return False
        self._stray_lines += not _RULE.match(line.text)
        if self._stray_lines > MOST_STRAY_LINES:
            self.finish()
        return self.following and bool(row)

    def note(self, key: str, value: str, line: Line) -> None:
        if key in self.values:
            self.finish()
        self.values[key] = value
        if key not in self.uncited:
            self.sources.append(line.excerpt())
        self.following, self._stray_lines = True, 0

    def finish(self) -> None:
        if self.sources:
            self.take()
        self.values, self.sources, self.following = {}, [], False
