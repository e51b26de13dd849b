"""Fits the factors to published runs."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from estimator.calibration.pools import (
    SCOPE_MASKS,
    SCOPES,
    SCOPES_BY_TERMS,
    VARIATIONS,
    Pool,
    log_prior,
    memberships,
    variations,
)
from estimator.calibration.published import PublishedRun
from estimator.calibration.terms import nominal_work
from estimator.catalog import Catalog
from estimator.fitting import least_squares
from estimator.plan import Plan, plan_for
from estimator.runtime import LLAMA_CPP
from estimator.workload import Floats, Mask, Workload

RUN_NOISE = 0.05  # of log time, between runs of one machine
# What one machine does differently is fitted and then dropped, so that its many runs count as few. These are the
# deviations for a large GPU, a computer's CPU and a phone.
MACHINE_DEVIATIONS = {
    ("all", "machine"): (0.035, 0.1, 0.09),
    ("all", "machine model"): (0.035, 0, 0.05),
    ("matmuls", "machine"): (0.13, 0.14, 0.14),
    ("context", "machine"): (0.15, 0.2, 0.3),
    ("launches", "machine"): (0.15, 0.2, 0.3),
}
STEPS, STEPS_FROM_A_START = 14, 5
DECIMALS = 3
# A factor is dropped, and the rest fitted again, if the root sum of squares of what it does to its runs is less.
LEAST_EFFECT = 0.23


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
            varying = dict(zip(VARIATIONS, variations(workload)[:, 0], strict=True))
            for work in nominal_work(plan, workload):
                in_use = {scope for scope, mask in SCOPE_MASKS.items() if mask @ work.terms_s[:, 0]}
                for pool, name, size in (
                    *memberships(plan, work.device, work.backend, run.phase),
                    *_machine_memberships(run, plan),
                ):
                    if pool.scope in in_use and (weight := size * varying[pool.varies_with]):
                        self.pools[name] = pool
                        entries.append((len(prior_s), columns.setdefault(name, len(columns)), weight))
                prior_s.append(work.terms_s[:, 0] * np.exp(log_prior(plan, work.device)))
                run_of_work.append(row)
        pools = self.pools.values()
        self.deviations = np.array([pool.deviation for pool in pools])
        self.is_of_machine = np.array([pool.by.startswith("machine") for pool in pools])
        self.is_of_one_runtime = np.array([pool.is_of_one_runtime for pool in pools])
        self.works, self.columns, self.weights = (np.array(values) for values in zip(*entries, strict=True))
        self.scopes = np.array([list(SCOPES).index(pool.scope) for pool in pools])[self.columns]
        self.prior_s, self.run_of_work = np.array(prior_s), np.array(run_of_work)
        self.log_s = np.array([run.log_s for run in runs])
        self.is_shared = np.array([_sets_shared_factors(run.plan) for run in runs])

    def fit(self, rows: Mask, start: Floats | None = None) -> Floats:
        """Gives each factor's logarithm. `start` saves steps, and is a fit to more runs."""
        values = np.zeros(len(self.pools)) if start is None else start
        steps = STEPS if start is None else STEPS_FROM_A_START
        return self._fit(rows, values, np.ones(len(self.pools), bool), steps)

    def factors(self, rows: Mask, values: Floats) -> dict[str, float]:
        """Gives those of a fit that are worth shipping."""
        runs = self.run_of_work[self.works]
        may_move = rows[runs] & (self.is_shared[runs] | self.is_of_one_runtime[self.columns])
        slopes = self._modelled(values)[1] * may_move
        effects = np.abs(values) * np.sqrt(np.bincount(self.columns, slopes**2))
        kept = self.is_of_machine | (effects >= LEAST_EFFECT)
        values, shipped = self._fit(rows, values, kept, STEPS_FROM_A_START), kept & ~self.is_of_machine
        return dict(zip(compress(self.pools, shipped), values[shipped].round(DECIMALS).tolist(), strict=True))

    def _modelled(self, values: Floats) -> tuple[Floats, Floats]:
        """Gives each run's log time, and for each entry its slope."""
        shape = (len(self.prior_s), len(SCOPES))
        cells = np.ravel_multi_index((self.works, self.scopes), shape)
        by_scope = np.bincount(cells, self.weights * values[self.columns], shape[0] * shape[1])
        terms_s = self.prior_s * np.exp(by_scope.reshape(shape) @ SCOPES_BY_TERMS)
        total_s = np.bincount(self.run_of_work, terms_s.sum(axis=1))
        shares = terms_s @ SCOPES_BY_TERMS.T / total_s[self.run_of_work, None]
        return np.log(total_s), shares.ravel()[cells] * self.weights

    def _fit(self, rows: Mask, start: Floats, may_move: Mask, steps: int) -> Floats:
        """The other runtimes' runs come second, and move only their own factors."""
        run_of_entry, is_own = self.run_of_work[self.works], self.is_of_one_runtime | self.is_of_machine
        stages = [
            (own, own[run_of_entry] & movable[self.columns])
            for own, movable in (
                (rows & self.is_shared, may_move),
                (rows & ~self.is_shared, may_move & is_own),
            )
        ]
        # Nothing may be left of what only the other rows taught.
        values = start * np.isin(np.arange(start.size), self.columns[stages[0][1] | stages[1][1]])
        for own, used in stages:
            self._descend(values, own, used, steps)
        return values

    def _descend(self, values: Floats, rows: Mask, used: Mask, steps: int) -> None:
        """Moves the factors of the `used` entries."""
        free, places = np.unique(self.columns[used], return_inverse=True)
        cells = self.run_of_work[self.works[used]], places

        def linearised(trial: Floats) -> tuple[Floats, sparse.csc_array]:
            values[free] = trial
            log_s, slopes = self._modelled(values)
            return (self.log_s - log_s) * rows, sparse.csc_array(
                (slopes[used], cells), (rows.size, free.size)
            )

        values[free] = least_squares.fit(
            linearised,
            values[free],
            self.deviations[free],
            RUN_NOISE,
            steps,
            may_be_stray=self.is_of_machine[free],
        )


def _sets_shared_factors(plan: Plan) -> bool:
    """A wrapper's runs tell of CPUs too, as most published ones are llamafile's. Its GPU kernels are its own."""
    return plan.runtime.name == LLAMA_CPP or (plan.runtime.runs_ggml and plan.deployment.device.kind == "cpu")


def _machine_memberships(run: PublishedRun, plan: Plan) -> Iterator[tuple[Pool, str, float]]:
    device = plan.deployment.device
    kind = 2 if "mobile" in device.traits or device.kind == "npu" else int(device.kind == "cpu")
    machine = f"{run.phase} {run.runtime} {run.backend} {run.device} {run.source}"
    for (scope, by), deviations in MACHINE_DEVIATIONS.items():
        if deviations[kind]:
            yield Pool(scope, by, deviations[kind]), f"{scope} by {machine} {run.model * ('model' in by)}", 1
