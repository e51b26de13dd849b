"""All samples here are constructed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.steps_series import Rig
from ingest.errors import UnusableInput
from roofwatch.lab.metrics import read_min_change
from roofwatch.stats.difference import Invocations, difference_between, without_stray_repetitions
from roofwatch.stats.significance import largest_chance_that_stands, t_tail

STEADY = [50.1, 49.8, 50.0, 50.3, 49.9]


def judged(base, new, spreads=(), **options):
    return difference_between(
        Invocations(np.array(base, float), spreads), Invocations(np.array(new, float), spreads), **options
    )


def test_false_verdicts_are_rare_and_slowdowns_are_caught():
    random = np.random.default_rng(3)
    rigs = [Rig(jitter, 0.05, 0) for jitter in (0.005, 0.01, 0.02, 0.03, 0.05)] * 100
    unchanged = [judged(rig.speeds(random, 5), rig.speeds(random, 5)).verdict for rig in rigs]
    slowed = [judged(rig.speeds(random, 5), 0.85 * rig.speeds(random, 5)).verdict for rig in rigs]
    assert unchanged.count("faster") + unchanged.count("slower") <= 0.03 * len(rigs)
    assert slowed.count("slower") >= 0.93 * len(rigs)


@pytest.mark.parametrize(
    ("new", "verdict"), [(250, "faster"), (40, "slower"), (118, "unclear"), (42, "unclear")]
)
def test_one_run_a_side_assumes_five_percent_and_that_a_run_may_stall(new, verdict):
    judgement = judged([100], [new])
    assert (judgement.verdict, judgement.noise, judgement.noise_from) == (verdict, 0.05, "assumed")


def test_few_runs_get_students_interval_and_not_the_normal_one():
    scatter = np.exp([-0.02, -0.01, 0, 0.01, 0.02])
    judgement = judged(100 * scatter, 90 * scatter)
    error = judgement.noise * np.sqrt(2 * 2 / 5)  # five runs of one job count as two and a half
    assert np.log1p(judgement.interval[1]) - np.log(0.9) == pytest.approx(2.262 * error, rel=1e-3)
    assert judgement.chance == pytest.approx(t_tail(-np.log(0.9) / error, 9), rel=1e-6)


@pytest.mark.parametrize(
    ("t", "freedom", "tail"),
    [(12.706, 1, 0.025), (4.303, 2, 0.025), (2.306, 8, 0.025), (4.781, 9, 0.0005), (3.291, np.inf, 0.0005)],
)
def test_the_tail_of_t_is_that_of_the_printed_tables(t, freedom, tail):
    assert t_tail(t, freedom) == pytest.approx(tail, rel=2e-3)


def test_many_changes_lower_the_bar_for_each():
    assert largest_chance_that_stands([0.01, *[0.9] * 9]) < 0
    assert largest_chance_that_stands([0.003, *[0.9] * 9]) == 0.003
    assert largest_chance_that_stands([0.008, 0.009, 0.01, 0.03, *[0.9] * 6]) == 0.01


def test_the_runs_said_to_be_needed_settle_it():
    needed = judged([100], [92]).runs_needed
    scatter = np.exp(0.05 * np.resize([1, -1], needed))
    assert judged(100 * scatter, 92 * scatter).verdict == "slower"
    assert judged([100], [97]).runs_needed > needed > 1


def test_history_replaces_the_assumption():
    quiet, throttling = np.resize([0.005, -0.005], 30), np.resize([0, 0, 0.01, -0.3], 30)
    assert judged([100], [95], history=quiet).verdict == "slower"
    assert judged([100], [80], history=throttling).verdict == "unclear"
    assert judged([100], [95], history=quiet[:3]).noise_from == "assumed"


def test_tight_repetitions_do_not_prove_a_small_change():
    assert judged([100], [96], spreads=[0.001]).verdict == "unclear"
    assert judged([100], [91], spreads=[0.001]).verdict == "slower"
    assert judged([100], [80], spreads=[0.15]).verdict == "unclear"


def test_one_throttled_run_neither_makes_nor_hides_a_regression():
    assert judged(STEADY, [*STEADY[:4], 30]).verdict == "same"
    hidden = judged([*STEADY[:4], 30], [0.9 * speed for speed in STEADY])
    assert (hidden.verdict, hidden.set_aside) == ("slower", 1)
    assert judged([50, 50.2], [50.1, 30]).verdict == "unclear"
    assert without_stray_repetitions(np.array([*STEADY[:4], 30])) == pytest.approx(STEADY[:4])


def test_a_change_below_the_least_that_matters_is_no_regression():
    slower = [0.93 * speed for speed in STEADY]
    assert judged(STEADY * 4, slower * 4).verdict == "slower"
    assert judged(STEADY * 4, slower * 4, min_change=0.1).verdict == "same"


def test_a_longer_time_is_slower_and_its_size_is_that_of_the_time():
    longer = [1.105 * time_ms for time_ms in STEADY]
    judgement = judged(STEADY * 4, longer * 4, is_time=True, min_change=0.1)
    assert (judgement.verdict, judgement.change) == ("slower", pytest.approx(0.105))
    assert judged(STEADY, [*STEADY[:4], 90], is_time=True).verdict == "same"


def test_no_number_of_runs_settles_what_the_slack_could_explain():
    judgement = judged(STEADY, [0.9 * speed for speed in STEADY], slack=0.2)
    assert (judgement.verdict, judgement.runs_needed) == ("unclear", None)


@pytest.mark.parametrize(("typed", "share"), [("5", 0.05), (" 5 % ", 0.05), ("2,5%", 0.025), ("0.5%", 0.005)])
def test_the_least_change_is_in_per_cent(typed, share):
    assert read_min_change(typed) == pytest.approx(share)


@pytest.mark.parametrize("typed", ["0.05", "-3", "nan", "five", "100", ""])
def test_an_ambiguous_or_senseless_least_change_is_refused(typed):
    with pytest.raises(UnusableInput, match="per cent"):
        read_min_change(typed)


speeds = st.lists(st.floats(1e-3, 1e6), min_size=1, max_size=9)


@given(speeds, speeds)
def test_swapping_the_sides_mirrors_the_interval(base, new):
    forth, back = judged(base, new), judged(new, base)
    assert forth.interval[0] <= forth.change <= forth.interval[1]
    assert 1 + forth.interval[0] == pytest.approx(1 / (1 + back.interval[1]), abs=1e-9)
    assert judged(base, base).verdict in ("same", "unclear")
