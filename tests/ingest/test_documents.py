"""A log saved inside a document reads as the clean log does."""

import html
import io
import json
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest import UnusableInput, limits, parse
from ingest.documents import text_of_html, text_of_json
from tests.logs import ROOT, SAMPLES, header, observer, timings

FIXTURES = ROOT / "tests" / "ingest" / "fixtures"


def notebook(text):
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": half.splitlines(keepends=True)}
        for half in (text[: len(text) // 2], text[len(text) // 2 :])
    ]
    cell = {"cell_type": "code", "source": ["size = 5\n", "run()"], "outputs": outputs}
    return json.dumps({"cells": [cell], "nbformat": 4}, indent=1).encode()


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def issue(text):
    return json.dumps({"title": "Slow", "comments": [{"body": text.replace("\n", "\r\n")}]})


RESAVED = {
    "notebook": notebook,
    "issue": lambda text: issue(text).encode(),
    "issue from PowerShell": lambda text: issue(text).encode("utf-16"),
    "issue, quoted and cut off": lambda text: f"```json\n{issue(text)[:-4]}".encode(),
    "string": lambda text: json.dumps(text).encode(),
    "page": lambda text: (
        f"<!DOCTYPE html><style>a{{}}</style><pre><code>{html.escape(text)}</code></pre>".encode()
    ),
    "mail": lambda text: (
        f"<div>{html.escape(text).replace(' ', '&nbsp;').replace(chr(10), '<br/>')}</div>".encode()
    ),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "workbook": lambda text: workbook([[line] for line in text.splitlines()]),
}


def reading(data):
    log = parse(io.BytesIO(data))
    return [one.model_dump(exclude={"profile_line"}) for one in (*log.runs, *log.kernels)]


@pytest.mark.parametrize("save", RESAVED)
def test_a_resaved_log_reads_the_same(save):
    tables = [
        (FIXTURES / name).read_text() for name in ("llama-bench-b9222.md", "pytest-benchmark-table.txt")
    ]
    for text in (header() + timings(), observer(), *tables):
        assert reading(RESAVED[save](text)) == reading(text.encode()) != []


def test_json_that_a_parser_reads_is_left_to_it():
    response = json.loads((FIXTURES / "llama-server-response-b9222.json").read_text())
    quoting = json.dumps(response | {"content": "Two\nlines"}).encode()
    assert [run["format"] for run in reading(quoting)] == ["llama-server-response"]


def test_json_past_the_limit_is_read_line_by_line_and_a_document_is_refused(monkeypatch):
    data = (FIXTURES / "llama-bench-b9222.json").read_bytes()
    whole = reading(data)
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 100)
    assert reading(data) == whole
    for save in ("notebook", "page", "workbook"):
        with pytest.raises(UnusableInput, match="Save the output as text"):
            reading(RESAVED[save](timings()))


def test_a_rendered_table_reads_as_its_markdown():
    markdown = (FIXTURES / "llama-bench-b9222.md").read_text()
    rows = [
        line.strip("|").split("|") for line in markdown.splitlines() if line[:1] == "|" and "---" not in line
    ]
    table = "".join(
        "<tr>\n" + "".join(f"<td>{cell.strip()}</td>\n" for cell in row) + "</tr>" for row in rows
    )
    footer = markdown[markdown.index("build:") :]
    assert reading(f"<table>{table}</table><p>{footer}</p>".encode()) == reading(markdown.encode())


def test_a_markdown_post_that_starts_with_a_tag_is_no_web_page():
    text = (SAMPLES / "llama-cpp-ubatch-1.log").read_text()
    assert reading(f"<p>Why <!-- so slow?\n```\n{text}```".encode()) == reading(text.encode())


def test_a_workbook_gives_each_sheets_table():
    heads = ["Phase", "Tokens per second", "At"]
    day = datetime(2026, 3, 1)  # noqa: DTZ001
    runs = reading(
        workbook([["Nightly"], [], heads, ["decode", 40.1, day]], [heads, ["decode", 1234.567, day]])
    )
    assert [(run["decode_tps"], run["at"].day) for run in runs] == [(40.1, 1), (1234.567, 1)]


@given(
    st.lists(
        st.sampled_from(
            ["<tr>", "<td>", "</table>", "<pre>", "<!", "[", "&", "a", "\n", '"', "{", ":", "\\n"]
        )
    )
)
def test_any_markup_gives_text_or_a_message(pieces):
    text = "".join(pieces)
    try:
        assert isinstance(text_of_html(text), str)
    except UnusableInput as error:
        assert "web page" in str(error)  # noqa: PT017
    assert text_of_json(json.dumps({"body": f"a\n{text}b"})) == f"a\n{text}b\n"
