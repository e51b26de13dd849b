"""Fits the factors to published runs: robust least squares on log time, with each factor pulled to 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from estimator.calibration.pools import ERAS, SCOPE_MASKS, Pool, eras_of, log_prior, memberships
from estimator.calibration.published import PublishedRun
from estimator.calibration.terms import nominal_work
from estimator.catalog import Catalog
from estimator.plan import Plan, plan_for
from estimator.runtime import LLAMA_CPP
from estimator.workload import Floats, Workload

RUN_NOISE = 0.04  # of log time, between runs of one machine
MACHINE = Pool("all", "machine", 0.07)  # runs of one machine share this, so many rows count as few
TAIL_WEIGHT = 4  # degrees of freedom of Student's t: a stray run pulls little
STEPS = 14
STEP_SIZE = 0.7

Mask = NDArray[np.bool_]


class Observation(NamedTuple):
    run: PublishedRun
    plan: Plan
    workload: Workload

    @property
    def log_s(self) -> float:
        return float(np.log(self.workload.total_tokens[0] / self.run.tokens_per_second))


def observations(runs: Sequence[PublishedRun]) -> list[Observation]:
    """Without the runs whose model, format or device the catalog lacks."""
    deployments = ((run, run.deployment(Catalog.bundled())) for run in runs)
    return [
        Observation(run, plan_for(deployment), run.workload) for run, deployment in deployments if deployment
    ]


class Problem:
    """The runs as arrays, built once for all the fits of a cross-validation.

    A run is one piece of work, or two where a host helps. Each entry puts a piece of work in a factor's pool.
    """

    def __init__(self, runs: Sequence[Observation]) -> None:
        pools: dict[str, Pool] = {}
        columns: dict[str, int] = {}
        prior_s: list[Floats] = []
        entries, run_of_work = [], []
        for row, (run, plan, workload) in enumerate(runs):
            in_era = dict(zip(ERAS, eras_of(workload.year)[:, 0], strict=True))
            machine = f"machine: {run.phase} {plan.runtime.name} {run.backend} {run.device} {run.source}"
            for work in nominal_work(plan, workload):
                for pool, name, weight in (*memberships(plan, work, run.phase), (MACHINE, machine, 1)):
                    if in_era[pool.era] and weight:
                        pools[name] = pool
                        entries.append((len(prior_s), columns.setdefault(name, len(columns)), weight))
                prior_s.append(work.terms_s[:, 0] * np.exp(log_prior(plan, work.device)))
                run_of_work.append(row)
        self.pools = pools
        self.deviations = np.array([pool.deviation for pool in pools.values()])
        self.is_shared = np.array(
            [not pool.is_of_one_runtime and pool is not MACHINE for pool in pools.values()]
        )
        self.works, self.columns, self.weights = (np.array(values) for values in zip(*entries, strict=True))
        masks = np.array([SCOPE_MASKS[pool.scope] for pool in pools.values()])
        self.entry_terms = masks[self.columns] * self.weights[:, None]
        self.prior_s, self.run_of_work = np.array(prior_s), np.array(run_of_work)
        self.log_s = np.array([run.log_s for run in runs])
        self.is_llama_cpp = np.array([run.plan.runtime.name == LLAMA_CPP for run in runs])

    def fit(self, rows: Mask) -> dict[str, float]:
        """Each factor's logarithm. Only llama.cpp's runs set the shared ones, so no runtime moves another."""
        values = np.zeros(len(self.pools))
        self._descend(values, rows & self.is_llama_cpp, np.ones_like(self.is_shared))
        self._descend(values, rows & ~self.is_llama_cpp, ~self.is_shared)
        named = zip(self.pools.items(), values.tolist(), strict=True)
        return {name: value for (name, pool), value in named if value and pool is not MACHINE}

    def _descend(self, values: Floats, rows: Mask, may_move: Mask) -> None:
        """Gauss-Newton steps, in units of each factor's prior deviation."""
        run_of_entry = self.run_of_work[self.works]
        used = rows[run_of_entry] & may_move[self.columns]
        free, places = np.unique(self.columns[used], return_inverse=True)
        cells = (np.cumsum(rows) - 1)[run_of_entry[used]] * free.size + places
        works, entry_terms, deviations = self.works[used], self.entry_terms[used], self.deviations[free]
        starts = np.flatnonzero(np.diff(self.works, prepend=-1))
        for _ in range(STEPS if free.size else 0):
            terms_s = self.prior_s * np.exp(
                np.add.reduceat(self.entry_terms * values[self.columns, None], starts)
            )
            total_s = np.bincount(self.run_of_work, terms_s.sum(axis=1))
            misses = (self.log_s - np.log(total_s))[rows]
            shares = terms_s / total_s[self.run_of_work, None]
            entry_slopes = np.einsum("ij,ij->i", shares[works], entry_terms)
            slopes = np.bincount(cells, entry_slopes, misses.size * free.size).reshape(misses.size, -1)
            noise = np.sqrt((TAIL_WEIGHT * RUN_NOISE**2 + misses**2) / (TAIL_WEIGHT + 1))
            scaled = slopes * deviations / noise[:, None]
            pull = scaled.T @ (misses / noise) - values[free] / deviations
            values[free] += (
                STEP_SIZE * deviations * np.linalg.solve(scaled.T @ scaled + np.eye(free.size), pull)
            )
