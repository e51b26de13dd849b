"""Refits the coefficients, and measures their error on devices that the fit has not seen."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from estimator.calibration.coefficients import Coefficients
from estimator.calibration.fit import Observation, Problem, samples_of
from estimator.calibration.published import PublishedRun, published_runs
from estimator.calibration.spread import UNMEASURED_HALF_WIDTH
from estimator.plan import plan_for
from estimator.speeds import Speeds, speeds_of

FOLDS = 10
RANGE_SHARE = 0.8
PRIOR_DEVICES = 1.0  # a back end's range is that of its own devices and of this many unmeasured ones
WIDEST_MISS = 0.7  # twofold; among a few devices, one stray would otherwise set the range
DECIMALS = 4


class Outcome(NamedTuple):
    run: PublishedRun
    speeds: Speeds  # of that one run

    @property
    def ratio(self) -> float:
        """Expected over measured."""
        return float(self.speeds.expected_tps[0]) / self.run.tokens_per_second


@dataclass(frozen=True)
class Accuracy:
    runs: int
    devices: int
    median_error: float
    in_range: float  # this and the rest are shares of the runs
    above_ceiling: float
    false_alarms: float
    caught_at_2x: float
    caught_at_3x: float


def fit_coefficients(problem: Problem, samples: Sequence[Observation], rows: Sequence[int]) -> Coefficients:
    """With half-widths of 0: the real ones come from cross-validation."""
    devices, architectures, years = defaultdict(set), defaultdict(set), defaultdict(set)
    for run, deployment, _ in (samples[row] for row in rows):
        architectures[run.backend].add(deployment.device.architecture or "")
        devices[run.backend].add(run.device)
        years[run.backend].add(run.year)
    return Coefficients(
        factors={name: round(value, DECIMALS) + 0.0 for name, value in problem.fit(rows).items()},
        half_widths={f"{sample.run.phase} {sample.run.backend}": 0 for sample in samples},
        devices={backend: sorted(ids) for backend, ids in devices.items()},
        architectures={backend: sorted(names) for backend, names in architectures.items()},
        mixture_backends=sorted(
            {samples[row].run.backend for row in rows if samples[row].deployment.model.experts}
        ),
        first_years={backend: min(seen) for backend, seen in years.items()},
    )


def refit() -> tuple[Coefficients, list[Outcome]]:
    """The coefficients from all published runs, and each run as a fit without its device predicts it."""
    samples = samples_of(published_runs())
    problem, rows = Problem(samples), range(len(samples))
    devices = sorted({sample.run.device for sample in samples})
    folds = [devices.index(sample.run.device) % FOLDS for sample in samples]
    fits = [
        fit_coefficients(problem, samples, [row for row in rows if folds[row] != fold])
        for fold in range(FOLDS)
    ]
    misses = [_outcome(sample, fits[fold]) for sample, fold in zip(samples, folds, strict=True)]
    for fold, fit in enumerate(fits):
        fits[fold] = replace(fit, half_widths=_half_widths(misses[row] for row in rows if folds[row] != fold))
    return (
        replace(fit_coefficients(problem, samples, rows), half_widths=_half_widths(misses)),
        [_outcome(sample, fits[fold]) for sample, fold in zip(samples, folds, strict=True)],
    )


def outcomes_of(runs: Sequence[PublishedRun], coefficients: Coefficients) -> list[Outcome]:
    """For runs that the fit has never seen."""
    return [_outcome(sample, coefficients) for sample in samples_of(runs)]


def accuracy(outcomes: Sequence[Outcome]) -> Accuracy:
    def share(holds: Callable[[float, Speeds], object]) -> float:
        return sum(bool(holds(run.tokens_per_second, speeds)) for run, speeds in outcomes) / len(outcomes)

    return Accuracy(
        runs=len(outcomes),
        devices=len({outcome.run.device for outcome in outcomes}),
        median_error=median(abs(outcome.ratio - 1) for outcome in outcomes),
        in_range=share(lambda tps, speeds: speeds.expected_low_tps <= tps <= speeds.expected_high_tps),
        above_ceiling=share(lambda tps, speeds: tps > speeds.ceiling_tps),
        false_alarms=share(lambda tps, speeds: tps < speeds.alarm_tps),
        caught_at_2x=share(lambda tps, speeds: tps / 2 < speeds.alarm_tps),
        caught_at_3x=share(lambda tps, speeds: tps / 3 < speeds.alarm_tps),
    )


def accuracy_table(outcomes: Iterable[Outcome]) -> dict[tuple[str, str, str], Accuracy]:
    """By runtime, back end and phase. The back end "all" sums up a runtime."""
    groups = defaultdict(list)
    for outcome in outcomes:
        for backend in ("all", outcome.run.backend):
            groups[outcome.run.runtime, backend, outcome.run.phase].append(outcome)
    return {key: accuracy(groups[key]) for key in sorted(groups)}


def _outcome(sample: Observation, coefficients: Coefficients) -> Outcome:
    return Outcome(sample.run, speeds_of(plan_for(sample.deployment), sample.workload, coefficients))


def _half_widths(outcomes: Iterable[Outcome]) -> dict[str, float]:
    """What the misses need beyond each run's own doubts. Every device counts once, however many runs it has."""
    groups: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for outcome in outcomes:
        doubt = np.log(outcome.speeds.expected_tps[0] / outcome.speeds.expected_low_tps[0])
        beyond = np.sqrt(max(np.log(outcome.ratio) ** 2 - doubt**2, 0))
        groups[f"{outcome.run.phase} {outcome.run.backend}"][outcome.run.device].append(beyond)
    half_widths = {}
    for group, by_device in groups.items():
        misses = np.concatenate(list(by_device.values()))
        weights = [1 / len(own) for own in by_device.values() for _ in own]
        seen = np.quantile(
            np.minimum(misses, WIDEST_MISS), RANGE_SHARE, weights=weights, method="inverted_cdf"
        )
        trust = len(by_device) / (len(by_device) + PRIOR_DEVICES)
        half_widths[group] = round(float(trust * seen + (1 - trust) * UNMEASURED_HALF_WIDTH), DECIMALS)
    return half_widths
