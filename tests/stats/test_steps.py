"""The series are constructed, but for the one that says it is real."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.steps_series import score
from benchmarks.steps_unchanged import CAPTURE, rates_by_test
from roofwatch.stats.steps import BLOCK, LEAST_STEP, find_steps, first_needed, is_settled


def noisy(*stretches, noise=0.01, seed=0):
    levels = np.concatenate([np.full(runs, float(level)) for level, runs in stretches])
    return levels * np.exp(noise * np.random.default_rng(seed).standard_normal(len(levels)))


def places(speeds, new_commit=None):
    return [step.first_after for step in find_steps(np.array(speeds, float), new_commit)]


def test_accuracy_on_throttled_and_two_level_rigs():
    f1, alarm_share = score(seed=7, series_count=500)
    assert f1 >= 0.85
    assert alarm_share <= 0.05


def test_a_real_benchmark_on_a_wandering_machine_has_no_step():
    assert [places(rates) for rates in rates_by_test(CAPTURE).values()] == [[], []]


def test_a_step_has_its_size_and_the_runs_on_either_side():
    (step,) = find_steps(noisy((50, 30), (40, 30)))
    assert (step.last_before, step.first_after, step.gradual) == (29, 30, False)
    assert (step.before, step.after) == pytest.approx((50, 40), rel=0.01)


def test_two_bad_last_runs_are_a_step_and_one_is_not():
    assert places(noisy((50, 40), (40, 2))) == [40]
    assert places(noisy((50, 40), (5, 1))) == []


def test_a_cold_first_run_and_a_throttled_pair_are_no_steps():
    assert places(noisy((20, 1), (50, 20), (35, 2), (50, 20))) == []


def test_a_regression_and_its_fix_are_two_steps():
    assert places(noisy((50, 30), (40, 6), (50, 30))) == [30, 36]


def test_two_levels_of_noise_hide_no_step_and_make_none():
    second_level = np.where(np.random.default_rng(1).random(160) < 0.35, 0.93, 1)
    assert places(noisy((50, 160)) * second_level) == []
    assert places(noisy((50, 80), (42, 80)) * second_level) == [80]


@pytest.mark.parametrize("speeds", [[], [5], [5, 1], [5, 5, 1], [5] * 50, [12, 12, 13, 12, 12, 12, 13] * 9])
def test_short_constant_and_rounded_series_are_quiet(speeds):
    assert places(speeds) == []


def test_a_step_between_constant_values_counts_if_it_matters():
    assert places([50] * 3 + [40] * 3) == [3]
    assert places([50] * 40 + [49.5] * 40) == []


def test_a_drift_is_one_gradual_change():
    slope = np.concatenate([np.ones(70), np.linspace(1, 0.8, 60), np.full(70, 0.8)])
    (change,) = find_steps(noisy((50, 200)) * slope)
    assert change.gradual
    assert change.after / change.before == pytest.approx(0.8, abs=0.02)


def test_runs_of_one_commit_that_agree_are_not_independent_proof():
    speeds = np.repeat(noisy((50, 30), noise=0.03), 6) * noisy((1, 180), noise=0.003, seed=1)
    new_commit = np.arange(180) % 6 == 0
    assert places(speeds, new_commit) == []
    speeds[90:] *= 0.8
    assert places(speeds, new_commit) == [90]


def test_long_jobs_raise_no_false_step_and_a_commit_kept_for_weeks_hides_none():
    new_commit = np.arange(2000) % 50 == 0
    for seed in range(3):
        speeds = np.repeat(noisy((50, 40), noise=0.02, seed=seed), 50) * noisy((1, 2000), seed=9 + seed)
        assert places(speeds, new_commit) == []
        assert places(speeds * np.repeat([1, 0.8], 1000), new_commit) == [1000]
    nightly = find_steps(noisy((50, 50), (46, 50)), new_commit[:100], after_pause=np.ones(100, bool))
    assert [step.first_after for step in nightly] == [50]


def test_a_few_commits_with_repeats_show_a_large_step_and_seldom_a_false_one():
    new_commit, found = np.arange(28) % 4 == 0, []
    for seed in range(50):
        speeds = np.repeat(noisy((50, 7), noise=0.03, seed=seed), 4) * noisy(
            (1, 28), noise=0.05, seed=99 + seed
        )
        found.append(
            (places(speeds, new_commit), places(speeds * np.repeat([1, 0.75], [12, 16]), new_commit))
        )
    assert sum(bool(unchanged) for unchanged, _ in found) <= 2
    assert sum(slowed == [12] for _, slowed in found) >= 46


@pytest.mark.parametrize("offset", [-6, -1, 0, 1, 6])
def test_a_step_near_the_seam_of_two_blocks_is_found_once(offset):
    assert places(noisy((50, BLOCK + offset), (45, 2 * BLOCK - offset))) == [BLOCK + offset]


@pytest.mark.parametrize("searched", [0, 3, 199, 200, 349, 350, 500, 699])
def test_going_on_after_appended_runs_equals_searching_afresh(searched):
    speeds = noisy((50, 149), (45, 153), (55, 190), (40, 205), (30, 3))
    settled = [step for step in find_steps(speeds[:searched]) if is_settled(step, searched)]
    first = first_needed(searched)
    assert searched - first < 2 * BLOCK
    assert settled + find_steps(speeds[first:], first=first, settled=settled) == find_steps(speeds)
    assert places(speeds) == [149, 302, 492, 697]


@pytest.mark.parametrize("age", range(3, 11))
def test_the_age_of_a_step_does_not_move_it(age):
    found = [places(noisy((40, 30 - age), (36, age), noise=0.02, seed=seed)) for seed in range(60)]
    assert sum(30 - age in cuts for cuts in found) >= 55


@given(st.lists(st.tuples(st.floats(1e-6, 1e9), st.integers(1, 12)), min_size=1, max_size=12))
def test_any_series_gives_ordered_steps_that_matter(stretches):
    speeds = noisy(*stretches)
    steps = find_steps(speeds)
    assert all(0 <= step.last_before < step.first_after < len(speeds) for step in steps)
    assert all(one.first_after <= two.last_before for one, two in pairwise(steps))
    assert all(max(s.after / s.before, s.before / s.after) >= 1 + LEAST_STEP for s in steps)
    assert places(speeds * 1024) == [step.first_after for step in steps]
