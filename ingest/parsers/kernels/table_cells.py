"""Cuts the lines of a printed table into cells, and says what each column holds."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from ingest.parsers.kernels.units import NUMBER, RATE_UNIT, UNIT, RateUnit, rate_in_name, unit_in_name
from ingest.parsers.kernels.vocabulary import is_knob, is_size
from ingest.patterns import lazy_pattern

LONGEST_ROW = 2000
GAPS = ("", "-", "--", "N/A", "n/a", "NaN", "nan", "None", "OOM", "...")

FIGURE = lazy_pattern(rf"[~≈]?({NUMBER}|NaN|nan|inf)(?: ?± ?{NUMBER})? ?(?:({UNIT})|({RATE_UNIT}))?")
_THOUSANDS = lazy_pattern(r"[0-9]{1,6}[kK]")
_BARS = lazy_pattern(r"[|│┃]")
_PADDED_CELL = lazy_pattern(r"\S+(?: \S+)*")
_WORD_CELL = lazy_pattern(r"[(\[][0-9, ]{1,80}[)\]]|\S+(?: [(\[][A-Za-zµμ][A-Za-z0-9µμ/]{0,11}[)\]]){0,3}")
_RULE = lazy_pattern(r"[-=+:|\s─━═│┃┌┐└┘├┤┬┴┼┏┓┡┩┳╇╒╕╞╡╘╛╤╪╧]+")
_RATE = lazy_pattern(
    r"flop|[gt]op(?:s|/s)|[gtm]i?b(?:/s|ps|_s|_per)|bandwidth|throughput|\bbw\b|/s\b|per_s", re.I
)
_OTHER_RESULT = lazy_pattern(
    r"speed|ratio\b|faster|gain|improve|%|diff|err|util|\bmem|_mem|memory|correct|match|\bvs\b|\(x\)|\.\.\.",
    re.I,
)
_NOT_MEASURED = lazy_pattern(r"%|diff|ratio\b|speed.?up|gain|util|peak|theor|\bspec|roof|limit", re.I)
_NO_HEAD = lazy_pattern(rf":$|(?<![\w.]){NUMBER} ?{UNIT}\b")
_TIME_WORD = lazy_pattern(r"(?<![a-z])(?:time|latency)(?![a-z])", re.I)
_MEASURED_VALUE = lazy_pattern(r"[0-9]*\.[0-9]{2,}(?:e[-+][0-9]+)?|NaN")


class TableColumn(NamedTuple):
    head: str  # without its unit
    holds: Literal["setting", "time", "unitless", "rate", "other"]
    unit_ms: float | None = None
    rate: RateUnit | None = None  # None too for a rate of something else, or with no unit


def is_rule(text: str) -> bool:
    return _RULE.fullmatch(text) is not None


def split_cells(text: str) -> list[str]:
    """Splits them by bars, else by tabs, else by runs of spaces."""
    text = text.strip()
    if _BARS.search(text):
        return [cell.strip(" \t*`") for cell in _BARS.split(text.strip("|│┃"))]
    return [cell.strip() for cell in text.split("\t")] if "\t" in text else _PADDED_CELL.findall(text)


def split_words(text: str) -> list[str]:
    """Splits them for a table whose padding was lost in a paste."""
    return _WORD_CELL.findall(text)


def split_commas(text: str) -> list[str]:
    """Splits them for the CSV that Triton saves."""
    return [cell.strip() for cell in text.split(",")]


def read_size(cell: str) -> str:
    """Spells `4k` out, as in a test's id."""
    return f"{cell[:-1]}000" if _THOUSANDS.fullmatch(cell) else cell


def with_sizes_named(heads: list[str]) -> list[str]:
    """A person may lay the sizes out across the top, as `N | 1024 | 4096`."""
    sizes = list(map(read_size, heads[1:]))
    if sizes and is_size(heads[0]) and all(map(str.isdecimal, sizes)):
        return ["name", *(f"{heads[0].replace(' ', '_')}={size}" for size in sizes)]
    return heads


def heads_by_alignment(heads: str, row: str) -> list[str]:
    """pandas may leave one space between heads, but ends each where its column's values end."""
    heads, row = heads.rstrip(), row.rstrip()
    edges = [len(heads) - (len(row) - cell.end()) for cell in _PADDED_CELL.finditer(row)]
    if len(row) < len(heads) or any(0 < edge < len(heads) and heads[edge] != " " for edge in edges):
        return []
    return [heads[max(start, 0) : max(end, 0)].strip() for start, end in pairwise(edges)]


def are_heads(cells: list[str]) -> bool:
    return len(cells) > 1 and any(cells) and all(map(_may_be_a_head, cells))


@lru_cache(maxsize=1024)  # a server prints the same words beside a new time, request after request
def _may_be_a_head(cell: str) -> bool:
    return not (FIGURE.fullmatch(cell) or len(cell) > 80 or _NO_HEAD.search(cell))


def read_columns(heads: list[str], first_row: list[str]) -> list[TableColumn]:
    """Goes by each head and cell alone."""
    return [_read_column(head, cell) for head, cell in zip(heads, first_row, strict=True)]


def with_bare_figures(
    columns: list[TableColumn], first_row: list[str], is_frame: bool, least_inputs: int
) -> list[TableColumn]:
    """Marks what was measured under a head that is only a name. Inputs stand before it."""
    if any(column.holds == "time" or (column.holds == "rate" and not is_frame) for column in columns):
        return columns
    columns = columns.copy()
    for index in reversed(range(least_inputs, len(columns))):
        (head, holds, _, _), cell = columns[index], first_row[index]
        if holds == "setting":
            # Triton's inputs are whole numbers or words. A person may round a figure to a whole number too.
            is_named = "=" not in head and (is_size(head) or is_knob(head))
            is_input = is_named or not (cell in GAPS or FIGURE.fullmatch(cell))
            if not _MEASURED_VALUE.fullmatch(cell) if is_frame else is_input:
                break
            columns[index] = TableColumn(head, "unitless")
    return columns


def _read_column(head: str, cell: str) -> TableColumn:
    name, unit_ms = unit_in_name(head)
    figure = FIGURE.fullmatch(cell)
    if _RATE.search(head) or (figure and figure[3]):
        name, rate = rate_in_name(head)
        rate = rate or rate_in_name(cell)[1]
        return (
            TableColumn(head, "other") if _NOT_MEASURED.search(head) else TableColumn(name, "rate", rate=rate)
        )
    if _OTHER_RESULT.search(head) and not (unit_ms and re.search(r"mem[_ ]?(?:eff|cpy)", head, re.I)):
        return TableColumn(head, "other")
    if unit_ms or (figure and figure[2]):
        return TableColumn(name, "time", unit_ms)
    if figure and names_time(head):
        return TableColumn(head, "unitless")
    return TableColumn(head, "setting")


def names_time(head: str) -> bool:
    return _TIME_WORD.search(head) is not None
