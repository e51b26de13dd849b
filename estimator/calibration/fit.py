"""Fits the factors to published runs: robust least squares on log time, with each factor pulled to 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from estimator.calibration.pools import ERAS, SCOPE_MASKS, eras_of, log_prior, memberships
from estimator.calibration.published import UNSTATED_TOKENS, PublishedRun
from estimator.calibration.terms import device_terms
from estimator.catalog import Catalog
from estimator.deployment import Deployment
from estimator.plan import plan_for
from estimator.workload import Workload

RUN_NOISE = 0.03  # of log time, between runs of one machine
MACHINE_NOISE = 0.07  # between machines with the same device; their runs share it, so many rows count as few
TAIL_WEIGHT = 4  # degrees of freedom of Student's t: a stray run pulls little
STEPS = 16
STEP_SIZE = 0.7


class Observation(NamedTuple):
    run: PublishedRun
    deployment: Deployment
    workload: Workload


def samples_of(runs: Sequence[PublishedRun]) -> list[Observation]:
    """Without the runs whose model, format or device the catalog lacks."""
    return [
        Observation(
            run, deployment, Workload.of(run.phase, run.tokens or UNSTATED_TOKENS, run.depth, 1, run.year)
        )
        for run in runs
        if (deployment := run.deployment(Catalog.bundled()))
    ]


class Problem:
    """The samples as matrices, built once for all the fits of a cross-validation."""

    def __init__(self, samples: Sequence[Observation]) -> None:
        columns: dict[str, int] = {}
        deviations: list[float] = []
        scopes, entries, prior_s = [], [], []
        for row, (run, deployment, workload) in enumerate(samples):
            plan = plan_for(deployment)
            prior_s.append(device_terms(plan, workload)[:, 0] * np.exp(log_prior(plan, deployment.device)))
            in_era = dict(zip(ERAS, eras_of(workload.year)[:, 0], strict=True))
            factors = [
                (name, weight, pool.scope, pool.deviation)
                for pool, name, weight in memberships(plan, deployment.device, run.phase)
                if in_era[pool.era]
            ]
            machine = f"machine: {run.phase} {run.backend} {run.device} {run.source}"
            for name, weight, scope, deviation in (*factors, (machine, 1, "all", MACHINE_NOISE)):
                if columns.setdefault(name, len(columns)) == len(deviations):
                    deviations.append(deviation)
                    scopes.append(scope)
                entries.append((row, columns[name], weight))
        self.names = list(columns)
        self.variances = np.square(deviations)
        self.masks = np.array([SCOPE_MASKS[scope] for scope in scopes])  # factors × terms
        self.weights = np.zeros((len(samples), len(columns)))
        for row, column, weight in entries:
            self.weights[row, column] = weight
        self.prior_s = np.array(prior_s)
        self.log_s = np.log([sample.workload.tokens[0] / sample.run.tokens_per_second for sample in samples])

    def fit(self, rows: Sequence[int]) -> dict[str, float]:
        """Each factor's logarithm, by Gauss-Newton steps on those samples."""
        weights, prior_s, log_s = self.weights[rows], self.prior_s[rows], self.log_s[rows]
        coefficients = np.zeros(len(self.names))
        for _ in range(STEPS):
            terms_s = prior_s * np.exp(weights @ (coefficients[:, None] * self.masks))
            total_s = terms_s.sum(axis=1)
            misses = log_s - np.log(total_s)
            slopes = weights * ((terms_s / total_s[:, None]) @ self.masks.T)
            noise = (TAIL_WEIGHT * RUN_NOISE**2 + misses**2) / (TAIL_WEIGHT + 1)
            # Solved over runs, as there are fewer of them than factors.
            spread = slopes * np.sqrt(self.variances)
            pulls = np.linalg.solve(spread @ spread.T + np.diag(noise), misses + slopes @ coefficients)
            coefficients += STEP_SIZE * (self.variances * (pulls @ slopes) - coefficients)
        return {
            self.names[column]: float(coefficients[column])
            for column in np.flatnonzero(weights.any(axis=0))
            if not self.names[column].startswith("machine")
        }
