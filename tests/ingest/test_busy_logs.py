"""A busy log is read by the shapes of its lines, which must give what looking at each line gives."""

import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import scan as scanning
from ingest.parsers import PARSERS
from ingest.scan import Scanner, scan
from ingest.text import Chunk, read_chunks
from tests.ingest.constructed import BY_FORMAT

SLOT = "id  0 | task 7 |"
PROMPT = "prompt eval time =      24.81 ms /     7 tokens (    3.54 ms per token,   282.14 tokens per second)"
REPLY = "       eval time =     257.13 ms /    40 tokens (    6.59 ms per token,   151.67 tokens per second)"
TOTAL = "      total time =     281.94 ms /    47 tokens"
REQUEST = [
    f"slot launch_slot_: {SLOT} processing task",
    f"slot update_slots: {SLOT} kv cache rm [0, end)",
    *(f"slot print_timing: {SLOT} {line}" for line in (PROMPT, REPLY, TOTAL)),
    f"slot      release: {SLOT} stop processing: n_tokens = 46, truncated = 0",
]
OTHER_LINES = [
    *(PROMPT, REPLY, TOTAL, f"slot print_timing: {SLOT} ", "", "0  1024.0  3.5", "µs é 1 ms"),
    "draft acceptance rate = 0.57576 (   19 accepted /    33 generated)",
    f"{TOTAL} password=hunter22 https://me:abc123@host",
    "INFO 12-10 10:00:00 [loggers.py:236] 5 ms",
    "# roofwatch: label=7",
]
MARKERS = sorted({marker for parser in PARSERS for marker in parser.markers})
ANY_FORMAT = sorted({line for text, _ in BY_FORMAT.values() for line in text.split("\n")})
WRAPPINGS = [
    *("{}", "{}\r", "{}\r\r", "50%\r{}", "> {}", "`{}`", "\x1b[32m{}\x1b[0m", "llama-1  | {}"),
    *("0.02.776.311 I {}", "Mar 01 10:00:00 box llama-server[812]: 0.02.776.311 I {}"),
    *(
        "2025-03-01T10:00:00.1234567Z 11-06 16:20:44.312 10207 10359 I Tag: {}",
        "3월 01 10:00:00 box a[1]: {}",
    ),
]


@st.composite
def lines(draw):
    text = draw(st.one_of(map(st.sampled_from, (REQUEST, OTHER_LINES, MARKERS, ANY_FORMAT))))
    text = text[: draw(st.none() | st.integers(0, 120))]
    wrapping = draw(st.sampled_from([*WRAPPINGS, None]))
    text = wrapping.format(text) if wrapping else json.dumps({"log": f"{text}\n"})
    rng = draw(st.randoms(use_true_random=True) | st.none())
    return [text, re.sub("[0-9]", lambda _: rng.choice("0019"), text)] if rng else [text]


def log_of(groups):
    return "".join(f"{line}\n" for group in groups for line in group).encode()


def records(log, busy_one_in):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scanning, "BUSY_ONE_IN", busy_one_in)
        patch.setattr(scanning, "LEAST_LINES_PER_SHAPE", 0)
        patch.setattr(scanning, "MOST_SHAPES", 8)
        found = scan(read_chunks(io.BytesIO(log), size_bytes=400), "server.log")
        return [(record, getattr(record, "sources", None)) for record in found]


@settings(max_examples=100)
@given(st.lists(lines(), min_size=1, max_size=12), st.sampled_from([0, 1]))
def test_shapes_give_the_same_lines_to_the_same_parsers(groups, following):
    scanner, chunk = Scanner("", None), Chunk(5, 100, log_of(groups))
    scanner.following = following
    assert list(scanner._lines_by_shape(chunk)) == list(scanner._lines_by_search(chunk))


@settings(max_examples=40)
@given(st.lists(lines() | st.just(REQUEST), max_size=12), st.booleans())
def test_a_busy_log_gives_the_same_records(groups, is_ended):
    log = log_of([REQUEST, *groups, REQUEST])[: None if is_ended else -1]
    assert records(log, busy_one_in=1000) == records(log, busy_one_in=0)


def test_every_marker_is_found_by_shape_only_with_its_own_digits():
    texts = [re.sub("[0-9]", digit, marker) for marker in MARKERS for digit in (r"\g<0>", "0", "7")]
    scanner, chunk = Scanner("", None), Chunk(1, 0, log_of([texts]))
    assert list(scanner._lines_by_shape(chunk)) == list(scanner._lines_by_search(chunk))


def test_no_marker_has_text_on_two_lines():
    assert [marker for marker in MARKERS if "\n" in marker[1:-1]] == []
