"""Fits the factors to published runs: robust least squares on log time, with each factor pulled to 1."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from estimator.calibration.pools import ERAS, SCOPE_MASKS, Pool, eras_of, log_prior, memberships
from estimator.calibration.published import PublishedRun
from estimator.calibration.terms import nominal_work
from estimator.catalog import Catalog
from estimator.plan import Plan, plan_for
from estimator.runtime import LLAMA_CPP
from estimator.workload import Floats, Mask, Workload

RUN_NOISE = 0.05  # of log time, between runs of one machine
# What one machine does differently is fitted and then dropped, so that its many runs count as few.
MACHINE_POOLS = (
    Pool("all", "machine", 0.07),
    Pool("all", "machine model", 0.05),
    Pool("matmuls", "machine", 0.17),
    Pool("context", "machine", 0.25),
    Pool("launches", "machine", 0.17),
)
TAIL_WEIGHT = 4  # degrees of freedom of Student's t: a stray run pulls little
STEPS, STEPS_FROM_A_START = 14, 6
DECIMALS = 3
LEAST_FACTOR = 0.01  # one that changes its term by less is left out
STEP_SIZE = 0.7


class Observation(NamedTuple):
    run: PublishedRun
    plan: Plan
    workload: Workload

    @property
    def log_s(self) -> float:
        return float(np.log(self.workload.total_tokens[0] / self.run.tokens_per_second))


def observations(runs: Sequence[PublishedRun]) -> list[Observation]:
    """Leaves out the runs whose model, format or device the catalog lacks."""
    deployments = ((run, run.deployment(Catalog.bundled())) for run in runs)
    return [
        Observation(run, plan_for(deployment), run.workload) for run, deployment in deployments if deployment
    ]


class Problem:
    """The runs as arrays, built once for all the fits of a cross-validation.

    A run is one piece of work, or two where a host helps. Each entry puts a piece of work in a factor's pool.
    """

    def __init__(self, runs: Sequence[Observation]) -> None:
        self.pools: dict[str, Pool] = {}
        columns: dict[str, int] = {}
        prior_s: list[Floats] = []
        entries, run_of_work = [], []
        for row, (run, plan, workload) in enumerate(runs):
            in_era = dict(zip(ERAS, eras_of(workload.year)[:, 0], strict=True))
            for work in nominal_work(plan, workload):
                for pool, name, weight in (*memberships(plan, work, run.phase), *_machine_memberships(run)):
                    if in_era[pool.era] and weight:
                        self.pools[name] = pool
                        entries.append((len(prior_s), columns.setdefault(name, len(columns)), weight))
                prior_s.append(work.terms_s[:, 0] * np.exp(log_prior(plan, work.device)))
                run_of_work.append(row)
        pools = self.pools.values()
        self.deviations = np.array([pool.deviation for pool in pools])
        self.is_of_machine = np.array([pool in MACHINE_POOLS for pool in pools])
        self.is_of_one_runtime = np.array([pool.is_of_one_runtime for pool in pools])
        self.works, self.columns, weights = (np.array(values) for values in zip(*entries, strict=True))
        self.entry_terms = (
            np.array([SCOPE_MASKS[pool.scope] for pool in pools])[self.columns] * weights[:, None]
        )
        self.prior_s, self.run_of_work = np.array(prior_s), np.array(run_of_work)
        self.log_s = np.array([run.log_s for run in runs])
        self.is_llama_cpp = np.array([run.plan.runtime.name == LLAMA_CPP for run in runs])

    def fit(self, rows: Mask, start: Floats | None = None) -> Floats:
        """Gives each factor's logarithm. Only llama.cpp's runs set the shared ones, so no runtime moves another."""
        values = np.zeros(len(self.pools)) if start is None else start.copy()
        run_of_entry, steps = self.run_of_work[self.works], STEPS if start is None else STEPS_FROM_A_START
        stages = [
            (own, own[run_of_entry] & may_move[self.columns])
            for own, may_move in (
                (rows & self.is_llama_cpp, ~self.is_of_one_runtime),
                (rows & ~self.is_llama_cpp, self.is_of_one_runtime | self.is_of_machine),
            )
        ]
        # Nothing may be left of what only the other rows taught.
        values[np.setdiff1d(self.columns, self.columns[stages[0][1] | stages[1][1]])] = 0
        for own, used in stages:
            self._descend(values, own, used, steps)
        return values

    def factors(self, values: Floats) -> dict[str, float]:
        kept = ~self.is_of_machine & (np.abs(values) >= LEAST_FACTOR)
        return dict(zip(compress(self.pools, kept), values[kept].round(DECIMALS).tolist(), strict=True))

    def _descend(self, values: Floats, rows: Mask, used: Mask, steps: int) -> None:
        """Gauss-Newton steps on the factors of the `used` entries."""
        free, places = np.unique(self.columns[used], return_inverse=True)
        cells = (np.cumsum(rows) - 1)[self.run_of_work[self.works[used]]] * free.size + places
        works, entry_terms, deviations = self.works[used], self.entry_terms[used], self.deviations[free]
        starts = np.flatnonzero(np.diff(self.works, prepend=-1))
        for _ in range(steps if free.size else 0):
            terms_s = self.prior_s * np.exp(
                np.add.reduceat(self.entry_terms * values[self.columns, None], starts)
            )
            total_s = np.bincount(self.run_of_work, terms_s.sum(axis=1))
            misses = (self.log_s - np.log(total_s))[rows]
            shares = terms_s / total_s[self.run_of_work, None]
            entry_slopes = np.einsum("ij,ij->i", shares[works], entry_terms)
            slopes = np.bincount(cells, entry_slopes, misses.size * free.size).reshape(misses.size, -1)
            noise = (TAIL_WEIGHT * RUN_NOISE**2 + misses**2) / (TAIL_WEIGHT + 1)
            # Solved over runs, as there are fewer of them than factors.
            spread = slopes * deviations
            pulls = np.linalg.solve(spread @ spread.T + np.diag(noise), misses + slopes @ values[free])
            values[free] += STEP_SIZE * (deviations * (pulls @ spread) - values[free])


def _machine_memberships(run: PublishedRun) -> list[tuple[Pool, str, float]]:
    machine = f"{run.phase} {run.runtime} {run.backend} {run.device} {run.source}"
    return [
        (pool, f"{pool.scope} by {machine} {run.model * ('model' in pool.by)}", 1) for pool in MACHINE_POOLS
    ]
