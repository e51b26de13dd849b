"""A document as Markdown, for a pull request or a bug report."""

import re
from bisect import bisect
from collections.abc import Iterable
from dataclasses import replace
from html import escape
from itertools import accumulate

from ingest.patterns import lazy_pattern
from roofwatch.present import document as doc
from roofwatch.present.render.text import printable, without_home_paths

MOST_CHARACTERS = 65_000  # GitHub refuses a comment of more than 65,536
ROWS_KEPT = (400, 200, 100, 50, 25, 10)
_CUT_NOTE = "The rest is left out to fit in a comment. The HTML report has it all."

_TONE_MARKS: dict[doc.Tone, str] = {"good": "✅", "info": "🔵", "warning": "⚠️", "critical": "🔴"}
_WORD = lazy_pattern(r"(?<!\S)(\(?)`([^`]+)`([.,;:)]*)(?!\S)|\S+")
# Letters and digits joined by single harmless marks: nothing that links, mentions, emphasises or draws.
_PLAIN_WORD = lazy_pattern(
    r"""[("'“]*(?:[-+−±]?[^\W_]++(?:(?:[-_.,/'=+×–]|(?<=\d):(?=\d))[^\W_]++)*+(?:[%×²+®™]|\((?:R|TM)\))?|[×–−=/÷·≈+→])[)"'”.,;:?]*""",
    re.IGNORECASE,
)
# Plain as they look, these make a link, a reference to an issue, and two emoji.
_GITHUB_SHORTHAND = lazy_pattern(r"(?<![^\W_])www\.|\bGH-[0-9]|:(?:100|1234):", re.IGNORECASE)
_ENDING = lazy_pattern(r"[.,;]$")
_LIST_MARK = lazy_pattern(r"^(\d*)([.)+=])(?= |$)")


def inert(text: str) -> str:
    """One line of Markdown that shows `text` and does nothing else, on GitHub and in Streamlit.

    Backslashes are not enough, since bare URLs still link. So a word that could be markup becomes code.
    """

    def spell(word: re.Match[str]) -> str:
        if word[2] is not None:
            return word[1] + _code_span(word[2]) + word[3]
        if _is_plain(word[0]):
            return word[0]
        stem = _ENDING.sub("", word[0]) or word[0]
        return _code_span(stem) + word[0][len(stem) :]

    return _LIST_MARK.sub(r"\1\\\2", _WORD.sub(spell, " ".join(printable(text.replace("\r", " ")).split())))


def paragraph(text: doc.Text) -> str:
    return f"**{inert(text.lead)}** {inert(text.text)}" if text.lead else inert(text.text)


def web_link(link: doc.WebLink) -> str:
    text = inert(link.text).replace("]:", "] :")  # which would make the line a link's definition
    return f"[{text}](<{link.address}>)" if link.address else text


def as_markdown(document: doc.Document) -> str:
    """It fits in a comment: first long tables lose their last rows, then the document its last blocks."""
    heading = [f"## {inert(document.title)}"] if document.title else []
    for most_rows in (None, *ROWS_KEPT):
        parts = [*heading, *filter(None, (_block(_shortened(block, most_rows)) for block in document.blocks))]
        ends = list(accumulate(len(part) + 2 for part in parts))
        if max(ends, default=0) <= MOST_CHARACTERS:
            break
    else:
        parts = [*parts[: bisect(ends, MOST_CHARACTERS)], _CUT_NOTE]
    return without_home_paths("\n\n".join(parts) + "\n")


def _shortened(block: doc.Block, most_rows: int | None) -> doc.Block:
    match block:
        case doc.Table() if most_rows:
            return replace(block, most_shown=min(most_rows, len(block.shown_rows)))
        case doc.Bullets() if most_rows and len(block.items) > most_rows:
            return doc.Bullets([*block.items[:most_rows], f"And {len(block.items) - most_rows:,} more."])
        case doc.Folded() | doc.Card():
            return replace(block, blocks=[_shortened(inner, most_rows) for inner in block.blocks])
    return block


def _blocks(blocks: Iterable[doc.Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _block(block: doc.Block) -> str:
    match block:
        case doc.Heading():
            return f"### {inert(block.text)}"
        case doc.Text():
            return paragraph(block)
        case doc.Bullets():
            return "\n".join(f"- {inert(item)}" for item in block.items)
        case doc.Code():
            text = printable("\n".join(block.lines))
            fence = _fence(text, least=3)
            return f"{fence}text\n{text}\n{fence}"
        case doc.Table():
            return f"{_table(block.without_links())}\n\n{block.cut_note}".rstrip()
        case doc.Folded():
            body = _blocks(block.blocks)
            return body and f"<details><summary>{_inert_html(block.title)}</summary>\n\n{body}\n\n</details>"
        case doc.Card():
            title = f"{_TONE_MARKS[block.tone]} **{inert(block.word)}:** {inert(block.title)}"
            return "\n\n".join(filter(None, [title, _blocks(block.blocks)]))
        case doc.WebLink():
            return web_link(block)
        case doc.Link() | doc.Chart():
            return ""


def _inert_html(text: str) -> str:
    """A fold's title is not Markdown, but GitHub finds mentions and emoji there too."""
    words = printable(" ".join(text.split())).split()
    return " ".join(escape(word) if _is_plain(word) else f"<code>{escape(word)}</code>" for word in words)


def _is_plain(word: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(word)) and not _GITHUB_SHORTHAND.search(word)


def _table(table: doc.Table) -> str:
    def line(cells: Iterable[str]) -> str:
        # A backslash before a pipe would undo the pipe's escape.
        return (
            "| " + " | ".join(inert(cell).replace("\\|", "\\ |").replace("|", "\\|") for cell in cells) + " |"
        )

    rule = "|" + "".join("--:|" if column.is_number else "---|" for column in table.columns)
    return "\n".join([line(column.title for column in table.columns), rule, *map(line, table.spelled_rows())])


def _code_span(text: str) -> str:
    fence, gap = _fence(text, least=1), " " if "`" in text else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
