from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from estimator import Device, estimate
from estimator.calibration import pools
from estimator.calibration.coefficients import shipped
from estimator.calibration.expected import expected_time, factor_effects
from estimator.calibration.published import published_runs
from estimator.explanation import SCOPE_TITLES, SIZE_TITLES
from estimator.fitting import least_squares
from estimator.fitting.accuracy import accuracy_by_group
from estimator.fitting.refit import outcomes_of, refit
from estimator.fitting.runs import Problem, observations
from estimator.plan import plan_for
from estimator.workload import Workload


@pytest.fixture(scope="module")
def by_group():
    """The catalog's runs alone, as the others that the shipped fit has seen are not in the project."""
    return accuracy_by_group(refit(published_runs()).by_device)


def test_the_shipped_factors_belong_to_todays_pools_and_runs():
    labels = {label for _, label in pools._LABELS}
    assert {name.partition(": ")[0] for name in shipped().factors} <= labels
    assert shipped().runs >= len(observations(published_runs())) == len(published_runs())


@pytest.mark.slow
def test_the_shipped_fit_holds_the_catalogs_runs():
    by_group = accuracy_by_group(outcomes_of(published_runs(), shipped()))
    errors = [by_group[name].median_error for name in ("plain decode", "plain prefill", "all but plain")]
    assert all(error <= most for error, most in zip(errors, (0.055, 0.08, 0.14), strict=True))


@pytest.mark.parametrize(
    ("group", "most_error", "least_caught"),
    [("plain decode", 0.08, 0.9), ("plain prefill", 0.14, 0.88), ("all but plain", 0.26, 0.72)],
)
@pytest.mark.slow
def test_devices_that_are_left_out_of_the_fit(by_group, group, most_error, least_caught):
    accuracy = by_group[group]
    assert accuracy.median_error <= most_error
    assert 0.70 <= accuracy.in_range <= 0.92
    assert accuracy.above_ceiling == 0
    assert accuracy.false_alarms <= 0.04
    assert accuracy.caught_at_3x >= least_caught


def fitted_to(runs):
    problem, rows = Problem(observations(runs)), np.ones(len(runs), dtype=bool)
    return replace(shipped(), factors=problem.factors(rows, problem.fit(rows)))


def slowed(runs, times, **changes):
    return [
        run.model_copy(update={"tokens_per_second": run.tokens_per_second / times} | changes) for run in runs
    ]


@pytest.mark.parametrize(
    ("slow_runs", "most_loss"),
    [
        pytest.param(
            lambda own: slowed([run for run in own if run.device == "rtx-4090"], 4, source="sick"),
            0.03,
            id="a sick machine",
        ),
        pytest.param(lambda own: slowed(own, 1.5, year=2024, source="old"), 0.08, id="an old build"),
        pytest.param(lambda own: slowed(own, 2, runtime="llamafile"), 0.001, id="a wrapper's kernels"),
    ],
)
def test_slow_runs_do_not_move_what_is_expected_today(slow_runs, most_loss):
    own = [run for run in published_runs() if run.backend == "cuda" and run.year > 2024 and not run.group]
    before, after = (
        estimate("Llama-2-7B", "Q4_0", "rtx-4090", calibration=fitted_to(runs)).decode.expected_tps
        for runs in (own, own + slow_runs(own))
    )
    assert after >= (1 - most_loss) * before


@given(st.floats(0.2, 5), st.lists(st.floats(-0.05, 0.05), min_size=20, max_size=20))
def test_the_fitter_finds_a_factor_among_stray_measurements(factor, noise):
    log_s = np.log(factor) + np.array([*noise, 3, 3])
    slopes = sparse.csc_array(np.ones((log_s.size, 1)))
    (found,) = least_squares.fit(lambda values: (log_s - values, slopes), np.zeros(1), np.ones(1), 0.05, 30)
    assert np.exp(found) == pytest.approx(factor, rel=0.06)


def test_a_factors_effect_is_what_the_prediction_loses_without_it():
    plan = plan_for(estimate("Qwen3-30B-A3B", "Q4_K_M", "rtx-3060-12gb", cpu_expert_layers=48).deployment)
    workload = Workload.of("decode", 128, 4096, 1, 2026)
    pool, members, ratio = factor_effects(plan, workload, shipped())[0]
    without = replace(shipped(), factors=shipped().factors | {f"{pools._label(pool)}: {members}": 0})
    with_s, without_s = (expected_time(plan, workload, one).seconds[0] for one in (shipped(), without))
    assert ratio == pytest.approx(with_s / without_s)


def test_every_pool_can_be_put_in_words():
    assert {pool.scope for pool in pools.POOLS} <= SCOPE_TITLES.keys()
    assert {pool.power_of for pool in pools.POOLS} - {""} == SIZE_TITLES.keys()


def test_a_fit_to_fewer_runs_does_not_replace_the_shipped_one(roofwatch):
    answer = roofwatch("calibrate", "--write")
    assert (answer.status, "--extra" in answer.err) == (2, True)


def test_a_xeons_ceiling_allows_a_second_socket_until_its_memory_is_given():
    def bandwidth_gb_s(**settings):
        return estimate("Llama-3-8B", "Q4_0", "Xeon E5-2680 v4", **settings).decode.bandwidth_gb_s

    assert (bandwidth_gb_s(), bandwidth_gb_s(host_memory="DDR4-2400 x4")) == (99.8, 76.8)


def test_another_runtimes_runs_move_only_its_own_prediction():
    own = [run for run in published_runs() if run.device == "rtx-4090"]
    others = slowed(own, 2, runtime="ExLlamaV2")

    def prefill_tps(runs, runtime):
        return estimate(
            "Llama-2-7B", "Q4_0", "rtx-4090", runtime=runtime, calibration=fitted_to(runs)
        ).prefill.expected_tps

    before = prefill_tps(own, "llama.cpp")
    assert prefill_tps(own + others, "llama.cpp") == pytest.approx(before)
    assert prefill_tps(own + others, "exllama") == pytest.approx(before / 2, rel=0.15)


def test_the_range_is_wider_where_the_data_is_thin():
    def width(device):
        decode = estimate("Llama-3.2-1B", "Q4_0", device).decode
        return decode.expected_tps / decode.expected_low_tps

    unseen = Device(id="new", name="New", kind="npu", bandwidth_gb_s=80, int8_tops=40)
    assert width(unseen) > 1.4 * width("rtx-4090")


def test_the_nearest_published_runs_are_of_that_device_and_have_sources():
    nearest = estimate("Llama-2-7B", "Q4_0", "rtx-4090").decode.nearest
    assert (nearest[0].device, nearest[0].phase) == ("rtx-4090", "decode")
    assert all(run.source for run in nearest)
