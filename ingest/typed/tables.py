"""Reads speeds from any table by its headings: Markdown, tabs, commas or aligned columns, and either way up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ingest.patterns import lazy_pattern
from ingest.prose.layout import TextLine
from ingest.prose.lexicon import lexicon
from ingest.prose.stance import is_about_others
from ingest.typed.drafts import DraftRun, as_label
from ingest.typed.figures import RATES, Figure, Heading, counts_in, figures_in, heading_of

MOST_COLUMNS = 40
MOST_EMPTY_LINES = 2
MOST_WORDS_IN_HEADING = 8

# By what parts the cells, the pattern of one. Aligned columns come last, as the others may be padded.
_CELLS = {
    "|": lazy_pattern(r"[^|│┃║]++|(?<=[|│┃║])(?=[|│┃║])"),
    "\t": lazy_pattern(r"[^\t]++|(?:^|(?<=\t))(?=\t)"),
    "  ": lazy_pattern(r"\S++(?: \S++)*+"),
    ";": lazy_pattern(r"[^;]++|(?:^|(?<=;))(?=;)"),
    ",": lazy_pattern(r'"[^"]*+"|[^,]++|(?:^|(?<=,))(?=,)'),
}
_RULE = lazy_pattern(r"[-=+:|\s─-╿]{3,}")
_STARTS_AS_A_FIGURE = lazy_pattern(r"[~≈<>*_`\" ]{0,6}[0-9]")
_IS_A_FIGURE = lazy_pattern(
    r"[~≈*_`\" ]{0,9}[0-9][0-9.,± ]{0,30}(?:[Tt][a-z]{0,5}/[Ss][a-z]{0,2}|ms|s)?[*_`\" ]{0,9}"
)
_ONLY_A_NUMBER = lazy_pattern(r"[^A-Za-z]*")


class Cell(NamedTuple):
    text: str
    start: int
    line: TextLine


Row = list[Cell]


def _cells(line: TextLine, parting: str) -> Row:
    start = len(line.text) - len(line.text.lstrip(" ")) if parting == "|" else 0
    found = _CELLS[parting].finditer(line.text.rstrip(" "), start)
    return [Cell(one[0].rstrip(), one.start(), line) for one in found][: MOST_COLUMNS + 1]


def _parting(text: str) -> str | None:
    if any(bar in text for bar in "|│┃║"):
        return "|"
    return next((one for one in ("\t", "  ", ";", ",") if one in text.strip(" ")), None)


def _numbered(row: Row) -> set[int]:
    return {column for column, cell in enumerate(row) if _IS_A_FIGURE.fullmatch(cell.text)}


def table_at(lines: Sequence[TextLine], first: int) -> tuple[list[Row], int]:
    """Gives the rows of the table that starts at that line, each as long as the first, and how many lines it takes."""
    if (
        not (parting := _parting(lines[first].text))
        or _RULE.fullmatch(lines[first].text)
        or lines[first].section
    ):
        return [], 0
    rows, taken = [_cells(lines[first], parting)], 1
    for line in lines[first + 1 : first + 1000]:
        # Past empty lines, only a row with figures in the same columns goes on.
        gap = line.number - lines[first + taken - 1].number - 1
        numbered = _numbered(_cells(line, parting)) if gap else set()
        if gap and not (
            gap <= MOST_EMPTY_LINES and numbered and (numbered == _numbered(rows[-1]) or taken == 1)
        ):
            break
        if not _RULE.fullmatch(line.text):
            row = _cells(line, parting)
            if parting == "  " and len(rows) == 1 and len(row) == len(rows[0]) + 1:
                rows[0].insert(0, Cell("", 0, lines[first]))  # the corner is blank
            if len(row) != len(rows[0]) and not (parting in "|\t" and 1 < len(row) < len(rows[0])):
                break
            rows.append(row + [Cell("", len(line.text), line)] * (len(rows[0]) - len(row)))
        taken += 1
    is_table = rows[1:] and 1 < len(rows[0]) <= MOST_COLUMNS
    # Labels that end in a colon, with their values aligned, are labelled lines.
    is_list = parting in ("  ", "\t") and len(rows[0]) == 2 and rows[0][0].text.endswith(":")
    # Sentences too have a space after their commas, and may have as many as each other.
    is_prose = parting in ",;" and f"{parting} " in lines[first].text
    is_prose = is_prose and not (is_table and _numbered(rows[1]) and not _numbered(rows[0]))
    has_decimal_commas = (
        is_table and parting == "," and any(one.measure in RATES for one in figures_in(lines[first].text))
    )
    return rows if is_table and not (is_list or is_prose or has_decimal_commas) else [], taken


def drafts_of(rows: Sequence[Row], caption: str) -> list[DraftRun]:
    """A cell's row and column say what it measures. What else they say tells its run from the others."""
    has_head = not any(figure.measure in RATES for cell in rows[0] for figure in _figures(cell, Heading()))
    heads = [cell.text if has_head else "" for cell in rows[0]]
    body = _without_summaries(rows[has_head:])
    measures = [
        heading_of(head) if len(head.split()) <= MOST_WORDS_IN_HEADING else Heading() for head in heads
    ]
    outer = replace(measures[0].within(heading_of(caption)), tokens=None)
    outer = outer if outer.measure in RATES else Heading()
    drafts: dict[tuple[str, str], DraftRun] = {}
    runs: list[DraftRun] = []
    of_rates: set[int] = set()  # the columns in which a word such as OOM stands for a rate
    for row in body:
        named_by = next((cell for cell in row[:-1] if _names_a_measure(cell.text)), None)
        of_row = heading_of(named_by.text) if named_by else Heading()
        cells = list(_measured_cells(row, heads, measures, of_row, outer, named_by))
        about = _about(row, heads, {column for column, _ in cells} | of_rates, named_by)
        rates = [figure for _, figure in cells if figure.measure in RATES]
        of_rates |= {column for column, figure in cells if figure.measure in RATES}
        if is_about_others(row[0].text) and len(row[0].text.split()) <= MOST_WORDS_IN_HEADING:
            continue
        for column, figure in cells:
            if figure.measure not in RATES and rates:
                continue
            if figure.phase is None and figure.measure in RATES and any(one.phase for one in rates):
                continue  # beside each phase's own, it is a rate of both
            of_column = _of_column(column, heads, measures)
            draft = drafts.get(key := (" ".join(about) if rates else "", of_column))
            if draft is None or not draft.takes(figure):
                draft = drafts[key] = DraftRun(words=[*about, of_column or heads[column]], context=caption)
                draft.label = as_label(f"{_row_label(row, heads, about)} {of_column}")
                draft.words += _about_column(column, body) if named_by and not measures[column].phase else []
                draft.words += heads[:1] * (named_by is row[0])  # the corner is about every column
                runs.append(draft)
            for one in (figure, *(other for _, other in cells if other.measure not in RATES and rates)):
                draft.add(_of_phase(one, figure), row[column].line)
            for count in counts_in(named_by.text) if named_by else ():
                draft.add(count, row[column].line)
    return runs


def _figures(cell: Cell, heading: Heading) -> list[Figure]:
    if not any(map(str.isdigit, cell.text)) or heading.measure == "other":
        return []
    return [
        replace(
            figure,
            start=figure.start + cell.start,
            end=figure.end + cell.start,
            phase=figure.phase or heading.phase,
        )
        for figure in figures_in(cell.text, heading)
    ]


def _measured_cells(
    row: Row,
    heads: Sequence[str],
    measures: Sequence[Heading],
    of_row: Heading,
    outer: Heading,
    named_by: Cell | None,
) -> Iterator[tuple[int, Figure]]:
    has_own_rates = any(one.measure in RATES or one.phase for one in measures[1:])
    for column, cell in enumerate(row):
        own = measures[column]
        if cell is named_by or is_about_others(heads[column]):
            continue
        if own == Heading() and (has_own_rates or column == 0):
            heading = own  # such as a column of threads beside one of rates
        else:
            is_of_both = of_row.phase == "blended" and own.phase
            heading = (own if is_of_both else own.within(of_row)).within(outer)
        is_a_name = heading == Heading() and not _STARTS_AS_A_FIGURE.match(cell.text) and ":" not in cell.text
        figures = [one for one in _figures(cell, heading) if not is_a_name or one.measure in RATES]
        is_plain = heading.phase and heading.measure is None and _ONLY_A_NUMBER.fullmatch(cell.text)
        if not figures and is_plain and _STARTS_AS_A_FIGURE.match(cell.text) and _has_both_phases(measures):
            figures = [
                replace(one, has_unit=False) for one in _figures(cell, replace(heading, measure="rate"))
            ]
        yield from ((column, figure) for figure in figures)


def _has_both_phases(measures: Sequence[Heading]) -> bool:
    """Two bare columns of prefill and decode are rates, unless others beside them are."""
    bare = {one.phase for one in measures if one.measure is None}
    return bare >= {"prefill", "decode"} and not any(one.measure in (*RATES, "speed") for one in measures)


def _of_phase(one: Figure, rate: Figure) -> Figure:
    """In a row of one phase, a column of tokens counts that phase's."""
    return replace(one, phase=rate.phase) if one.measure == "count" and not one.phase else one


def _names_a_measure(text: str) -> bool:
    """Says whether a cell such as "Prefill (t/s)" heads its row."""
    if _STARTS_AS_A_FIGURE.match(text) or len(text.split()) > MOST_WORDS_IN_HEADING:
        return False
    terms = [one for one in lexicon("speed").terms(text) if one.text.isalpha() or one.meaning]
    return heading_of(text) != Heading() and 2 * sum(bool(one.meaning) for one in terms) > len(terms)


def _about(row: Row, heads: Sequence[str], measured: set[int], named_by: Cell | None) -> list[str]:
    """Gives what a row's other cells say. A bare number needs its heading, as in "threads: 8"."""
    is_upright = named_by is not row[0] or (
        len(row) > 2 and any(heading_of(head) != Heading() for head in heads[1:])
    )
    return [
        f"{head.strip()}: {cell.text.strip()}" if head.strip() else cell.text.strip()
        for column, (head, cell) in enumerate(zip(heads, row, strict=True))
        if is_upright and column not in measured and cell is not named_by and cell.text.strip()
        if "text" not in lexicon("table").meanings(head) and (heading_of(head).measure is None or column == 0)
    ]


def _row_label(row: Row, heads: Sequence[str], about: Sequence[str]) -> str:
    first = about[0] if about else ""
    value = first.partition(": ")[2] if heads[0].strip() else first
    return value if any(map(str.isalpha, value)) and value.lower() not in ("on", "off") else first


def _of_column(column: int, heads: Sequence[str], measures: Sequence[Heading]) -> str:
    """Gives the words of a column's heading that say whose run it is, as "Before" does in "Before (t/s)"."""
    own = measures[column]
    if own != Heading() and sum(one == own for one in measures) == 1 and own.measure != "other":
        is_lone = sum((one.phase, one.measure in RATES) == (own.phase, True) for one in measures) <= 1
        if is_lone or own.measure in RATES:
            return ""
    head = heads[column]
    for term in lexicon("speed").terms(head)[::-1] if own != Heading() else ():
        if term.meaning not in (None, "filler", "amount", "and", "draft", "together"):
            digits = re.match(r"\d*", head[term.end :]) if term.text in ("pp", "tg") else None
            head = head[: term.start] + head[term.end + (digits.end() if digits else 0) :]
    return " ".join(re.sub(r"[(\[]\s*[)\]]|\*", " ", head).split())


def _about_column(column: int, body: Sequence[Row]) -> list[str]:
    """In a table on its side, rows such as "Model" and "GPU" describe each column's run."""
    return [
        f"{row[0].text.strip()}: {row[column].text.strip()}"
        for row in body
        if not _names_a_measure(row[0].text)
    ]


def _without_summaries(rows: Sequence[Row]) -> list[Row]:
    """A row of averages counts only where there is nothing else."""

    def is_summary(row: Row) -> bool:
        terms = lexicon("table").terms(row[0].text)
        return bool(terms) and terms[0].meaning == "summary"

    others = [row for row in rows if not is_summary(row)]
    is_on_its_side = all(_names_a_measure(row[0].text) for row in others[:1])
    return list(rows) if is_on_its_side else others
