"""Latency targets, and which load tests and servers' requests meet them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ingest.records.kinds import LOADS, RUNS
from roofwatch.diagnose.findings import Finding, Unjudged
from roofwatch.diagnose.runs.latency import Latency, LatencyMetric
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.sweeps import LoadSweep
from roofwatch.wording import counted, duration, figure

RULE = "latency-target"
# A server's log does not show the wait for a slot, so its prefill time is the least that the TTFT can be.
REQUEST_METRICS: dict[str, LatencyMetric] = {"TTFT": "prefill_ms", "TPOT": "token_ms"}

TailTimes = dict[str, float | None]  # in ms, by the names of REQUEST_METRICS


@dataclass(frozen=True)
class Target:
    """Its limits are for the 99th percentile. One that limits neither time is false."""

    ttft_ms: float | None = None
    tpot_ms: float | None = None

    @property
    def limits_ms(self) -> dict[str, float]:
        return {name: ms for name, ms in (("TTFT", self.ttft_ms), ("TPOT", self.tpot_ms)) if ms}

    def __bool__(self) -> bool:
        return bool(self.limits_ms)

    def __str__(self) -> str:
        return " and ".join(f"{name} of {ms:,g} ms" for name, ms in self.limits_ms.items())

    def misses(self, times: TailTimes) -> list[str]:
        over = ((name, ms) for name, most in self.limits_ms.items() if (ms := times[name]) and ms > most)
        return [f"{name} is {duration(ms / 1000)}" for name, ms in over]

    def untimed(self, times: TailTimes) -> list[str]:
        return [name for name in self.limits_ms if not times[name]]


NO_TARGET = Target()
USUAL_TARGET = Target(2000, 50)


def times_of_load(load: LoadTest) -> TailTimes:
    """The median stands in where a test prints no 99th percentile."""
    return {"TTFT": load.row["ttft_ms_p99"] or load.ttft_ms, "TPOT": load.row["tpot_ms_p99"] or load.tpot_ms}


def times_of_requests(latency: Latency) -> TailTimes:
    """Of under 100 requests, the slowest is the 99th percentile."""
    times = {name: latency.times[metric] for name, metric in REQUEST_METRICS.items()}
    return {name: own.percentiles_ms[-1] or own.most_ms for name, own in times.items()}


def objections(load: LoadTest, target: Target) -> list[str]:
    """Says why this load does not count as served within the target."""
    times = times_of_load(load)
    return [
        *target.misses(times),
        *(f"no {name} is printed" for name in target.untimed(times)),
        *([load.failures] if load.failed_share else []),
        *([f"only {figure(load.requests_per_s)} requests/s were served"] if load.overrun_s else []),
    ]


def highest_load(sweep: LoadSweep, target: Target) -> LoadTest | None:
    """Gives the highest of those that were within the target each time that they were tested."""
    missed = {load.offered for load in sweep.loads if objections(load, target)}
    met = (load for load in sweep.loads if load.offered not in missed)
    return max(met, key=lambda load: load.row["output_tps"] or 0, default=None)


def missed_targets(
    target: Target, sweeps: Sequence[LoadSweep], servers: Sequence[tuple[str, Latency]]
) -> Iterator[Finding]:
    """A sweep is meant to go past the target, so it misses only if none of its loads is within it."""
    for sweep in sweeps:
        over = [(load, misses) for load in sweep.loads if (misses := target.misses(times_of_load(load)))]
        if over and not highest_load(sweep, target):
            lightest, misses = over[0]
            yield Finding(
                rule=RULE,
                severity="warning",
                subject=lightest.identity.title,
                message=f"No tested load is within a p99 {target}: at {lightest.offered}, {' and '.join(misses)}.",
                next_step="Test a lighter load, or use faster hardware or a smaller model.",
                ids={LOADS: [load.row["id"] for load, _ in over]},
            )
    for title, server in servers:
        if misses := target.misses(times_of_requests(server)):
            metric = next(metric for name, metric in REQUEST_METRICS.items() if misses[0].startswith(name))
            yield Finding(
                rule=RULE,
                severity="warning",
                subject=title,
                message=f"The target of a p99 {target} is missed: over {counted(server.requests, 'request')}, "
                f"{' and '.join(misses)}.",
                next_step="See whether the slowest requests have long prompts, miss the cache or overlap others.",
                ids={RUNS: [server.times[metric].slowest_id]},
            )


def unchecked_targets(
    target: Target, sweeps: Sequence[LoadSweep], servers: Sequence[tuple[str, Latency]]
) -> Iterator[Unjudged]:
    timed = [(load.identity.title, times_of_load(load)) for sweep in sweeps for load in sweep.loads]
    timed += [(title, times_of_requests(server)) for title, server in servers]
    if target and not timed:
        needs = "Only load tests, and requests that count their prompt and reply, have a TTFT and a TPOT."
        yield Unjudged("The target", f"a p99 {target}", needs, 1)
    untimed = [(title, name) for title, times in timed for name in target.untimed(times)]
    for title, name in dict.fromkeys(untimed):
        yield Unjudged(
            title, f"{name} against its target", f"It prints no {name}.", untimed.count((title, name))
        )
