"""Names and log text stay text, and private text stays at home."""

import csv
import io
from html.parser import HTMLParser

import altair as alt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ingest.store.database import Store
from roofwatch.present.document import Card, Chart, Column, Document, Table, Text, WebLink
from roofwatch.present.render.html_report import as_html
from roofwatch.present.render.markdown import as_markdown, inert
from roofwatch.present.render.spreadsheet import as_csv, csv_name
from tests.logs import add_every_sample, timings

HOSTILE = "=1|</svg><script>alert(1)</script>![x](http://127.0.0.1:9/x.png) **b** @all"
PIECES = [
    "`",
    "``",
    "|",
    "\\",
    " ",
    "\n",
    "*",
    "_",
    "<b>",
    "![a](b)",
    "[a]",
    "#",
    "-",
    "1.",
    "a",
    "&amp;",
    "~~",
    ">",
]
texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def tags_in(html):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(html)
    return tags


@pytest.fixture
def hostile_log(roofwatch, tmp_path):
    path = tmp_path / "one.log"
    path.write_text(f"$ ./llama-cli -m /home/ada/x.gguf -p 'a secret'\nsecret text{timings(20, 50)}")
    roofwatch("ingest", path, "--model", HOSTILE, "--device", "/home/ada/box", "--label", HOSTILE)
    return path


@given(texts)
def test_any_text_is_one_plain_paragraph(text):
    assert set(tags_in(MARKDOWN.render(inert(text)))) <= {"p", "code"}


@given(texts)
def test_any_text_is_one_cell(text):
    table = Table("t", [Column("One"), Column("Two")], [[text, "last"]])
    html = MARKDOWN.render(as_markdown(Document("Title", [table])))
    assert [tag for tag in tags_in(html) if tag != "code"][-3:] == ["tr", "td", "td"]
    assert "<td>last</td>" in html


@pytest.mark.parametrize("text", ["https://example.com", "www.example.com", "@all", "#12", ":red[x]", "$x$"])
def test_what_github_or_streamlit_would_link_or_draw_becomes_code(text):
    assert inert(text) == f"`{text}`"


def test_a_spreadsheet_gets_no_formula_and_keeps_its_numbers():
    table = Table(
        "t", [Column("Name"), Column("Change", "change")], [[f"{sign}1+1", -0.5] for sign in "=+-@"]
    )
    _, *cells = csv.reader(io.StringIO(as_csv(table).decode("utf-8-sig")))
    assert all(name.startswith("'") and float(change) < 0 for name, change in cells)


def test_a_report_holds_no_markup_prompt_or_home_path(roofwatch, hostile_log, tmp_path):
    assert roofwatch("report", "-o", tmp_path / "report.html").status == 0
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in html
    assert "prompt eval time" in html
    assert not {"script", "img", "image", "a"} & set(tags_in(html))
    assert "secret" not in html
    assert "/home/ada" not in html


@pytest.mark.parametrize("command", ["check", "compare"])
def test_markdown_holds_none_either(roofwatch, hostile_log, command):
    out = roofwatch(
        command, hostile_log, hostile_log, "--model", HOSTILE, "--device=/home/ada/box", "--markdown"
    ).out
    assert "alert(1)" in out
    assert not {"script", "img", "a"} & set(tags_in(MARKDOWN.render(out)))
    assert "secret" not in out
    assert "/home/ada" not in out


@pytest.mark.slow
def test_a_report_of_the_samples_has_runs_history_and_kernels(roofwatch, store_path, tmp_path):
    add_every_sample(Store(store_path))
    roofwatch("report", "-o", tmp_path / "all.html")
    roofwatch("report", "-o", tmp_path / "part.html", "--device=MI60")
    whole, part = ((tmp_path / name).read_text(encoding="utf-8") for name in ("all.html", "part.html"))
    for sign in ("and commit b6999", "the faster one changes between 1,024 and 4,091"):
        assert (sign in whole, sign in part) == (True, False)
    assert "1.5% of its ceiling" in part


def test_control_characters_reach_no_renderer(roofwatch, tmp_path):
    name = "\x1b[01;31mlab-gpu\x1b[0m\x07\u202e"
    (tmp_path / "one.log").write_text(timings())
    checking = ("check", tmp_path / "one.log", "--device", name)
    roofwatch("ingest", *checking[1:])
    roofwatch("report", "-o", tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    table = as_csv(Table("t", [Column("Name")], [[name]])).decode()
    for text in (html, table, roofwatch(*checking).out, roofwatch(*checking, "--markdown").out):
        assert "lab-gpu" in text
        assert not set("\x1b\x07\u202e") & set(text)
    assert "<svg" in html
    assert "could not be drawn" not in html


def test_a_chart_that_cannot_be_drawn_costs_only_itself():
    def chart(title):
        return lambda: alt.Chart({"values": [{}]}).mark_point().transform_calculate(x=title).encode(x="x:N")

    # Vega's expression makes a control character that no cleaning of the text could have seen.
    charts = [Chart("First", chart("'a'")), Chart("Broken", chart("'\\x1b'")), Chart("Last", chart("'b'"))]
    html = as_html(Document("Title", charts))
    assert (html.count("<svg"), "could not be drawn: Broken" in html) == (2, True)


def test_a_cut_table_says_so_and_its_csv_is_whole_or_named_as_cut():
    table = Table("t", [Column("Number", "count")], [[n] for n in range(260)], most_shown=200)
    for render in (as_markdown, as_html):
        assert "The first 200 of 260 rows." in render(Document("Title", [table]))
    assert (csv_name(table), len(as_csv(table).splitlines())) == ("t.csv", 261)
    assert csv_name(Table("t", table.columns, table.rows, rows_left_out=40)) == "t-first-260-of-300.csv"


def test_markdown_fits_in_a_comment_and_says_what_it_left_out():
    table = Table("t", [Column("Name")], [["word " * 60]] * 300)
    markdown = as_markdown(Document("Title", [table, Text("The last word")]))
    assert len(markdown) < 65_536
    assert markdown.endswith("The first 200 of 300 rows.\n\nThe last word\n")
    markdown = as_markdown(Document("Title", [Card("warning", "word " * 60)] * 300))
    assert 60_000 < len(markdown) < 65_536
    assert "The rest is left out" in markdown


def test_a_link_out_goes_only_to_the_web_and_cannot_be_broken_out_of():
    links = [WebLink("Diff]", 'https://example.com/a b>)"<img>'), WebLink("Script", "javascript:alert(1)")]
    document = Document("Title", links)
    for html in (as_html(document), MARKDOWN.render(as_markdown(document))):
        assert (tags_in(html).count("a"), "<img" in html, "javascript" in html) == (1, False, False)
