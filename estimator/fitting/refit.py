"""Refits the calibration, and predicts each published run from a fit that has not seen its device, or its source."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.calibration.coefficients import Calibration, Coverage, group
from estimator.calibration.expected import expected_time
from estimator.calibration.published import PublishedRun
from estimator.calibration.spread import RANGE_SHARE, Uncertainty, exposures
from estimator.fitting.accuracy import Outcome
from estimator.fitting.runs import DECIMALS, Observation, Problem, observations
from estimator.speeds import speeds_of
from estimator.workload import Floats, Mask

FOLDS = 10
EDGE_SHARPNESS = 4  # a run near the range's edge counts as partly outside, which keeps the steps smooth
SHARE_PER_LOG_WIDTH = 0.33  # how fast the share outside an 80% range falls as it widens
WIDTH_DEVIATION = 0.6  # of a half-width's logarithm, around its prior
WIDTH_STEPS = 40


class Misses(NamedTuple):
    """These are the errors of runs whose device was left out of the fit."""

    log_ratios: Floats
    doubts: list[Uncertainty]
    exposures: Floats  # runs × doubts
    weights: Floats


class Refit(NamedTuple):
    calibration: Calibration
    by_device: list[Outcome]  # each run, as a fit without its device predicts it
    by_source: list[Outcome]


def refit(runs: Sequence[PublishedRun]) -> Refit:
    seen = observations(runs)
    problem, everything = Problem(seen), np.ones(len(seen), dtype=bool)
    whole = problem.fit(everything)

    def fit_of(rows: Mask) -> Calibration:
        factors = problem.factors(rows, problem.fit(rows, whole))
        return Calibration(factors, {}, _coverage(compress(seen, rows)), int(rows.sum()))

    devices = _folds([each.plan.deployment.device.id for each in seen])
    fits = [fit_of(devices != fold) for fold in range(FOLDS)]
    misses = _misses(seen, [fits[fold] for fold in devices])
    fits = [replace(fit, half_widths=_half_widths(misses, devices != fold)) for fold, fit in enumerate(fits)]
    sources = _folds([each.run.publication for each in seen])
    without_source = [
        replace(fit_of(sources != fold), half_widths=_half_widths(misses, sources != fold))
        for fold in range(FOLDS)
    ]
    return Refit(
        replace(fit_of(everything), half_widths=_half_widths(misses, everything)),
        [_outcome(each, fits[fold]) for each, fold in zip(seen, devices, strict=True)],
        [_outcome(each, without_source[fold]) for each, fold in zip(seen, sources, strict=True)],
    )


def _folds(keys: Sequence[str]) -> NDArray[np.int64]:
    """Deals them out by size, so that those with the most runs fall into different folds."""
    fold_of = {key: place % FOLDS for place, (key, _) in enumerate(Counter(keys).most_common())}
    return np.array([fold_of[key] for key in keys])


def outcomes_of(runs: Sequence[PublishedRun], calibration: Calibration) -> list[Outcome]:
    """Gives the outcomes for runs that the fit has never seen."""
    return [_outcome(each, calibration) for each in observations(runs)]


def _outcome(seen: Observation, calibration: Calibration) -> Outcome:
    return Outcome(seen.run, speeds_of(seen.plan, seen.workload, calibration))


def _coverage(seen: Iterable[Observation]) -> dict[str, Coverage]:
    groups = defaultdict(list)
    for run, plan, _ in seen:
        groups[group(run.phase, plan.runtime, plan.backend)].append((run, plan.deployment))
    return {
        name: Coverage(
            architectures=sorted({deployment.device.architecture or "" for _, deployment in members}),
            first_year=min(run.year for run, _ in members),
            has_mixture=any(deployment.model.experts for _, deployment in members),
        )
        for name, members in groups.items()
    }


def _misses(seen: Sequence[Observation], fits: Sequence[Calibration]) -> Misses:
    log_ratios, by_run = [], []
    for each, fit in zip(seen, fits, strict=True):
        time = expected_time(each.plan, each.workload, fit)
        log_ratios.append(each.log_s - np.log(time.seconds[0]))
        by_run.append(exposures(each.plan, each.workload, time, fit))
    columns = {
        doubt: column for column, doubt in enumerate(dict.fromkeys(doubt for own in by_run for doubt in own))
    }
    matrix = np.zeros((len(seen), len(columns)))
    for row, own in enumerate(by_run):
        for doubt, exposure in own.items():
            matrix[row, columns[doubt]] = np.asarray(exposure).item()
    # The runs of one device miss together, so n of them count as fewer.
    keys = [(run.device, run.phase, run.runtime, run.backend) for run, _, _ in seen]
    counts = Counter(keys)
    return Misses(
        np.array(log_ratios), list(columns), matrix, np.array([counts[key] ** -0.25 for key in keys])
    )


def _half_widths(misses: Misses, rows: Mask) -> dict[str, float]:
    """Moves each width until the range holds its share of the runs that the width applies to."""
    priors = np.log([doubt.half_width for doubt in misses.doubts])
    is_fitted = np.array([doubt.is_fitted for doubt in misses.doubts])
    squares, weights = misses.log_ratios[rows] ** 2, misses.weights[rows]
    logs = priors.copy()
    for _ in range(WIDTH_STEPS):
        parts = (misses.exposures[rows] * np.exp(logs)) ** 2
        total = parts.sum(axis=1)
        slopes = parts / total[:, None] * is_fitted
        is_outside = 1 - 1 / (1 + (squares / total) ** EDGE_SHARPNESS)
        excess = (is_outside - (1 - RANGE_SHARE)) / SHARE_PER_LOG_WIDTH
        information = slopes.T @ (slopes * weights[:, None]) + np.eye(logs.size) / WIDTH_DEVIATION**2
        pull = slopes.T @ (excess * weights) - (logs - priors) / WIDTH_DEVIATION**2
        logs += 0.5 * np.linalg.solve(information, pull)
    fitted = compress(zip(misses.doubts, np.exp(logs).tolist(), strict=True), is_fitted)
    return {doubt.name: round(width, DECIMALS) for doubt, width in fitted}
