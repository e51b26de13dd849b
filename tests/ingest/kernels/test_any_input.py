"""What holds for every kernel format."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.parsers.kernels import KERNEL_PARSERS
from tests.ingest.kernels.constructed import BY_FORMAT, read, timings

LOGS = list(BY_FORMAT.values())
logs = st.sampled_from(LOGS)
WORDS = sorted(
    {word for log in LOGS for word in log.split()} | {"\n", "  ", "|", "nan", "1e999", "9" * 30, "²"}
)


def times(text):
    return [kernel.time_ms for kernel in read(text).kernels]


@pytest.mark.parametrize("parser", KERNEL_PARSERS, ids=lambda parser: parser.format)
def test_each_format_has_an_input_that_no_other_claims(parser):
    log = read(BY_FORMAT[parser.format])
    assert {kernel.format for kernel in log.kernels} == {parser.format}
    assert (log.runs, log.warnings) == ([], [])


@pytest.mark.parametrize("text", LOGS, ids=BY_FORMAT)
def test_source_excerpts_hold_no_folder(text):
    excerpts = [line.text[start:end] for kernel in read(text).kernels for line, start, end in kernel.sources]
    assert excerpts
    assert not any("folder" in excerpt for excerpt in excerpts)


@pytest.mark.parametrize("text", LOGS, ids=BY_FORMAT)
@pytest.mark.slow
def test_a_log_cut_anywhere_gives_no_wrong_time(text):
    whole = times(text)
    for end in range(len(text)):
        cut = times(text[:end])
        assert cut == whole[: len(cut)], text[:end]


@given(logs, st.data())
def test_a_log_that_starts_anywhere_gives_no_wrong_time(text, data):
    assert set(times(text[data.draw(st.integers(0, len(text))) :])) <= set(times(text))


@pytest.mark.parametrize("first", LOGS, ids=BY_FORMAT)
def test_two_logs_joined_give_the_times_of_both(first):
    for second in LOGS:
        assert times(first + second) == times(first) + times(second), second


@pytest.mark.parametrize(
    "wrapping", ["> {}\n", "2025-03-01T10:00:00.1234567Z {}\n", "\x1b[32m{}\x1b[0m\r\n"], ids=repr
)
def test_wrapping_changes_nothing(wrapping):
    for text in LOGS:
        assert timings("".join(map(wrapping.format, text.splitlines()))) == timings(text)


@settings(max_examples=300)
@given(logs, st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 9), st.sampled_from(WORDS)), max_size=6))
def test_damage_never_raises(text, changes):
    for position, length, word in changes:
        at = position % len(text)
        text = text[:at] + word + text[at + length :]
    assert all(1 <= kernel.line <= text.count("\n") + 1 for kernel in read(text).kernels)
