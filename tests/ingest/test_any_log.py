"""What holds for every LLM format."""

import gc
import io
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import parse
from ingest.parsers import RUN_PARSERS
from ingest.patterns import LazyPattern
from tests.ingest.constructed import BY_FORMAT
from tests.logs import figures, observer, read, timings

LOGS = [text for text, _ in BY_FORMAT.values()]
each_log = pytest.mark.parametrize("text", LOGS, ids=BY_FORMAT)
WORDS = sorted(
    {word for log in LOGS for word in log.split()} | {"\n", "|", '"', "nan", "inf", "-1", "9" * 30}
)
WRAPPINGS = {
    "logcat": "11-06 16:20:44.312 10207 10359 I ExecuTorch: {}\n".format,
    "journald": "Mar 01 10:00:00 box llama-server[812]: {}\n".format,
    "ci": "2025-03-01T10:00:00.1234567Z {}\n".format,
    "compose": "llama-1  | {}\n".format,
    "docker": lambda line: json.dumps({"log": f"{line}\n", "stream": "stderr"}) + "\n",
    "colour": "\x1b[32m{}\x1b[0m\r\n".format,
    "quote": "> > {}\n".format,
}


def rates(text):
    return {tps for run in figures(read(text)) for tps in run[1::2]} - {None}


@pytest.mark.parametrize("name", BY_FORMAT)
def test_each_format_is_read_and_no_other_claims_it(name):
    text, runs = BY_FORMAT[name]
    log = read(text)
    assert figures(log) == runs
    assert {run.format for run in log.runs} == {name.split()[0]}
    assert (log.kernels, log.warnings) == ([], [])


def test_each_parser_has_an_input():
    assert {parser.format for parser in RUN_PARSERS} <= {name.split()[0] for name in BY_FORMAT}


@each_log
def test_source_excerpts_hold_no_prompt_or_folder(text):
    quoted = " ".join(excerpt.text for run in read(text).runs for excerpt in run.sources)
    assert quoted.strip()
    assert "secret" not in quoted
    assert "someone" not in quoted


@each_log
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_wrapping_changes_nothing(text, wrapping):
    assert figures(read("".join(map(WRAPPINGS[wrapping], text.splitlines())))) == figures(read(text))


@each_log
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_and_prose_change_nothing(text, encoding):
    report = f"It is slow, see:\n\n```text\n{text}```\n\nAny idea?\n".replace("\n", "\r\n")
    assert figures(parse(io.BytesIO(report.encode(encoding)))) == figures(read(text))


# A table's row that is cut inside its number is still a valid row.
@pytest.mark.parametrize("text", [text for name, (text, _) in BY_FORMAT.items() if name != "results-table"])
@pytest.mark.slow
def test_a_log_cut_anywhere_gives_no_wrong_rate_in_silence(text):
    whole = rates(text)
    for end in range(len(text)):
        assert rates(text[:end]) <= whole or read(text[:end]).warnings, text[:end]


@each_log
@pytest.mark.slow
def test_two_logs_joined_give_the_runs_of_both(text):
    for other in LOGS:
        if {text, other} == {BY_FORMAT[name][0] for name in ("llama-server", "llama-server-progress")}:
            continue  # progress lines count only where no request finished
        assert figures(read(f"{text}\n{other}")) == figures(read(text)) + figures(read(other)), other


@given(st.integers(60, 150), st.sampled_from([timings(), observer()]))
def test_a_terminal_may_break_lines_anywhere(width, text):
    broken = "".join(
        f"{piece}\n"
        for line in text.splitlines()
        for piece in textwrap.wrap(line, width, drop_whitespace=False)
    )
    log = read(broken)
    assert figures(log) == figures(read(text)) or log.warnings


@given(
    st.integers(2, 10**5), st.floats(0.1, 10**4), st.integers(1, 10**4), st.floats(0.1, 500), st.booleans()
)
def test_printed_rates_come_back(prompt, prefill_tps, reply, decode_tps, has_decimal_commas):
    text = timings(prefill_tps, decode_tps, prompt, reply)
    (run,) = read(text.replace(".", ",") if has_decimal_commas else text).runs
    assert (run.prompt_tokens, run.generated_tokens) == (prompt, reply)
    assert (run.prefill_tps, run.decode_tps) == pytest.approx((prefill_tps, decode_tps), rel=0.03)


@settings(max_examples=400)
@given(
    st.sampled_from(LOGS),
    st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 9), st.sampled_from(WORDS)), max_size=6),
)
def test_damage_never_raises(text, changes):
    for position, length, word in changes:
        at = position % len(text)
        text = text[:at] + word + text[at + length :]
    assert all(1 <= run.line <= text.count("\n") + 1 for run in read(text).runs)


def test_every_pattern_compiles():
    patterns = [one for one in gc.get_objects() if type(one) is LazyPattern]
    assert len(patterns) > 200
    assert all(one.groups >= 0 for one in patterns)
