"""One description of a view, which the pages, the terminal, Markdown and the HTML report all render.

All text is plain and may quote a log. Each renderer keeps it text; `backticks` around a command are the only markup.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal
from urllib.parse import quote

from roofwatch import wording

MOST_ROWS = 200  # that a long table shows

Tone = Literal["good", "info", "warning", "critical"]
TONE_WORDS: dict[Tone, str] = {"good": "OK", "info": "Note", "warning": "Warning", "critical": "Critical"}

CellKind = Literal["text", "count", "figure", "percent", "change", "duration", "amount", "time", "link", "id"]
_SPELLINGS: dict[CellKind, Callable[[Any], str]] = {
    "text": str,
    "id": str,  # what commands take, so pages leave it to their CSV
    "count": "{:,.0f}".format,
    "figure": wording.figure,
    "percent": wording.percent,
    "change": "{:+.1%}".format,
    "duration": lambda time_ms: wording.duration(time_ms / 1000),
    "amount": wording.amount,
    "time": "{:%Y-%m-%d %H:%M}".format,
}


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    lead: str = ""  # in bold, before the text
    muted: bool = False


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]


@dataclass(frozen=True)
class Link:
    """It leads to a page of the dashboard, so only the pages show it."""

    text: str
    page: str
    parameters: Mapping[str, str | Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class WebLink:
    """It leads to a whole address, so shared files show it too."""

    text: str
    url: str

    @property
    def address(self) -> str:
        """It is empty unless it is http or https. It holds nothing that could end a link."""
        is_web = self.url.lower().startswith(("http://", "https://"))
        return quote(self.url, safe="/:?#@!&+,;=%~[]") if is_web else ""


@dataclass(frozen=True)
class Column:
    title: str  # with its unit
    kind: CellKind = "text"  # the cells of a "link" column are Links

    @property
    def is_number(self) -> bool:
        return self.kind in ("count", "figure", "percent", "change", "duration", "amount")

    def spell(self, cell: Any) -> str:
        return wording.MISSING if cell is None or cell != cell else _SPELLINGS[self.kind](cell)


@dataclass(frozen=True)
class Table:
    name: str  # of its CSV file
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    most_shown: int | None = None  # its CSV has the rest too
    rows_left_out: int = 0  # of `rows`, and so of its CSV

    @property
    def shown_rows(self) -> Sequence[Sequence[Any]]:
        return self.rows[: self.most_shown]

    @property
    def cut_note(self) -> str:
        shown, total = len(self.shown_rows), len(self.rows) + self.rows_left_out
        return f"The first {shown:,} of {total:,} rows." if shown < total else ""

    def keeping(self, wanted: Callable[[int], bool]) -> "Table":
        kept = [index for index in range(len(self.columns)) if wanted(index)]
        return replace(
            self, columns=[self.columns[i] for i in kept], rows=[[row[i] for i in kept] for row in self.rows]
        )

    def without_links(self) -> "Table":
        return self.keeping(lambda index: self.columns[index].kind != "link")

    def without_empty_columns(self) -> "Table":
        return self.keeping(lambda index: any(row[index] not in (None, "") for row in self.rows))

    def spelled_rows(self) -> list[list[str]]:
        return [
            [column.spell(cell) for column, cell in zip(self.columns, row, strict=True)]
            for row in self.shown_rows
        ]


@dataclass(frozen=True)
class Chart:
    """Left out of the terminal and Markdown. `draw` imports Altair, which is slow, and returns its chart."""

    description: str
    draw: Callable[[], Any]


class Deferred(Sequence["Block"]):
    """A fold's blocks, made when they are first read. A page reads them only once the fold is opened."""

    def __init__(self, make: Callable[[], Sequence["Block"]]) -> None:
        self._blocks = cache(make)

    def __getitem__(self, index: Any) -> Any:
        return self._blocks()[index]

    def __len__(self) -> int:
        return len(self._blocks())


@dataclass(frozen=True)
class Folded:
    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Card:
    """A verdict or a finding."""

    tone: Tone
    title: str
    blocks: Sequence["Block"] = ()
    label: str = ""  # in place of its tone's word
    is_folded: bool = False  # one line until it is opened, in a page or an HTML report

    @property
    def word(self) -> str:
        return self.label or TONE_WORDS[self.tone]


Block = Heading | Text | Bullets | Code | Link | WebLink | Table | Chart | Folded | Card


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
