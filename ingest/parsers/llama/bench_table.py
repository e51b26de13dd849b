"""llama-bench's Markdown table, also as copied from a rendered page or without its heads."""

import re
import string

from ingest.dates import time_of
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading, RunFields
from ingest.parsers.delimited import table_cells
from ingest.parsers.figures import positive
from ingest.parsers.llama.bench import OTHER_SETTINGS, UNKNOWN_COLUMN, Tests, build_of, what_it_measures
from ingest.parsers.llama.load import params_b, size_bytes
from ingest.parsers.llama.process import Processes
from ingest.parsers.open_notices import OpenNotices
from ingest.patterns import lazy_pattern

KEYS = {
    "model": "model_type",
    "backend": "backends",
    "ngl": "n_gpu_layers",
    "threads": "n_threads",
    "fa": "flash_attn",
    "sm": "split_mode",
    "ncmoe": "n_cpu_moe",
    "mg": "main_gpu",
    "rpk": "repack",
    **{head: key for head, key, _ in OTHER_SETTINGS},
    **{
        key: key
        for key in ("n_batch", "n_ubatch", "type_k", "type_v", "n_cpu_moe", "size", "params", "test", "t/s")
    },
}
MOST_ROWS_HELD = 5000
MOST_LINES_IN_A_ROW = 4

_TEST = lazy_pattern(
    r"(?:pp ?(?P<n_prompt>[0-9]{1,9}))?(?: ?\+ ?)?(?:tg ?(?P<n_gen>[0-9]{1,9}))?"
    r"(?: ?@ ?(?:d|pp)(?P<n_depth>[0-9]{1,9}))?"
)
_RATE = lazy_pattern(r"([0-9.,]{1,16}|inf|-?nan)(?: {0,3}[^\s0-9.,]{1,3} {0,3}([0-9.,]{1,16}|-?nan|inf)?)?")
_SIZE_CELL = lazy_pattern(r"[0-9] [MG]iB {0,20}[|\t] {0,20}[0-9.,]{1,9} [MB]\b")
_ROW_END = lazy_pattern(r"(?:t/s|-:|--|± {0,3}[0-9.,]{1,12}) {0,3}\|(?= ?\|| build: )")
_FIRST_HEAD = lazy_pattern(r"\| model {1,80}\| {1,20}size")
_FOOTER = lazy_pattern(r"build: (\w{7,12}) \(([0-9]{1,6})\)")


def _rows_in(line: Line) -> list[Excerpt]:
    """Pasted outside a code block, a table can lose its line ends."""
    ends = [found.end() for found in _ROW_END.finditer(line.text)]
    starts = [0, *(end + line.text.startswith(" ", end) for end in ends)]
    return [line.excerpt(start, end) for start, end in zip(starts, [*ends, None], strict=True)]


class BenchTable(Parser):
    format = "llama-bench"
    markers = (
        *(f"{phase}{gap}{digit}" for phase in ("pp", "tg") for gap in ("", " ") for digit in string.digits),
        *("t/s", "T/s", " GiB ", " MiB |", " MiB  ", "build: "),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.notices = reading.shared(OpenNotices)
        self.tests = Tests()
        self.heads: list[str] = []
        self.held: list[tuple[RunFields, dict[str, str]]] = []  # for the build, which is in the footer
        self.broken: list[Excerpt] = []  # a row that a terminal has wrapped

    def read(self, line: Line) -> bool:
        is_mended = bool(self.broken) and self._mend(line)
        claimed = is_mended or any([self._read(row) for row in _rows_in(line)])  # noqa: C419 - reads them all
        self.following = claimed or bool(self.broken)  # a row that was cut early has no marker
        return claimed

    def _read(self, piece: Excerpt) -> bool:
        if footer := _FOOTER.search(piece.text):
            self._release({"build_commit": footer[1], "build_number": footer[2]})
            return True
        if "|" not in piece.text and "\t" not in piece.text:
            return False
        heads = [cell.lower() for cell in table_cells(piece.text)]
        if "t/s" in heads and "model" not in heads:
            heads = self._wrapped_heads(piece) or heads
        if "test" in heads and "t/s" in heads:
            self._release({})
            self.notices.end_benchmark()
            self.heads = heads
            return True
        if not piece.text.strip("|-: "):
            return self.following
        # Whatever precedes the first bar was glued on, unless the table has no outer bars.
        row = (
            piece._replace(start=piece.start + piece.text.find("|"))
            if piece.text.rstrip().endswith("|")
            else piece
        )
        if self._read_row([row]):
            return True
        is_in_table = self.following and piece.text.startswith("| ") and "..." not in piece.text
        if is_in_table or _SIZE_CELL.search(piece.text):
            self.broken = [row]
        return bool(self.broken)

    def finish(self) -> None:
        self._give_up_on_broken_row()
        self._release({})

    def _wrapped_heads(self, end: Excerpt) -> list[str]:
        text = end.text
        for earlier in reversed(self.reading.lines_before(end.line, MOST_LINES_IN_A_ROW - 1)):
            text = earlier.text + text
            if _FIRST_HEAD.match(text):
                return [] if "t/s" in text.removesuffix(end.text) else table_cells(text.lower())
        return []

    def _mend(self, line: Line) -> bool:
        is_another_row = line.text.startswith("|") and _SIZE_CELL.search(line.text)
        if is_another_row or not line.text.strip() or len(self.broken) == MOST_LINES_IN_A_ROW:
            self._give_up_on_broken_row()
            return False
        self.broken.append(line.excerpt())
        if not self._read_row(self.broken):
            return False
        self.broken = []
        return True

    def _give_up_on_broken_row(self) -> None:
        if self.broken:
            self.reading.warn(
                self.broken[0].line, "This llama-bench row is cut off or has no rate, and was left out."
            )
        self.broken = []

    def _read_row(self, pieces: list[Excerpt]) -> bool:
        text = "".join(piece.text for piece in pieces)
        cells = table_cells(text, len(self.heads))
        has_heads = len(cells) == len(self.heads)
        row = dict(zip(self.heads, cells, strict=True)) if has_heads else _guess_heads(cells)
        counts, rate = _TEST.fullmatch(row.get("test", "")), _RATE.fullmatch(row.get("t/s", ""))
        if not (counts and (counts["n_prompt"] or counts["n_gen"]) and rate and positive(rate[1])):
            return False
        has_spread, is_closed = rate[2] is not None, text.rstrip().endswith("|")
        if not (has_spread or (has_heads and is_closed)) or (
            text.startswith("|") and not is_closed and not has_heads
        ):
            return False
        test = {KEYS.get(head, UNKNOWN_COLUMN + head): cell for head, cell in row.items() if cell and head}
        del test["test"], test["t/s"]
        size, billions = size_bytes(test.pop("size", "")), params_b(test.pop("params", ""))
        test |= {"model_size": str(size), "model_n_params": str(billions and round(billions * 1e9))}
        test |= {key: count for key, count in counts.groupdict().items() if count}
        test |= {"avg_ts": rate[1], "stddev_ts": (rate[2] or "") if is_closed or "|" not in text else ""}
        self.notices.add_test(what_it_measures(test), pieces[-1].line.number)
        run = self.tests.run_of(test, self.processes.current)
        run |= {"format": self.format, "sources": tuple(pieces), "at": time_of(pieces[0].line)}
        self.held.append((run, test))
        if len(self.held) == MOST_ROWS_HELD:
            self._release({})
        return True

    def _release(self, footer: dict[str, str]) -> None:
        for run, test in self.held:
            self.reading.emit_run(run | build_of(test | footer))
        self.held = []


def _guess_heads(cells: list[str]) -> dict[str, str]:
    """Four columns always open a row and two end it. Between them, the first is known by the back end."""
    if len(cells) < 6 or size_bytes(cells[1]) is None or cells[2].isalpha():  # MNN's has no `params`
        return {}
    row = dict(zip(("model", "size", "params", "backend"), cells, strict=False))
    settings = cells[4:-2]
    if settings and settings[0].lstrip("-").isdigit():
        row["threads" if re.search("CPU|BLAS|ZenDNN", row["backend"]) else "ngl"] = settings.pop(0)
    return row | {"unnamed": " ".join(settings), "test": cells[-2], "t/s": cells[-1]}
