"""Ceiling, expected speed and range for many workloads of one deployment."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from estimator.batching import is_calibrated
from estimator.calibration.baseline import Baseline, baselines_for, weigh
from estimator.calibration.coefficients import Calibration, shipped
from estimator.calibration.expected import expected_time
from estimator.calibration.pools import USUAL_YEAR
from estimator.calibration.spread import FROM_LOAD_TESTS, alarm_distance, half_width_and_alarm
from estimator.deployment import Deployment
from estimator.plan import Plan, plan_for
from estimator.roofline import roofline
from estimator.server_steps import server_seconds
from estimator.workload import Floats, Phase, Workload

MOST_OF_CEILING = 0.92  # hardly a published run gets further
OLDEST_LIKELY_YEAR = 2024  # a build of unknown age is flagged only if it is slow for that year too
SHORT_PROMPT_TOKENS = 64
# Allowed to such a prompt for building its graph and sampling, which a benchmark leaves out.
ONE_OFF_S = 0.008
# These are of log speed. The first two are the least half-widths between healthy runs of one machine.
RUN_TO_RUN, MOBILE_RUN_TO_RUN = 0.04, 0.1
BASELINE_ALARM_MARGIN = 0.12
BASELINE_ALARM_HALF_WIDTHS = 2


@dataclass(frozen=True)
class Speeds:
    """Tokens per second, summed over sequences."""

    ceiling_tps: Floats
    expected_tps: Floats
    expected_low_tps: Floats  # 80% of healthy runs lie between low and high
    expected_high_tps: Floats
    alarm_tps: Floats  # a run under this is flagged
    memory_bound: NDArray[np.bool_]


def predict(
    deployment: Deployment,
    phase: Phase,
    tokens: ArrayLike,
    depth: ArrayLike = 0,
    sequences: ArrayLike = 1,
    year: ArrayLike = np.nan,
    calibration: Calibration | None = None,
) -> Speeds:
    """`tokens` and `depth`, the context before them, are per sequence. `year` is the runtime's."""
    workload = Workload.of(phase, tokens, depth, sequences, year)
    return speeds_of(plan_for(deployment), workload, calibration or shipped())


def speeds_of(plan: Plan, workload: Workload, calibration: Calibration) -> Speeds:
    published = _published_speeds(plan, workload, calibration)
    baselines = baselines_for(calibration.baselines, plan, workload.phase)
    return _on_own_machine(published, baselines, plan, workload, calibration) if baselines else published


def follows_load_tests(plan: Plan, workload: Workload, calibration: Calibration) -> bool:
    """Servers have published load tests in place of single runs."""
    return (
        is_calibrated(plan) and workload.kv_cache and not calibration.published_runtime(plan, workload.phase)
    )


def _published_time(
    plan: Plan, workload: Workload, calibration: Calibration
) -> tuple[Floats, Floats, Floats]:
    """The expected seconds, half the 80% range, and how far under the expected speed a run is flagged."""
    if follows_load_tests(plan, workload, calibration):
        seconds, load_width = server_seconds(plan, workload)
        fitted, judged = np.full_like(seconds, load_width), np.full_like(seconds, FROM_LOAD_TESTS)
        return seconds, np.hypot(fitted, judged), alarm_distance(fitted, judged)
    time = expected_time(plan, workload, calibration)
    width, alarm = half_width_and_alarm(plan, workload, time, calibration)
    if (is_undated := np.isnan(workload.year)).any():

        def lag(year: int) -> Floats:
            old = replace(workload, year=np.where(is_undated, year, workload.year))
            return np.maximum(np.log(expected_time(plan, old, calibration).seconds / time.seconds), 0)

        width, alarm = np.hypot(width, lag(USUAL_YEAR - 1)), alarm + lag(OLDEST_LIKELY_YEAR)
    return time.seconds, width, alarm


def _published_speeds(plan: Plan, workload: Workload, calibration: Calibration) -> Speeds:
    limit, (seconds, width, alarm) = roofline(plan, workload), _published_time(plan, workload, calibration)
    ceiling = workload.total_tokens / limit.seconds
    expected = np.minimum(workload.total_tokens / seconds, MOST_OF_CEILING * ceiling)
    return speeds_around(expected, width, _alarm_tps(workload, expected, alarm), ceiling, limit.memory_bound)


def _alarm_tps(workload: Workload, expected_tps: Floats, distance: Floats) -> Floats:
    is_short_prompt = (workload.phase == "prefill") & (workload.total_tokens < SHORT_PROMPT_TOKENS)
    token_s = np.exp(distance) / expected_tps + ONE_OFF_S * is_short_prompt / workload.total_tokens
    return np.reciprocal(token_s)


def _on_own_machine(
    published: Speeds, baselines: list[Baseline], plan: Plan, workload: Workload, calibration: Calibration
) -> Speeds:
    """Moves and narrows the published speeds by as much as the baselines tell."""

    def undated_tps(plan: Plan, tokens: ArrayLike, depth: ArrayLike, sequences: ArrayLike) -> Floats:
        # A later build is held to the speed that was measured, whatever other builds of its year reach.
        undated = Workload.of(workload.phase, tokens, depth, sequences, np.nan)
        return undated.total_tokens / _published_time(plan, undated, calibration)[0]

    def miss_of(own: Baseline) -> float:
        return float(
            np.log(own.tps / undated_tps(own.plan_like(plan), own.tokens, own.depth, own.sequences)[0])
        )

    misses = zip(baselines, map(miss_of, baselines), strict=True)
    miss, scatter, correlation = weigh(misses, plan.deployment, workload)
    scaled_tps = undated_tps(plan, workload.tokens, workload.depth, workload.sequences) * np.exp(miss)
    expected = np.minimum(
        scaled_tps**correlation * published.expected_tps ** (1 - correlation), published.ceiling_tps
    )

    scatter = np.maximum(
        scatter, MOBILE_RUN_TO_RUN if "mobile" in plan.deployment.device.traits else RUN_TO_RUN
    )
    unexplained = np.sqrt(1 - correlation**2)
    width = np.hypot(scatter, unexplained * np.log(published.expected_tps / published.expected_low_tps))
    own_alarm = BASELINE_ALARM_MARGIN + BASELINE_ALARM_HALF_WIDTHS * scatter
    alarm = np.hypot(own_alarm, unexplained * np.log(published.expected_tps / published.alarm_tps))
    # So that slow baselines hide nothing, they lower the line no further than it takes to pass themselves.
    floor_tps = np.minimum(published.alarm_tps, np.minimum(scaled_tps, expected) * np.exp(-2 * scatter))
    alarm_tps = np.maximum(_alarm_tps(workload, expected, alarm), floor_tps)
    return speeds_around(expected, width, alarm_tps, published.ceiling_tps, published.memory_bound)


def speeds_around(
    expected: Floats, width: Floats, alarm_tps: Floats, ceiling: Floats, memory_bound: NDArray[np.bool_]
) -> Speeds:
    low, high = (
        np.maximum(expected * np.exp(-width), alarm_tps),
        np.minimum(expected * np.exp(width), ceiling),
    )
    return Speeds(ceiling, expected, low, high, alarm_tps, memory_bound)
