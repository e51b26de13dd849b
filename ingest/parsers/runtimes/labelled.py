"""Reads labelled figures over a few lines, which is how most runtimes report a run.

A format declares its lines as patterns. In them a space stands for any gap, a line end too, `{name}` for a number, and
`{name:2}` for one with at least two decimals, which shows that it was not cut off. A name that `figures.py` knows, such
as `decode_tps`, `ttft_s` or `model`, fills the run by itself.
"""

import math
import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import ClassVar, Literal

from ingest.dates import time_of
from ingest.lines import Excerpt, Line, part_of
from ingest.parsers.base import Parser, Reading, RunFields
from ingest.parsers.figures import whole
from ingest.parsers.runtimes.figures import RATES, Figures, run_of, setup_of, without_meaningless_rates
from ingest.patterns import lazy_pattern

LONGEST_LINE = 20_000
LINES_IN_A_PATTERN = 8  # also how far a parser reads before and after a line of its own
MOST_LINES_APART = 200  # generated text can stand between a benchmark's repetitions
MOST_LINES_OUT_OF_ORDER = 4  # further apart, generated text or a banner parts two blocks
PATH = r"""["']?(?P<model>[^\s"',]{1,400}+)"""

_GAP = r"\s{0,80}+"
_NUMBER = r"[0-9]{1,15}+(?:[.,][0-9]{1,20}+)?+(?:e[-+][0-9]{1,3})?+|inf|-?nan|N/?A|Indeterminate"
_NOTICE = lazy_pattern("is deprecated|is renamed")  # a program that names itself so has not started again
_PLACE = lazy_pattern(r"\{([a-z_]*)(?::([0-9]))?\}")


@cache
def compiled(template: str) -> re.Pattern[str]:
    def number(place: re.Match[str]) -> str:
        digits = rf"[0-9]{{1,15}}+[.,][0-9]{{{place[2]},20}}+|nan" if place[2] else _NUMBER
        return f"(?P<{place[1]}>{digits})" if place[1] else f"(?:{digits})"

    return re.compile(_PLACE.sub(number, template).replace(" ", _GAP))


class Headers(dict[str, Figures]):
    """What each format's command and start-up lines have said."""

    def __init__(self, reading: Reading) -> None:
        super().__init__()


class LabelledParser(Parser):
    runtime: ClassVar[str]
    # In the order in which they are printed: a step back opens the next block, as does a {repetition} that is no
    # higher than the last. They are quoted in shared files.
    lines: ClassVar[tuple[str, ...]]
    # With "any", the next block opens where a line comes again. With "separate", each line is a block.
    order: ClassVar[Literal["as printed", "any", "separate"]] = "as printed"
    header: ClassVar[tuple[str, ...]] = ()  # these hold for all later blocks, and are not quoted
    # A line with this has a speed, so it gets a warning if no pattern reads it.
    owed: ClassVar[str | None] = None
    skipped: ClassVar[str | None] = None  # lines of this format that no other parser should take for timings
    program: ClassVar[str | None] = None  # in a command, which starts a new header
    flags: ClassVar[dict[str, str]] = {}  # a figure's name, and the command's flags that give it

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.headers = reading.shared(Headers)
        self.figures = Figures()
        self.sources: list[Excerpt] = []
        self._seen: list[int] = []  # the open block's indexes into `lines`
        self._unread: list[Excerpt] = []
        self._last_offered = self._last_own = 0  # line numbers
        self._is_in_command = False
        self._owed: deque[Line] = deque()

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        """A block's runs, given the one that its figures' names spell out."""
        return [run]

    def read(self, line: Line) -> bool:
        if unseen := min(line.number - self._last_offered - 1, LINES_IN_A_PATTERN):
            self._unread, self._is_in_command = [], False
            for earlier in self.reading.lines_before(line, unseen):
                self._read(earlier)
        claimed = self._read(line)
        if claimed or any(marker in line.text for marker in self.markers):
            self._last_own = line.number
        self._last_offered = line.number
        self.following = line.number - self._last_own < LINES_IN_A_PATTERN or self._is_in_command
        return claimed

    def finish(self) -> None:
        self._close()
        self._give_up_on_owed(before=math.inf)

    def without_batch_size(self, run: RunFields) -> RunFields:
        """Totals over an unknown number of sequences must not pass for one sequence's."""
        self.reading.warn(
            self.sources[0].line,
            "These timings lack their batch size, so they are not judged. Include its line.",
        )
        return run | {"overlapped": True, "prompt_tokens": None, "generated_tokens": None}

    def notice(self, cause: str, **values: float) -> None:
        """An entry of causes.toml that the open block shows, though no single line of it does."""
        first, last = self.sources[0].line.number, self.sources[-1].line.number
        self.reading.emit_notice(cause, self.sources[-1], {"runtime": self.runtime, **values}, first, last)

    def discard(self) -> None:
        self.figures, self.sources, self._seen = Figures(), [], []

    def _close(self) -> None:
        figures, sources, lines_seen = self.figures, self.sources, len(self._seen)
        if not sources:
            return
        runs = self.runs(run_of(figures) | {"setup": setup_of(figures, self.runtime)}, figures)
        self.discard()
        for run in runs:
            if any(rate in run for rate in RATES) and any(map(run.get, (*RATES, "ttft_ms"))):
                stamps = {"format": self.format, "sources": tuple(sources), "at": time_of(sources[0].line)}
                self.reading.emit_run(stamps | without_meaningless_rates(run))
            elif lines_seen > 1:
                self.reading.warn(
                    sources[0].line,
                    "These timings have no speed in them: nothing was generated, or the log is cut off.",
                )

    def _read(self, line: Line) -> bool:
        self._read_command(line)
        if self._owed:
            self._give_up_on_owed(before=line.number - LINES_IN_A_PATTERN)
        if self.owed and compiled(self.owed).search(line.text, 0, LONGEST_LINE):
            self._owed.append(line)
        pieces = [*self._unread, line.excerpt(0, min(len(line.text), LONGEST_LINE))]
        text, read_up_to, claimed = "".join(piece.text for piece in pieces), 0, False
        for _, index, found in sorted(self._matches(text), key=lambda match: match[:2]):
            if found.start() < read_up_to:
                continue
            read_up_to = found.end()
            named = {name: value for name, value in found.groupdict().items() if value is not None}
            if index < len(self.lines):
                self._add(index, named, part_of(pieces, *found.span()))
                claimed = True
            else:
                self._note(named)
        self._unread = part_of(pieces, read_up_to, len(text))[1 - LINES_IN_A_PATTERN :]
        return claimed or bool(self.skipped and compiled(self.skipped).search(line.text, 0, LONGEST_LINE))

    def _give_up_on_owed(self, before: float) -> None:
        while self._owed and self._owed[0].number < before:
            self.reading.warn(
                self._owed.popleft(), "These timings are cut off or in an unknown form, and were left out."
            )

    def _matches(self, text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
        for index, template in enumerate((*self.lines, *self.header)):
            yield from ((found.start(), index, found) for found in compiled(template).finditer(text))

    def _read_command(self, line: Line) -> None:
        text = line.text[:LONGEST_LINE]
        if (program := self.program and compiled(self.program).search(text)) and not _NOTICE.search(text):
            self.headers.pop(self.format, None)
            self._note({name: value for name, value in program.groupdict().items() if value})
            text = text[program.end() :]
        elif not self._is_in_command:
            return
        for name, flags in self.flags.items():
            if flag := re.search(rf"""(?<![\w-])(?:{flags})[ =]{{1,4}}["']?([^\s"']{{1,400}})""", text):
                self._note({name: flag[1]})
        self._is_in_command = text.rstrip().endswith(("\\", "^"))

    def _note(self, named: dict[str, str]) -> None:
        self._close()
        self.headers.setdefault(self.format, Figures()).update({name: [text] for name, text in named.items()})

    def _add(self, index: int, named: dict[str, str], sources: list[Excerpt]) -> None:
        if self.sources and not self.continues(index, named, sources[0].line):
            self._warn_of_order(index, sources[0].line)
            self._close()
        if self._owed:
            self._owed = deque(line for line in self._owed if all(line is not part.line for part in sources))
        if not self.sources:
            header = self.headers.get(self.format, Figures())
            self.figures = Figures({name: list(texts) for name, texts in header.items()})
            header.pop("load_s", None)  # only the first run waited for it
        for name, text in named.items():
            self.figures.setdefault(name, []).append(text)
        self.sources += sources
        self._seen.append(index)

    def _warn_of_order(self, index: int, line: Line) -> None:
        """A line that the block just above it lacks may be that block's or the next one's."""
        is_near = line.number - self.sources[-1].line.number <= MOST_LINES_OUT_OF_ORDER
        if is_near and self.order != "separate" and index not in self._seen:
            self.reading.warn(
                line,
                "This line is out of its usual order, or the timings above it are incomplete. It was read as "
                "the start of another run: check that each run's figures belong together.",
            )

    def continues(self, index: int, named: dict[str, str], line: Line) -> bool:
        if self.order == "separate" or line.number - self.sources[-1].line.number > MOST_LINES_APART:
            return False
        if index == self._seen[-1] and "repetition" in named:
            return (whole(named["repetition"]) or 0) > (self.figures.count("repetition") or 0)
        return index not in self._seen if self.order == "any" else index > self._seen[-1]
