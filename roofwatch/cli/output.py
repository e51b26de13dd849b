"""Prints documents, JSON and complaints."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from pydantic_core import to_json
from rich.box import SIMPLE_HEAD
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ingest.errors import UnusableInput
from ingest.files import write_whole
from ingest.intake import Intake
from roofwatch.present import document as doc
from roofwatch.present.render.text import printable

GATE_TRIPPED = 1
UNUSABLE = 2
PIPED_WIDTH = 160
MOST_COMPLAINTS = 20

_TONE_STYLES: dict[doc.Tone, str] = {"good": "green", "info": "blue", "warning": "yellow", "critical": "red"}


@dataclass
class _Said:
    is_json: bool
    document: Any = None
    complaints: list[str] = field(default_factory=list)


_said: ContextVar[_Said] = ContextVar("said")


@contextmanager
def one_document(is_json: bool) -> Iterator[None]:
    """Around a command. Its JSON is printed when it ends, so that any failure can add `error`."""
    _said.set(_Said(is_json))
    has_failed = False
    try:
        yield
    except SystemExit as end:
        has_failed = end.code == UNUSABLE
        raise
    finally:
        _print_document(has_failed)


def abort(message: str) -> NoReturn:
    """Ends the process from another thread, which must run in a copy of the command's context."""
    try:
        complain(message)
        _print_document(has_failed=True)
        sys.stdout.flush()
    finally:
        os._exit(UNUSABLE)


def _print_document(has_failed: bool) -> None:
    said = _said.get()
    if said.is_json and has_failed:
        error = "\n".join(said.complaints[-MOST_COMPLAINTS:]) or "The input could not be used."
        said.document = {"error": error} | (said.document or {})
    if said.document is not None:
        _write(to_json(said.document, inf_nan_mode="null", bytes_mode="hex", fallback=str) + b"\n")


def answer(
    document: Callable[[], doc.Document],
    data: Callable[[], object],
    as_json: bool,
    as_markdown: bool = False,
    html_file: Path | None = None,
    unfold: bool = False,
) -> None:
    """A command's result, in the form that was asked for."""
    refuse_two_forms(as_json, as_markdown)
    if html_file:
        write_report(document(), html_file)
    if as_json:
        print_json(data())
    elif as_markdown:
        from roofwatch.present.render import markdown

        _write(markdown.as_markdown(document()).encode(errors="replace"))
    else:
        show(*document().blocks, unfold=unfold)


def refuse_two_forms(as_json: bool, as_markdown: bool) -> None:
    if as_json and as_markdown:
        raise UnusableInput("Give --json or --markdown, not both.")


def write_report(document: doc.Document, html_file: Path) -> None:
    from roofwatch.present.render.html_report import as_html

    write_whole(html_file, as_html(document))
    complain(f"Wrote {html_file}.")


def print_json(data: object) -> None:
    _said.get().document = data


def show(*blocks: doc.Block, unfold: bool = False) -> None:
    """Folded blocks are left out, unless `unfold`."""
    console = Console(width=None if sys.stdout.isatty() else PIPED_WIDTH, highlight=False)
    with console.capture() as captured:
        console.print(_group(blocks, unfold))
    text = "\n".join(line.rstrip() for line in captured.get().splitlines()).strip("\n")
    _write(f"{text}\n".encode(sys.stdout.encoding, errors="replace"))


def renderable(blocks: Iterable[doc.Block]) -> Group:
    return _group(blocks, unfold=False)


def print_line(line: str) -> None:
    _write(f"{printable(line)}\n".encode(sys.stdout.encoding, errors="replace"))


def tell(message: str) -> None:
    """Reports progress. Work goes on if nobody is listening any more."""
    with suppress(OSError):
        print(printable(message), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    tell(message)
    note_cause(message)


def note_cause(message: str) -> None:
    """Keeps it for `error`, should the command fail."""
    _said.get(_Said(False)).complaints.append(message)  # another thread has none


def complain_of_skipped(intake: Intake) -> None:
    for skipped in intake.skipped[:MOST_COMPLAINTS]:
        complain(f"Skipped {skipped.name}: {skipped.reason}")
    if (more := len(intake.skipped) - MOST_COMPLAINTS) > 0:
        complain(f"Skipped {more:,} more.")


def _write(data: bytes) -> None:
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    except BrokenPipeError:
        # `| head` has seen enough. The exit status must still be that of the work.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def _group(blocks: Iterable[doc.Block], unfold: bool) -> Group:
    return Group(*(shown for block in blocks if (shown := _renderable(block, unfold)) is not None))


def _indented(blocks: Iterable[doc.Block], unfold: bool) -> Padding:
    return Padding(_group(blocks, unfold), (0, 0, 0, 2), expand=False)


def _renderable(block: doc.Block, unfold: bool) -> RenderableType | None:
    match block:
        case doc.Heading():
            return _text(f"\n{block.text}", "bold")
        case doc.Text():
            lead = _text(f"{block.lead} " if block.lead else "", "bold")
            return Text.assemble(lead, _text(block.text, "dim" if block.muted else ""), overflow="fold")
        case doc.Bullets():
            return Group(*(_text(f"- {item}") for item in block.items))
        case doc.Code():
            return _text("\n".join(block.lines), "dim")
        case doc.WebLink():
            return Text(printable(f"{block.text}: {block.address}"), no_wrap=True, overflow="ignore")
        case doc.Table():
            return _table(block.without_links())
        case doc.Card():
            tone = _text(f"\n{block.word}: ", f"bold {_TONE_STYLES[block.tone]}")
            return Group(Text.assemble(tone, _text(block.title, "bold")), _indented(block.blocks, unfold))
        case doc.Folded() if unfold:
            return Group(_text(block.title, "underline"), _indented(block.blocks, unfold))
    return None


def _table(table: doc.Table) -> Table:
    shown = Table(box=SIMPLE_HEAD, pad_edge=False, collapse_padding=True, caption=table.cut_note or None)
    for column in table.columns:
        # A figure is never broken or cut; titles and names wrap.
        title = _text(column.title.replace(" (", "\n(") if column.is_number else column.title)
        shown.add_column(title, justify="right" if column.is_number else "left", overflow="fold")
    for row in table.spelled_rows():
        shown.add_row(*map(_text, row))
    return shown
