"""Tests that sit side by side in pytest-benchmark's table are compared, whatever they are called."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roofwatch.diagnose.kernels.rankings import rankings_in
from roofwatch.diagnose.kernels.results import KernelResults
from tests.diagnose.kernels.timed import found, sweep, timed
from tests.logs import ROOT

TABLE = ROOT / "tests" / "fixtures" / "faults" / "kernels-sorted-against-heap.txt"
PYTEST = {"format": "pytest-benchmark"}


def ranked(timings):
    return rankings_in(KernelResults.of(timings))


def test_two_tests_grouped_by_size_have_a_crossover(roofwatch):
    (finding,) = roofwatch("check", TABLE, "--json").json["findings"]
    assert (finding["rule"], finding["severity"]) == ("kernel-crossover", "warning")
    assert "between 256 and 2,048" in finding["message"]


def test_the_answer_to_a_table_without_a_crossover_is_its_winner(roofwatch, tmp_path):
    (path := tmp_path / "large-sizes.txt").write_text("\n".join(TABLE.read_text().splitlines()[:16]))
    answer = " ".join(roofwatch("check", path).out.split())
    assert "heap is faster than sorted in all 2 cases, by 4.9× to 7.8×." in answer[:120]


def test_a_crossover_of_tests_that_only_share_their_sizes_is_a_note():
    timings = sweep(None, [2, 2, 2], "test_heap", **PYTEST) + sweep(None, [1, 4, 8], "test_sorted", **PYTEST)
    assert [each.severity for each in found("kernel-crossover", timings)] == ["info"]
    assert ranked(timings) == [
        "sorted is faster at n 1, by 2.0×; heap is faster at n 4 to 16, by 2.0× to 4.0×."
    ]


@pytest.mark.parametrize(
    ("times_ms", "ranking"),
    [
        ([3, 4, 5], "heap is faster than sorted in all 3 cases, by 3.0× to 5.0×."),
        ([3, 4], "heap is faster than sorted in all 2 cases, by 3.0× to 4.0×."),
        ([1, 1, 5], "heap is faster than sorted in 1 of 3 cases, by 5.0×."),
        ([1.05, 1, 1], "Neither heap nor sorted is clearly faster."),
    ],
)
def test_the_faster_test_is_named(times_ms, ranking):
    timings = sweep(None, [1, 1, 1], "test_heap", **PYTEST) + sweep(None, times_ms, "test_sorted", **PYTEST)
    assert ranked(timings) == [ranking]


def test_tests_without_parameters_are_ranked():
    timings = [
        timed(f"test_{name}", None, ms, **PYTEST) for name, ms in (("xml", 9), ("json", 1), ("toml", 2))
    ]
    assert ranked(timings) == ["json is faster than toml, by 2.0×. These are the fastest two of 3."]


@pytest.mark.parametrize(
    ("names", "other"),
    [
        (("test_rope", "test_softmax"), {}),
        (("test_save", "test_load"), {}),
        (("test_heap", "test_sorted"), {"key": "threads"}),
        (("test_heap", "test_sorted"), {"group": "other"}),
    ],
)
def test_different_work_is_not_ranked(names, other):
    timings = sweep(None, [2, 2, 2], names[0], **PYTEST) + sweep(None, [1, 4, 8], names[1], **PYTEST, **other)
    assert not ranked(timings) + found("kernel-crossover", timings)


@given(st.lists(st.floats(0.001, 100), min_size=1, max_size=5), st.floats(1.2, 50), st.booleans())
def test_the_order_of_the_rows_does_not_choose_the_winner(times_ms, ratio, is_reversed):
    timings = sweep(None, times_ms, "test_quick", **PYTEST)
    timings += sweep(None, [ratio * ms for ms in times_ms], "test_lazy", **PYTEST)
    (ranking,) = ranked(timings[::-1] if is_reversed else timings)
    assert ranking.startswith("quick is faster than lazy")
