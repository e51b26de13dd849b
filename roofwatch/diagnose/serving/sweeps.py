"""Load tests of one set-up and size of request, over the load that was offered."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from estimator.serving.load import PredictedLoad, Request
from roofwatch.diagnose.serving.expected import expected_loads
from roofwatch.diagnose.serving.loads import LoadTest

LIKE_SIZES = 1.5
CURVE_POINTS = 24


@dataclass
class LoadSweep:
    loads: list[LoadTest]  # the lightest first
    ids: set[str] = field(default_factory=set)  # of earlier repeats too

    @property
    def first(self) -> LoadTest:
        return self.loads[0]

    @property
    def request(self) -> Request | None:
        sizes = [load.request[:2] for load in self.loads if load.request]
        return Request(*np.median(sizes, axis=0).tolist()) if sizes else None

    def curve(self) -> list[PredictedLoad]:
        """Predicts it from one client to beyond the heaviest test."""
        if not (request := self.request):
            return []
        most = 2 * max(max(load.in_server or 1 for load in self.loads), 4)
        clients = np.geomspace(1, most, CURVE_POINTS).tolist()
        return expected_loads(self.first.identity, request, clients, year=self.first.year)


def load_sweeps(loads: Iterable[LoadTest], keep_repeats: bool = True) -> list[LoadSweep]:
    """`loads` has the newest first, and so has the result. Without `keep_repeats`, a load has its newest test."""
    by_setup: dict[object, list[LoadSweep]] = {}
    for load in loads:
        row = load.row
        log_id = None if row["model"] else row["log_id"]  # unnamed tests may be of anything
        own = by_setup.setdefault(
            (row["canonical_setup"], row["runtime"], row["label"], row["speculative"], log_id), []
        )
        sweep = next((one for one in reversed(own) if _are_like(one.first.request, load.request)), None)
        if not sweep or _starts_again(sweep, load):
            own.append(sweep := LoadSweep([]))
        sweep.ids.add(row["id"])
        is_older = any(
            one.offered == load.offered and _occasion(one) != _occasion(load) for one in sweep.loads
        )
        if keep_repeats or not is_older:
            sweep.loads.append(load)
    sweeps = [sweep for own in by_setup.values() for sweep in own]
    for sweep in sweeps:
        sweep.loads.sort(key=lambda load: load.in_server or 0)
    return sweeps


def _starts_again(sweep: LoadSweep, load: LoadTest) -> bool:
    """A log that returns to an earlier load has begun another sweep, often of another server."""
    tested = [one.offered for one in sweep.loads if _occasion(one) == _occasion(load)]
    return load.offered in tested and load.offered != tested[-1]


def _occasion(load: LoadTest) -> tuple[object, ...]:
    return load.row["log_id"], load.row["measured_at"], load.row["commit"]


def _are_like(one: Request | None, other: Request | None) -> bool:
    if not (one and other):
        return one is other
    return all(abs(math.log(a / b)) <= math.log(LIKE_SIZES) for a, b in zip(one[:2], other[:2], strict=True))
