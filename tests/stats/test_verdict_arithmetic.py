"""A comparison's noise, interval and verdict, worked by hand. The values of t are from the printed tables."""

from math import atan, erfc, hypot, log, log1p, pi, sqrt, tan

import numpy as np
import pytest

from roofwatch.stats.difference import StrayRuns
from roofwatch.stats.significance import largest_chance_that_stands, t_tail
from tests.stats.test_compare_verdicts import judged


def margin(judgement):
    return (log1p(judgement.interval[1]) - log1p(judgement.interval[0])) / 2


@pytest.mark.parametrize(
    ("known", "noise", "source"),
    [
        ({"spreads": [0.03, 0.04]}, sqrt((0.03**2 + 0.04**2) / 2 + 0.025**2), "repetitions"),
        ({"history": np.resize([0.02, -0.02], 7)}, 0.05, "assumed"),
        ({"history": np.resize([0.02, -0.02], 8)}, 0.02 * sqrt(8 / 7) * 2.306 / 1.96, "history"),
        ({"history": np.array([-3, 3, *[0] * 9])}, 0.4 * sqrt(2 / 10) * 2.228 / 1.96, "history"),
        ({"history": np.zeros(30)}, 0.003, "history"),
    ],
)
def test_the_noise_of_one_run_a_side(known, noise, source):
    judgement = judged([100], [90], can_stall=False, **known)
    assert (judgement.noise, judgement.noise_from) == (pytest.approx(noise, rel=1e-3), source)
    assert margin(judgement) == pytest.approx(1.96 * sqrt(2) * noise, rel=1e-3)


def test_the_chance_of_a_change_is_of_the_part_that_the_slack_leaves():
    assumed = judged([100], [90], slack=0.02, can_stall=False)
    assert margin(assumed) == pytest.approx(1.96 * sqrt(2) * 0.05 + 0.02)
    assert assumed.chance == pytest.approx(erfc((-log(0.9) - 0.02) / (2 * 0.05)) / 2, rel=1e-3)
    assert judged([100], [99], slack=0.02).chance == 0.5
    known = judged([100], [90], history=np.resize([0.02, -0.02], 11))
    assert known.chance == pytest.approx(t_tail(-log(0.9) / (0.02 * sqrt(2 * 11 / 10)), 10), rel=1e-3)


def test_a_run_that_may_stall_gets_the_tails_of_cauchys_distribution():
    judgement = judged([100], [50])
    assert margin(judgement) == pytest.approx(0.07 * tan(pi * 0.475), rel=1e-4)
    assert judgement.chance == pytest.approx(0.5 - atan(log(2) / 0.07) / pi)


def test_the_assumed_noise_counts_for_one_run_and_two_runs_of_a_job_for_fewer_than_two():
    judgement = judged([100], 90 * np.exp([-0.02, 0.02]), can_stall=False)
    variance = (0.05**2 + 2 * 0.02**2) / 2
    assert (judgement.noise**2, judgement.noise_from) == (pytest.approx(variance), "assumed")
    assert margin(judgement) == pytest.approx(2.306 * sqrt(variance * (1 + 1.25 / 2)), rel=1e-3)
    assert judged([100, 101], [90, 91]).noise_from == "runs"


def test_many_quiet_runs_do_not_vouch_for_three_noisy_ones():
    pooled, own = (0.05**2 + 2 * 0.03**2) / 22, 0.03**2
    judgement = judged([100] * 20, 90 * np.exp([-0.03, 0, 0.03]))
    assert margin(judgement) == pytest.approx(2.074 * sqrt(pooled * 2 / 20 + own * 1.5 / 3), rel=1e-3)


def test_half_of_a_sides_runs_are_no_strays():
    assert judged([100] * 20, [100, 100, 70, 70]).set_aside == 0


def test_a_level_that_has_wandered_widens_the_interval_of_steady_runs():
    # Of the history's 40 runs, stretches of 2 are 20 independent ones, and stretches of 4 are 10.
    judgement = judged([100] * 2, [90] * 4, history=np.repeat([0.05, -0.05], 20))
    wander = hypot(2.093 * 0.05 * sqrt(38 / 39), 2.262 * 0.05 * sqrt(36 / 37))
    assert (margin(judgement), judgement.verdict) == (pytest.approx(wander, rel=1e-3), "unclear")


@pytest.mark.parametrize(
    ("logarithms", "set_aside"),
    [
        ([0, 0, 0, 0, -0.039], 0),
        ([0, 0, 0, 0, -0.041], 1),
        ([0, 0.01, 0.02, -0.03, -0.118], 0),  # 4 × 0.02 / 0.6745 is 0.1186
        ([0, 0.01, 0.02, -0.03, -0.119], 1),
        ([0, 0, 0, 0, 0.041], 1),
        ([0, 0, 0, 0.3], 0),  # of so few, the fast one may be the only one that was not throttled
        ([0, 0, -0.3], 1),
    ],
)
def test_which_runs_are_strays(logarithms, set_aside):
    assert judged([1], np.exp(logarithms)).set_aside == set_aside


@pytest.mark.parametrize(
    ("new", "slack", "verdict"),
    [
        *[(97, 0, "slower"), (97.1, 0, "same"), (103, 0, "faster"), (102.9, 0, "same")],
        *[(90, 0.105, "slower"), (90, 0.106, "unclear")],
        *[(98, 0.031, "same"), (98, 0.032, "unclear"), (102, 0.028, "same"), (102, 0.029, "unclear")],
    ],
)
def test_three_per_cent_is_a_change_and_same_rules_out_five(new, slack, verdict):
    assert judged([100], [new], assumed_noise=1e-6, slack=slack, can_stall=False).verdict == verdict


# 2 × (0.05 × 2.8 / distance)² independent runs, times what a job's runs have in common.
@pytest.mark.parametrize(
    ("new", "slack", "runs"),
    [(92, 0, 6 * 2), (88, 0, 5), (92, 0.02, 10 * 2), (99, 0, 27 * 2), (80, 0, 3), (30, 0, None)],
)
def test_the_runs_needed_to_settle_it(new, slack, runs):
    assert judged([100], [new], slack=slack).runs_needed == runs


def test_series_that_showed_nothing_raise_the_bar_too():
    assert [largest_chance_that_stands([chance], tested=10) for chance in (0.0034, 0.0036)] == [0.0034, -1]


def test_a_stray_run_is_measured_by_the_scatter_of_the_others():
    strays = StrayRuns([np.array([0, 0.01, -0.01, 0.01, -0.01, -0.3])])
    assert [strays.share_beyond(widths) for widths in (29.9, 30.1)] == [1 / 6, 0]


def test_runs_that_left_it_unclear_are_never_said_to_be_enough():
    judgement = judged([100] * 5, [80] * 6, history=np.repeat([0.1, -0.1], 20))
    assert (judgement.verdict, judgement.runs_needed) == ("unclear", 6)
