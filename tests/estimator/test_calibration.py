from dataclasses import replace

import numpy as np
import pytest

from estimator import Device, estimate
from estimator.calibration.coefficients import shipped
from estimator.calibration.published import published_runs
from estimator.fitting.accuracy import accuracy_by_group
from estimator.fitting.refit import refit
from estimator.fitting.runs import Problem, observations
from estimator.probe import probe_device


@pytest.fixture(scope="module")
def refitted():
    return refit(published_runs())


@pytest.mark.slow
def test_the_shipped_coefficients_are_what_the_data_gives(refitted):
    assert refitted[0].factors == pytest.approx(shipped().factors, abs=2e-3)
    assert refitted[0].half_widths == pytest.approx(shipped().half_widths, abs=2e-3)


@pytest.mark.parametrize(("phase", "most_error"), [("decode", 0.08), ("prefill", 0.18)])
@pytest.mark.slow
def test_plain_benchmarks_on_devices_left_out_of_the_fit(refitted, phase, most_error):
    accuracy = accuracy_by_group(refitted[1])[f"plain {phase}"]
    assert accuracy.median_error <= most_error
    assert 0.70 <= accuracy.in_range <= 0.92
    assert accuracy.above_ceiling == 0
    assert accuracy.false_alarms <= 0.03
    assert accuracy.caught_at_3x >= 0.90


@pytest.mark.slow
def test_other_set_ups_on_devices_left_out_of_the_fit(refitted):
    by_group = accuracy_by_group(refitted[1])
    accuracy = by_group["all but plain"]
    assert len(refitted[1]) == len(published_runs())
    assert accuracy.median_error <= 0.20
    assert max(each.median_error for each in by_group.values()) <= 0.30
    assert 0.70 <= accuracy.in_range <= 0.92
    assert accuracy.above_ceiling == 0
    assert accuracy.false_alarms <= 0.03
    assert accuracy.caught_at_3x >= 0.80


def test_another_runtimes_runs_move_only_its_own_prediction():
    own = [run for run in published_runs() if run.device == "rtx-4090"]
    others = [
        run.model_copy(update={"runtime": "ExLlamaV2", "tokens_per_second": run.tokens_per_second / 2})
        for run in own
    ]

    def prefill_tps(runs, runtime):
        problem = Problem(observations(runs))
        factors = problem.factors(problem.fit(np.ones(len(runs), dtype=bool)))
        calibration = replace(shipped(), factors=factors)
        return estimate(
            "Llama-2-7B", "Q4_0", "rtx-4090", runtime=runtime, calibration=calibration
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


@pytest.mark.slow
def test_a_probe_gives_a_device_that_can_be_predicted(monkeypatch):
    monkeypatch.setattr("estimator.probe.SECONDS_PER_TEST", 0)
    device = probe_device("here")
    assert (device.measured, device.kind) == (True, "cpu")
    assert estimate("Llama-3-8B", "Q4_0", device).decode.bandwidth_gb_s == device.bandwidth_gb_s
