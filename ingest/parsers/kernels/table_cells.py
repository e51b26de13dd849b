"""Cuts the lines of a printed table into cells, and says what each column holds."""

import re
from itertools import pairwise
from typing import Literal, NamedTuple

from ingest.parsers.kernels.units import NUMBER, UNIT, unit_in_name
from ingest.patterns import lazy_pattern

LONGEST_ROW = 2000

FIGURE = lazy_pattern(rf"({NUMBER}|NaN|nan|inf)(?: ?± ?{NUMBER})? ?({UNIT})?")
_BARS = lazy_pattern(r"[|│┃]")
_PADDED_CELL = lazy_pattern(r"\S+(?: \S+)*")
_WORD_CELL = lazy_pattern(r"[(\[][0-9, ]{1,80}[)\]]|\S+(?: [(\[][A-Za-zµμ/]{1,12}[)\]])?")
_RULE = lazy_pattern(r"[-=+:|\s─━═│┃┌┐└┘├┤┬┴┼┏┓┡┩┳╇╒╕╞╡╘╛╤╪╧]+")
_RATE = lazy_pattern(r"flop|tops|[gtm]i?b(?:/s|ps|_s|_per)|bandwidth|throughput|\bbw\b|/s\b|per_s", re.I)
_OTHER_RESULT = lazy_pattern(
    r"speed|ratio\b|faster|gain|improve|%|diff|err|util|\bmem|_mem|memory|correct|match|\bvs\b|\(x\)|\.\.\.",
    re.I,
)
_NO_HEAD = lazy_pattern(rf":$|(?<![\w.]){NUMBER} ?{UNIT}\b")
_MEASURED_VALUE = lazy_pattern(r"[0-9]*\.[0-9]{2,}(?:e[-+][0-9]+)?|NaN")


class TableColumn(NamedTuple):
    head: str  # without its unit
    holds: Literal["setting", "time", "unitless", "rate", "other"]
    unit_ms: float | None = None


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


def heads_by_alignment(heads: str, row: str) -> list[str]:
    """pandas may leave one space between heads, but ends each where its column's values end."""
    heads, row = heads.rstrip(), row.rstrip()
    edges = [len(heads) - (len(row) - cell.end()) for cell in _PADDED_CELL.finditer(row)]
    if len(row) < len(heads) or any(0 < edge < len(heads) and heads[edge] != " " for edge in edges):
        return []
    return [heads[max(start, 0) : max(end, 0)].strip() for start, end in pairwise(edges)]


def are_heads(cells: list[str]) -> bool:
    return (
        len(cells) > 1
        and any(cells)
        and not any(FIGURE.fullmatch(cell) or len(cell) > 80 or _NO_HEAD.search(cell) for cell in cells)
    )


def read_columns(heads: list[str], first_row: list[str], title: str, is_frame: bool) -> list[TableColumn]:
    columns = [_read_column(head, cell) for head, cell in zip(heads, first_row, strict=True)]
    if is_frame and not any(column.holds in ("time", "rate") for column in columns):
        # Triton puts its inputs, which are whole numbers or words, before the values that it measured.
        unit_ms = unit_in_name(title)[1]
        for index in reversed(range(1, len(columns))):
            if columns[index].holds == "setting":
                if not _MEASURED_VALUE.fullmatch(first_row[index]):
                    break
                holds: Literal["rate", "time", "unitless"] = "time" if unit_ms else "unitless"
                columns[index] = TableColumn(heads[index], "rate" if _RATE.search(title) else holds, unit_ms)
    return columns


def _read_column(head: str, cell: str) -> TableColumn:
    name, unit_ms = unit_in_name(head)
    figure = FIGURE.fullmatch(cell)
    if _RATE.search(head):
        return TableColumn(head, "rate")
    if _OTHER_RESULT.search(head) and not (unit_ms and re.search(r"mem[_ ]?(?:eff|cpy)", head, re.I)):
        return TableColumn(head, "other")
    if unit_ms or (figure and figure[2]):
        return TableColumn(name, "time", unit_ms)
    if figure and re.search(r"(?<![a-z])(?:time|latency)(?![a-z])", head, re.I):
        return TableColumn(head, "unitless")
    return TableColumn(head, "setting")
