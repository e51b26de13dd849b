"""Fits the servers' factors to published load tests, and measures their error on GPUs that the fit has not seen."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

import numpy as np
from scipy import sparse

from estimator import server_steps as steps
from estimator.calibration.spread import RANGE_SHARE
from estimator.catalog import Catalog, tables
from estimator.deployment import Deployment
from estimator.fitting import least_squares
from estimator.plan import plan_for
from estimator.record import PositiveFigure, Size, Validated
from estimator.serving.load import Request, cycle_of
from estimator.workload import Floats

SET_UP_NOISE = 0.12  # of log throughput; the tests of one set-up share it, so a sweep counts as few
STEPS = 25
NUDGE = 1e-4
# A burst ends with its longest replies running alone, which no steady load does. It is fitted, and not shipped.
BURST = {"burst": (1.1, 0.3)}


class PublishedLoadTest(Validated):
    runtime: str
    year: int
    model: str
    quant: str
    cache_type: str | None = None
    device: str
    device_count: Size
    split: Literal["layer", "tensor"] = "layer"
    prompt_tokens: Size
    generated_tokens: Size
    load: Literal["closed", "burst", "rate"]  # for a rate, the concurrency is the mean that followed
    concurrency: PositiveFigure
    max_batch: Size | None = None
    output_tps: PositiveFigure
    ttft_ms: PositiveFigure | None = None
    tpot_ms: PositiveFigure | None = None
    source: str
    note: str = ""

    @property
    def set_up(self) -> tuple[object, ...]:
        return self.runtime, self.device, self.device_count, self.model, self.quant

    @property
    def deployment(self) -> Deployment:
        catalog = Catalog.bundled()
        model = catalog.find_model(self.model).require()
        return Deployment(
            model,
            catalog.find_quant(self.quant, model).require(),
            catalog.find_device(self.device).require(),
            device_count=self.device_count,
            runtime=self.runtime,
            split=self.split,
            key_cache_type=self.cache_type,
            value_cache_type=self.cache_type,
        )


@dataclass(frozen=True)
class LoadAccuracy:
    tests: int
    set_ups: int
    devices: int
    median_error: float  # of throughput; each set-up counts once
    in_range: float


def load_tests() -> list[PublishedLoadTest]:
    return [PublishedLoadTest(**row) for row in tables.read_rows(tables.FOLDER / "load_tests.csv")]


class _Problem:
    def __init__(self, tests: Sequence[PublishedLoadTest]) -> None:
        decodes, prefills, cycles = [], [], []
        for test in tests:
            plan, request = plan_for(test.deployment), Request(test.prompt_tokens, test.generated_tokens)
            cycle = cycle_of(plan, request, np.array([test.concurrency]), test.max_batch, test.year)
            decodes.append(steps.nominal_terms(plan, cycle.decode))
            prefills.append(steps.nominal_terms(plan, cycle.prefill))
            cycles.append((cycle.prefills[0], cycle.batch[0] * test.generated_tokens / test.output_tps))
        self._decode, self._prefill = (
            steps.StepTerms(*np.hstack(terms).reshape(-1, len(tests))) for terms in (decodes, prefills)
        )
        self._prefills, self._measured_s = np.array(cycles).T
        self._is_burst = np.array([test.load == "burst" for test in tests])
        sizes = Counter(test.set_up for test in tests)
        self.weights = np.array([1 / sizes[test.set_up] for test in tests])

    def misses(self, factors: steps.Factors) -> Floats:
        """The logarithm of expected over measured throughput."""
        cycle_s = steps.seconds(self._decode, factors) + self._prefills * steps.seconds(
            self._prefill, factors
        )
        misses: Floats = np.log(self._measured_s / (cycle_s * factors["burst"] ** self._is_burst))
        return misses

    def fit(self, included: Floats) -> dict[str, float]:
        priors = steps.PRIORS | BURST
        centres, deviations = np.array(list(priors.values())).T

        def factors(logarithms: Floats) -> dict[str, float]:
            return dict(zip(priors, (centres * np.exp(logarithms)).tolist(), strict=True))

        def linearised(logarithms: Floats) -> tuple[Floats, sparse.csc_array]:
            misses, nudged = self.misses(factors(logarithms)), logarithms + NUDGE * np.eye(len(priors))
            slopes = np.array([misses - self.misses(factors(each)) for each in nudged]) / NUDGE
            return misses, sparse.csc_array(slopes.T)

        start = np.zeros(len(priors))
        return factors(
            least_squares.fit(linearised, start, deviations, SET_UP_NOISE, STEPS, included * self.weights)
        )


def refit_servers() -> tuple[dict[str, float], dict[str, LoadAccuracy]]:
    """The factors from all tests, and by kind of load, the error of fits that each leave one GPU out."""
    tests = load_tests()
    problem, devices = _Problem(tests), np.array([test.device for test in tests])
    misses = np.zeros(len(tests))
    for device in set(devices):
        misses += (devices == device) * problem.misses(problem.fit(devices != device))
    width = float(np.quantile(abs(misses), RANGE_SHARE, weights=problem.weights, method="inverted_cdf"))
    factors = problem.fit(np.ones(len(tests))) | {"half-width": width}
    pairs = list(zip(tests, misses.tolist(), strict=True))
    by_load = {load: [pair for pair in pairs if pair[0].load == load] for load in ("closed", "burst", "rate")}
    return (
        {name: float(f"{value:.4g}") for name, value in factors.items() if name not in BURST},
        {load: _accuracy(group, width) for load, group in (by_load | {"all": pairs}).items()},
    )


def _accuracy(pairs: Sequence[tuple[PublishedLoadTest, float]], half_width: float) -> LoadAccuracy:
    by_set_up = defaultdict(list)
    for test, miss in pairs:
        by_set_up[test.set_up].append(abs(float(np.expm1(miss))))
    return LoadAccuracy(
        tests=len(pairs),
        set_ups=len(by_set_up),
        devices=len({test.device for test, _ in pairs}),
        median_error=median(map(median, by_set_up.values())),
        in_range=sum(abs(miss) <= half_width for _, miss in pairs) / len(pairs),
    )
