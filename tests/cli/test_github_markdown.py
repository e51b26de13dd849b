"""The Markdown reply, as GitHub's own parser renders it."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from roofwatch.present import document as doc
from roofwatch.present.render.markdown import as_markdown
from tests.logs import MI60_LOG, ON_TWO_MI60

# What GitHub turns into a link, a picture or a formula after parsing, outside code.
AFTER_PARSING = re.compile(r"@\w|#\d|\bGH-\d|:(?:[a-z_]+|100):|\$.*\$", re.I)
PIECES = [
    *"*_~`|\\<>[]()!#@:$&-+=.\"' \n\ta1é",
    *("**", "__", "```", "~~~", "---", "1.", "1)", "[x]", "[^1]", "[!NOTE]", "&amp;", "<!--", "</details>"),
    *(
        "www.example.com",
        "https://example.com",
        "ada@example.com",
        "@ada",
        "#12",
        "GH-12",
        ":smile:",
        "1:100:1",
    ),
    *("![x](https://example.com/x.png)", "<img src=x>", "/home/ada/x", "/home/a`b", "C:\\Users\\ada\\x"),
]
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip)


class Rendered(HTMLParser):
    """`tags` leaves out code, and `prose` is the text outside it."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.text, self.prose, self._in_code = [], "", "", False
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options))

    def handle_starttag(self, tag, attrs):
        self._in_code = tag == "code"
        self.tags += [tag] * (not self._in_code)

    def handle_endtag(self, tag):
        self._in_code = False
        self.tags += [f"/{tag}"] * (tag != "code")

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        self.prose += "\n" if self._in_code else data


def everywhere(text):
    table = doc.Table("t", [doc.Column(text), doc.Column("Rate", "figure")], [[text, 1.5]])
    blocks = [
        doc.Heading(text),
        doc.Text(text),
        doc.Text(text, lead=text),
        doc.Bullets([text]),
        doc.Code([text]),
    ]
    folded = doc.Folded(text, [table, doc.WebLink(text, "https://perf.example/?a=b")])
    return as_markdown(doc.Document(text, [*blocks, doc.Card("info", text, [folded], label=text)]))


def test_a_real_reply_has_its_tables_and_folds(roofwatch):
    markdown = roofwatch("check", MI60_LOG, *ON_TWO_MI60, "--markdown").out
    page = Rendered(markdown)
    assert page.tags.count("table") == len(re.findall(r"^\|-", markdown, re.M)) > 0
    assert page.tags.count("details") == page.tags.count("/details")
    assert not re.search(r"[|*`]", page.prose)
    assert not {"a", "img", "em", "del"} & set(page.tags)


def test_a_table_is_drawn_inside_its_fold():
    tags = Rendered(everywhere("plain")).tags
    assert tags[tags.index("details") :][:4] == ["details", "summary", "/summary", "table"]
    assert (tags.count("td"), tags[-1]) == (2, "/details")


@settings(max_examples=200)
@given(HOSTILE)
@example("a_www.example.com")
@example("]:]")
@example("GH-12")
@example("1:100:1")
@example("@ada")
def test_users_text_makes_no_markup(text):
    page = Rendered(everywhere(text))
    assert page.tags == Rendered(everywhere("plain")).tags
    assert not AFTER_PARSING.search(page.prose)


@pytest.mark.parametrize("text", ["a|b", "a_b_c *d*", "<b>&amp;", "1. first", "~~x~~ \\ [y](z)", "@ada #12"])
def test_users_text_is_shown_as_it_is(text):
    markdown = everywhere(text)
    assert Rendered(markdown).text.count(text) == everywhere("plain").count("plain")
