"""The results table: one run a row, for any runtime that has no parser."""

from functools import lru_cache
from typing import Any

from estimator.vocabulary.quants import spell_quant
from estimator.vocabulary.settings import PREDICTED_SETTINGS, SWITCHES, Settings, type_of
from ingest.dates import AmbiguousDate, read_date, shows_day_first
from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.delimited import SPACING, DelimitedParser, cite_cells, digits_of_count
from ingest.parsers.figures import positive, prefill_only
from ingest.patterns import lazy_pattern
from ingest.setups import IDENTITY_FIELDS, Setup

RATE = "tokens_per_second"
COUNT_SETTINGS = tuple(name for name in PREDICTED_SETTINGS if type_of(name) is int)
SETUP_COLUMNS = (*IDENTITY_FIELDS, *COUNT_SETTINGS, "flash_attention", "cache_type", "weights_gb", "params_b")
FIGURE_COLUMNS = ("phase", "tokens", "depth", "sequences", "flash_attention", RATE)
COLUMNS = frozenset({*SETUP_COLUMNS, *FIGURE_COLUMNS, "year", "at", "commit", "label"})
PHASE_SPELLINGS = dict.fromkeys(("prefill", "prompt", "pp"), "prefill")
PHASE_SPELLINGS |= dict.fromkeys(("decode", "generation", "tg"), "decode")
BLANKS = frozenset({"", "-", "–", "—", "?", "n/a", "na", "#n/a", "nan", "null", "none", "unknown"})
MOST_WAITING_ROWS = 20_000
LONGEST_CELL = 300

_EITHER_WAY = lazy_pattern(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_DECIMAL_MARK = lazy_pattern(r"[0-9.,]{0,30}([.,])[0-9]{1,30}(?:[eE][-+]?[0-9]{1,3})?")


class _Undecided(ValueError):
    """A cell can be read in two ways, and the table's other rows may show which."""


class ResultsTable(DelimitedParser):
    format = "results-table"
    markers = ("phase", "Phase", "PHASE", "okens_per_second", "okens_Per_Second", "OKENS_PER_SECOND")
    required = frozenset({"phase", RATE})

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.waiting: list[tuple[Line, list[str]]] = []
        self.decimal_marks: set[str] = set()
        self.day_orders: set[bool] = set()

    def read(self, line: Line) -> bool:
        if super().read(line):
            return True
        for _, heads in () if self.following else self.heads_in(line):
            if len(missing := self.required - set(heads)) == 1 and len(COLUMNS & set(heads)) > 2:
                self.reading.warn(
                    line, f"A results table needs a column named {min(missing)}. Add or rename it."
                )
        return False

    def is_free_text(self, head: str) -> bool:
        return head not in FIGURE_COLUMNS

    def take(self, line: Line, cells: list[str]) -> bool:
        row = dict(zip(self.heads, cells, strict=False))
        is_long_enough = len(cells) > max(1, len(self.heads) // 2)
        if row.get("phase", "").lower() not in PHASE_SPELLINGS and not (
            is_long_enough and any(map(str.isalnum, line.text))
        ):
            return False
        if any(cells[len(self.heads) :]):
            self.reading.warn(
                line,
                f"This row has more cells than the header, and was left out. "
                f"Quote cells that hold a {self.delimiter!r}.",
            )
        else:
            self._read_row(line, cells, may_wait=len(self.waiting) < MOST_WAITING_ROWS)
        return True

    def end_table(self) -> None:
        for line, cells in self.waiting:
            self._read_row(line, cells, may_wait=False)
        self.waiting, self.decimal_marks, self.day_orders = [], set(), set()

    def _read_row(self, line: Line, cells: list[str], may_wait: bool) -> None:
        pairs = zip(self.heads, cells, strict=False)
        row = {
            head: cell[:LONGEST_CELL]
            for head, cell in pairs
            if head in COLUMNS and cell.lower() not in BLANKS
        }
        if (order := shows_day_first(row.get("at", ""))) is not None:
            self.day_orders.add(order)
        try:
            run = self._run_of(row, may_wait)
        except ValueError as error:
            if may_wait and isinstance(error, _Undecided | AmbiguousDate):
                self.waiting.append((line, cells))
            else:
                self.reading.warn(line, f"This row was left out. {error}")
        else:
            sources = cite_cells(line, cells, (head in FIGURE_COLUMNS for head in self.heads))
            self.reading.emit_run(run | {"format": self.format, "sources": sources})

    def _run_of(self, row: dict[str, str], may_wait: bool) -> dict[str, Any]:
        tps, tokens = self._rate(row.get(RATE, ""), may_wait), _count(row, "tokens")
        phase = PHASE_SPELLINGS.get(row.get("phase", "").lower())
        if phase is None:
            raise ValueError(f"Its phase, {row.get('phase', '')!r}, is neither prefill nor decode.")
        day_first = next(iter(self.day_orders)) if len(self.day_orders) == 1 else None
        run = {
            "setup": _setup_of(*map(row.get, SETUP_COLUMNS)),
            "depth": _count(row, "depth"),
            "sequences": _count(row, "sequences") or 1,
            "runtime_year": _count(row, "year"),
            "at": read_date(row["at"], day_first) if "at" in row else None,
            "commit": row.get("commit"),
            "label": row.get("label"),
        }
        if phase == "prefill":
            return run | {"prompt_tokens": tokens, "prefill_tps": prefill_only(tokens, tps)}
        return run | {"generated_tokens": tokens, "decode_tps": tps}

    def _rate(self, cell: str, may_wait: bool) -> float:
        text = SPACING.sub("", cell)
        if either := _EITHER_WAY.fullmatch(text):
            mark = self._decimal_mark(either[1], may_wait)
            if mark is None:
                raise _Undecided(
                    f"Its {RATE}, {cell}, may have decimals or thousands. Write it without grouping."
                )
        elif last := _DECIMAL_MARK.fullmatch(text):
            mark = last[1]
            self.decimal_marks.add(mark)
        else:
            mark = "."
        tps = positive(text.replace("," if mark == "." else ".", ""))
        if tps is None or text.count(mark) > 1:
            raise ValueError(f"Its {RATE}, {cell!r}, is not a number above zero.")
        return tps

    def _decimal_mark(self, written: str, may_wait: bool) -> str | None:
        if len(self.decimal_marks) == 1:
            return next(iter(self.decimal_marks))
        if written == "." and self.delimiter == ",":
            return "."
        # With no other row to go by: spreadsheets use semicolons where the comma is the decimal mark.
        usual = "," if self.delimiter == ";" else "."
        return usual if written == usual and not may_wait else None


def _count(row: dict[str, str], column: str) -> int | None:
    if column not in row:
        return None
    count = digits_of_count(row[column])
    if count is None:
        raise ValueError(f"Its {column}, {row[column]!r}, is not a whole number.")
    return int(count)


def _size(row: dict[str, str], column: str) -> float | None:
    size = positive(row[column]) if column in row else None
    if column in row and size is None:
        raise ValueError(f"Its {column}, {row[column]!r}, is not a number above zero.")
    return size


@lru_cache(maxsize=4096)
def _setup_of(*cells: str | None) -> Setup:
    row = {column: cell for column, cell in zip(SETUP_COLUMNS, cells, strict=True) if cell}
    switch = row.get("flash_attention", "auto").lower()
    if switch not in (*SWITCHES, "auto", "-1"):
        raise ValueError(f"Its flash_attention, {switch!r}, is neither 1 nor 0.")
    cache_type, weights_gb = row.get("cache_type", "").lower() or None, _size(row, "weights_gb")
    counts: dict[str, Any] = {column: _count(row, column) for column in COUNT_SETTINGS}
    return Setup(
        settings=Settings(
            flash_attention=SWITCHES.get(switch),
            key_cache_type=cache_type,
            value_cache_type=cache_type,
            **counts,
        ),
        params_b=_size(row, "params_b"),
        weight_bytes=round(weights_gb * 1e9) if weights_gb else None,
    ).with_identity(
        "log",
        machine=row.get("machine"),
        host=row.get("host"),
        host_memory=row.get("host_memory"),
        model=row.get("model"),
        quant=spell_quant(row.get("quant", "")) or None,
        device=row.get("device"),
        device_count=_count(row, "device_count") or None,
        backend=row.get("backend", "").lower() or None,
        runtime=row.get("runtime", "").lower() or None,
    )
