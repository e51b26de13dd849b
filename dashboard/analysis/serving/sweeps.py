"""Load tests of one set-up and size of request, over the load that was offered."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dashboard.analysis.serving.expected import expected_loads
from dashboard.analysis.serving.loads import LoadTest
from estimator.serving.load import Load, Request

LIKE_SIZES = 1.5
CURVE_POINTS = 24


class Target(NamedTuple):
    """For the 99th percentile, or for the median where a test prints no other."""

    ttft_ms: float
    tpot_ms: float

    def misses(self, load: LoadTest) -> dict[str, float] | None:
        """The times that are over it, by name. None if the test does not give both."""
        times = {
            "TTFT": load.row["ttft_ms_p99"] or load.ttft_ms,
            "TPOT": load.row["tpot_ms_p99"] or load.tpot_ms,
        }
        if not all(times.values()):
            return None
        return {name: ms for (name, ms), most in zip(times.items(), self, strict=True) if ms and ms > most}


USUAL_TARGET = Target(2000, 50)


@dataclass
class LoadSweep:
    loads: list[LoadTest]  # of each offered load, the newest; the lightest first
    ids: set[str] = field(default_factory=set)  # of earlier repeats too

    @property
    def first(self) -> LoadTest:
        return self.loads[0]

    @property
    def request(self) -> Request | None:
        sizes = [load.request[:2] for load in self.loads if load.request]
        return Request(*np.median(sizes, axis=0).tolist()) if sizes else None

    def curve(self) -> list[Load]:
        """From one client to beyond the heaviest test."""
        if not (request := self.request):
            return []
        most = 2 * max(max(load.in_server or 1 for load in self.loads), 4)
        clients = np.geomspace(1, most, CURVE_POINTS).tolist()
        return expected_loads(self.first.identity, request, clients, year=self.first.year)


def load_sweeps(loads: Iterable[LoadTest]) -> list[LoadSweep]:
    """`loads` has the newest first, and so has the result."""
    by_setup: dict[object, list[LoadSweep]] = {}
    for load in loads:
        row = load.row
        log_id = None if row["model"] else row["log_id"]  # unnamed tests may be of anything
        own = by_setup.setdefault(
            (row["alike"], row["runtime"], row["label"], row["speculative"], log_id), []
        )
        if not (sweep := next((one for one in own if _are_like(one.first.request, load.request)), None)):
            own.append(sweep := LoadSweep([]))
        sweep.ids.add(row["id"])
        if not any(one.offered == load.offered and _occasion(one) != _occasion(load) for one in sweep.loads):
            sweep.loads.append(load)
    sweeps = [sweep for own in by_setup.values() for sweep in own]
    for sweep in sweeps:
        sweep.loads.sort(key=lambda load: load.in_server or 0)
    return sweeps


def _occasion(load: LoadTest) -> tuple[object, ...]:
    return load.row["log_id"], load.row["measured_at"], load.row["commit"]


def _are_like(one: Request | None, other: Request | None) -> bool:
    if not (one and other):
        return one is other
    return all(abs(math.log(a / b)) <= math.log(LIKE_SIZES) for a, b in zip(one[:2], other[:2], strict=True))
