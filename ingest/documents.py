"""Takes a log's text out of the document that it was saved in: a notebook, JSON, a web page or a workbook."""

import csv
import io
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from typing import IO, Any

from ingest import limits
from ingest.errors import OverLimit, UnusableInput
from ingest.patterns import lazy_pattern
from ingest.records import Measurement, Notice
from ingest.scan import scan
from ingest.text import json_string, read_chunks
from ingest.wrapping import ENVELOPE

_JSON = lazy_pattern(r'(?:\s*+(?:```|//).*+)?\s*+(?:(?:\[\s*+)?\{(?:\s*+//.*+)?\s*+"|"[^\n]*\\n)')
_JSON_LINES = lazy_pattern(r"\}[ \r]*+\n\s*+\{")
_NOTEBOOK = lazy_pattern(r'\s*+\{\s*+"(?:cells|nbformat)"')
_HTML = lazy_pattern(
    r"\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!doctype html|html|head|meta|body|pre|div|table|p)[\s>]", re.I
)
# A string, which may be cut off, and the key that shows it to be an issue's or a comment's prose.
_STRING = lazy_pattern(r'(?P<prose_key>"(?:title|body)"\s*+:\s*+)?"(?P<inside>(?:[^"\\\n]++|\\.)*+)"?')
_BLOCK_TAGS = {
    "br",
    "p",
    "div",
    "pre",
    "li",
    "table",
    "title",
    "summary",
    *(f"h{level}" for level in range(1, 7)),
}


def may_be_json(head: str) -> bool:
    """One document, unlike a log of one object a line."""
    return bool(_JSON.match(head)) and not _JSON_LINES.search(head) and not ENVELOPE.match(head)


def is_html(head: str) -> bool:
    """A Markdown post can start with a tag too, and needs nothing taken off."""
    return bool(_HTML.match(head)) and "\n```" not in head


def is_notebook(head: str) -> bool:
    return bool(_NOTEBOOK.match(head))


def check_size(size_bytes: int) -> None:
    if size_bytes > limits.DOCUMENT_BYTES:
        raise OverLimit(
            f"A notebook, web page or workbook can hold up to {limits.DOCUMENT_BYTES // limits.MIB} MiB. "
            "Save the output as text."
        )


def text_of_json(data: str) -> str | None:
    """A notebook's output, or the strings that hold lines. None for JSON that is itself what a tool printed."""
    if "\\n" not in data and '"body"' not in data:
        return None
    if '"nbformat"' in data:
        return _joined(_notebook_texts(data))
    texts: list[str] = []

    def take_out(string: re.Match[str]) -> str:
        if "\\n" not in string["inside"] and not string["prose_key"]:
            return string[0]
        texts.append(json_string(f'"{string["inside"]}"').replace("\r\n", "\n"))
        return f'{string["prose_key"] or ""}""'

    # String by string, so that JSON which was shortened or annotated by hand reads too.
    rest = scan(read_chunks(io.BytesIO(_STRING.sub(take_out, data).encode())), "")
    return (
        _joined(texts) if texts and not any(isinstance(one, Measurement | Notice) for one in rest) else None
    )


def text_of_html(data: str) -> str:
    page = _PageText()
    try:
        page.feed(re.sub("\r\n?", "\n", data) + "<br>")  # the tag makes it give up the last text
    except AssertionError as error:
        raise UnusableInput(f"It cannot be read as a web page ({error}). Save the output as text.") from None
    page.handle_endtag("table")
    return page.text.getvalue()


def text_of_workbook(stream: IO[bytes]) -> str:
    """Every sheet, as CSV. A row of one cell is a line of a pasted log."""
    from openpyxl import load_workbook  # slow to import

    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles
            for sheet in load_workbook(stream, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # writers often state them wrongly
                for row in sheet.iter_rows(values_only=True):
                    if any(cell is not None for cell in row[1:]):
                        table.writerow(row)
                    else:
                        text.write(f"{row[0]}\n" if row and row[0] is not None else "\n")
                    check_size(text.tell())
    except OverLimit:
        raise
    except Exception as error:  # openpyxl passes on whatever its parts raise
        raise UnusableInput(f"The workbook is damaged ({error}). Save it again, or as CSV.") from error
    return text.getvalue()


def _joined(texts: Iterable[str]) -> str:
    return "".join(text if text.endswith("\n") else f"{text}\n" for text in texts if text)


def _notebook_texts(notebook: str) -> Iterator[str]:
    """Prose, shell commands, directives and output. Other code would pass for a benchmark's parameters."""
    try:
        for cell in json.loads(notebook, strict=False)["cells"]:
            source = "".join(cell["source"])
            if cell["cell_type"] != "code":
                yield source
                continue
            for line in source.splitlines():
                if line.startswith(("!", "# roofwatch")):
                    yield re.sub("^!", "$ ", line)
            # A stream can be cut into outputs in the middle of a line.
            yield "".join(
                "".join(output["text"]) if "text" in output else f"{_result_text(output)}\n"
                for output in cell["outputs"]
            )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UnusableInput(
            "The notebook is damaged, or older than format 4. Save it again in Jupyter."
        ) from None


def _result_text(output: dict[str, Any]) -> str:
    return "".join(output.get("data", {}).get("text/plain", ""))


class _PageText(HTMLParser):
    """Keeps white space, since tables are aligned with it. A table's row becomes a Markdown row."""

    def __init__(self) -> None:
        super().__init__()
        self.text = io.StringIO()
        self._is_at_line_start = True
        self._is_hidden = False
        self._row: list[str] | None = None

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_hidden = tag in ("script", "style")
        if tag == "tr":
            self._end_row()
            self._row = []
        elif tag in ("td", "th") and self._row is not None:
            self._row.append("\0")
        elif tag in _BLOCK_TAGS and (tag == "br" or not self._is_at_line_start):
            self._write("\n")

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden = False
        if tag in ("tr", "table"):
            self._end_row()
        elif tag in _BLOCK_TAGS and tag != "br" and not self._is_at_line_start:
            self._write("\n")

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            self._write(data)

    def _write(self, text: str) -> None:
        self._is_at_line_start = text.endswith("\n")
        if self._row is None:
            self.text.write(text)
        else:
            self._row.append(text)

    def _end_row(self) -> None:
        if self._row is not None:
            cells = [cell.strip("\n") for cell in "".join(self._row).split("\0")[1:]]
            cells = [cell for cell in cells if cell.strip()] if len(cells) < 3 else cells
            self._row = None
            # A page's layout, or a file shown with line numbers, is no table.
            is_table = len(cells) > 1 and not any("\n" in cell.strip() for cell in cells)
            self._write(f"| {' | '.join(map(str.strip, cells))} |\n" if is_table else "\n".join(cells) + "\n")
