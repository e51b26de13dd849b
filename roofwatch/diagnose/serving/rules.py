"""Rules about a server under load. Each quotes its worst test, and an idle interval counts for nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from estimator.serving.load import PredictedLoad
from estimator.workload import Workload
from ingest.records.arrays import Row
from ingest.records.base import Kind
from ingest.records.kinds import INTERVALS, LOADS
from roofwatch.diagnose.drafting import DRAFTING_GAIN, POOR_DRAFTING, gain_finding
from roofwatch.diagnose.findings import Finding, Rule, advise
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.notices import NOTICE_RULES, Noticed
from roofwatch.diagnose.serving.expected import replica_deployments, replicas_of, server_setting
from roofwatch.diagnose.serving.loads import MOST_FAILED_SHARE, LoadTest
from roofwatch.diagnose.serving.servers import ServerLog
from roofwatch.wording import counted, duration, expected_range, figure, percent, rate

CRITICAL_SHARE = 0.25
NEAR_LIMIT = 0.8
MORE_CACHE = "Give the cache more memory{cache-memory}, or halve its size{smaller-cache}."
SLOW_NEXT_STEP = (
    "Check in the server's start-up log that CUDA graphs are on and that all GPUs are used, and that the client "
    "is not the limit. Then compare one client's TPOT with the expected."
)
UNSEEN_SETTINGS = (
    "Its metrics do not show its threads, its offload or its build. Watch its log too, which does."
)
LASTING_SHARE = 0.1  # of the busy intervals; less is a peak
LEAST_CAPPED = 3
SMALL_BATCH = 32  # above it, launching kernels takes little of a step


@dataclass(frozen=True)
class ServerLoad(Noticed):
    """The load tests and periodic lines of one set-up, and the notices that hold for them."""

    loads: Sequence[LoadTest]
    logs: Sequence[ServerLog]

    def worst_first(
        self, fires: Callable[[LoadTest], object], badness: Callable[[LoadTest], Any]
    ) -> list[LoadTest]:
        return sorted(filter(fires, self.loads), key=badness, reverse=True)


class FailedRequests(Rule[ServerLoad]):
    """A test's figures leave out the requests that failed."""

    name = "failed-requests"

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        if not (loads := server.worst_first(lambda one: one.failed_share, lambda one: one.failed_share)):
            return
        load = loads[0]
        yield Finding(
            rule=self.name,
            subject=server.subject,
            ids=_ids(loads),
            severity="warning" if load.failed_share > MOST_FAILED_SHARE else "info",
            message=f"{load.failures} in the test at {load.offered}, whose figures leave them out.",
            next_step="Find their errors in the server's log, and run the test again.",
        )


class ThroughputAboveCeiling(Rule[ServerLoad]):
    """A test beats physics, so an assumption is wrong."""

    name = "above-ceiling"

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        if not (loads := server.worst_first(lambda one: one.is_above_ceiling, lambda one: one.share)):
            return
        load = loads[0]
        assert load.expected is not None
        yield Finding(
            rule=self.name,
            subject=server.subject,
            ids=_ids(loads),
            severity="warning",
            message=f"Throughput at {load.offered} is {rate(load.row['output_tps'])}, which is over this set-up's "
            f"ceiling of {figure(load.expected.ceiling_tps)}.",
            next_step="Check the device count, the quantisation and the model, and whether it decodes speculatively.",
            caveats=load.identity.caveats,
        )


class Queueing(Rule[ServerLoad]):
    """Requests wait for a place in the batch."""

    name = "queueing"
    causes = ("kv-cache-full",)

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        return chain(self._of_tests(server), self._of_logs(server))

    def _of_tests(self, server: ServerLoad) -> Iterator[Finding]:
        if not (
            loads := server.worst_first(
                lambda one: one.is_queued, lambda one: (not one.is_burst, one.ttft_ms)
            )
        ):
            return
        load = loads[0]
        known = (load.ttft_ms, load.decoding, load.in_server, load.requests_per_s)
        ttft_ms, decoding, in_server, per_s = filter(None, known)
        limit, expected = server_setting(load.identity, "max_batch"), load.expected
        likely, remedy = (
            "The KV cache or the batch limit caps the batch; the server's log shows which.",
            MORE_CACHE,
        )
        if limit and decoding >= NEAR_LIMIT * limit:
            likely, remedy = (
                f"The server runs at most {limit:,} requests at once.",
                "Raise that limit{max-batch}.",
            )
        elif expected and expected.limited_by == "kv cache" and expected.batch < 2 * decoding:
            likely = "The weights leave too little memory for the KV cache of more such requests."
        elif load.request and load.request.prompt_tokens > 10 * load.request.generated_tokens:
            likely, remedy = "Prompts arrive faster than the GPUs can compute them.", "Add GPUs or replicas."
        fewer = (
            f"For a TTFT that measures prefill, test with at most {counted(max(int(decoding), 1), 'client')}."
        )
        yield Finding(
            rule=self.name,
            subject=server.subject,
            ids=_ids(loads),
            severity="info" if load.is_burst else "warning",  # to send all at once is to ask for a queue
            message=f"The TTFT of {duration(ttft_ms / 1000)} at {load.offered} is time in the queue, not slow prefill: "
            f"about {decoding:,.0f} of the {in_server:,.0f} requests in the server ran at once.",
            likely_cause=likely,
            next_step=f"{advise(load.identity.setup.runtime, 'queueing', remedy)} {fewer}",
            evidence=(
                f"{rate(load.row['output_tps'])} at {figure(load.user_tps)} a user is a batch of {figure(decoding)}.",
                f"The server finished a request every {duration(1 / per_s)}, so a prompt took no more of its time.",
            ),
        )

    def _of_logs(self, server: ServerLoad) -> Iterator[Finding]:
        for log in server.logs:
            row = log.row
            if row["capped"] >= LEAST_CAPPED:
                queue = row["longest_queue"]
                yield Finding(
                    rule=self.name,
                    subject=server.subject,
                    severity="warning" if row["capped"] >= LASTING_SHARE * row["busy"] else "info",
                    message=f"In {row['capped']:,} of {_busy(row)}, up to {queue['waiting']:,} requests waited "
                    f"behind a batch of {queue['running']:,}, though the KV cache had room.",
                    likely_cause="The server's batch limit.",
                    next_step=advise(log.identity.setup.runtime, "queueing", "Raise it{max-batch}."),
                    ids={INTERVALS: [queue["id"]]},
                )


class FallsBehind(Rule[ServerLoad]):
    """The offered rate is not served. It quotes the lightest load, which is where the limit lies."""

    name = "falls-behind"
    causes = ("kv-cache-full", "queueing", "weights-offloaded", "eager-mode", "throughput-below-roofline")

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        if not (loads := server.worst_first(lambda one: one.is_behind, lambda one: -one.row["request_rate"])):
            return
        load = loads[0]
        limit, in_server = load.row["max_concurrency"], load.in_server or 0
        is_held_back = limit and in_server >= NEAR_LIMIT * limit
        yield Finding(
            rule=self.name,
            subject=server.subject,
            ids=_ids(loads),
            severity="warning",
            message=f"Only {figure(load.requests_per_s)} of the {load.offered} that were offered were served.",
            likely_cause=f"The client sends at most {limit:,} requests at once, and the wait for that is in no latency."
            if is_held_back
            else None,
            next_step="Raise the client's limit, or offer less."
            if is_held_back
            else "Offer less, or add GPUs or replicas. If the TTFT stayed short, "
            "check that the client is not the limit.",
            evidence=(
                f"The test ran {duration(load.overrun_s)} longer than sending its requests takes, which is more than "
                "the last ones need to finish.",
            ),
        )


class ThroughputBelowRoofline(Rule[ServerLoad]):
    """Throughput is well under what healthy servers reach."""

    name = "throughput-below-roofline"
    causes = ("weights-offloaded", "eager-mode", "kv-cache-full")

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        return chain(self._of_tests(server), self._of_logs(server))

    def _of_tests(self, server: ServerLoad) -> Iterator[Finding]:
        if not (loads := server.worst_first(lambda one: one.is_slow, lambda one: -one.share)):
            return
        load = loads[0]
        expected, request, tps = load.expected, load.request, load.row["output_tps"]
        assert expected is not None
        assert request is not None
        message = f"Throughput at {load.offered} is {rate(tps)}, {_standing(load.identity, tps, expected)}."
        if load.is_paced:
            message = f"At {load.offered}, requests take {figure(1 / load.share)} times as long as expected."
        times = (("TPOT", load.tpot_ms, expected.tpot_ms), ("TTFT", load.ttft_ms, expected.ttft_ms))
        yield Finding(
            rule=self.name,
            subject=server.subject,
            ids=_ids(loads),
            severity="critical" if load.share < CRITICAL_SHARE else "warning",
            message=message,
            next_step=SLOW_NEXT_STEP,
            evidence=(
                f"About {figure(load.in_server)} requests were in the server at a time, each with "
                f"{request.prompt_tokens:,.0f} tokens in and {request.generated_tokens:,.0f} out.",
                *(
                    f"{name} is {duration(ms / 1000)}, and {duration(expected_ms / 1000)} is expected."
                    for name, ms, expected_ms in times
                    if ms
                ),
            ),
            caveats=load.identity.caveats,
            lost_s=sum((one.row["duration_s"] or 0) * (1 - one.share) for one in loads),
        )

    def _of_logs(self, server: ServerLoad) -> Iterator[Finding]:
        for log in server.logs:
            row = log.row
            if log.is_slow and (typical := log.typical) and (expected := log.expected):
                yield Finding(
                    rule=self.name,
                    subject=server.subject,
                    severity="warning",
                    message=f"A batch of {typical['running']:,} decodes at {rate(typical['output_tps'])}, "
                    f"{_standing(log.identity, typical['output_tps'], expected)}.",
                    next_step=UNSEEN_SETTINGS
                    if log.identity.names()["runtime"] == "llama.cpp"
                    else SLOW_NEXT_STEP,
                    evidence=(
                        f"It is the median of {counted(row['steady'], 'interval')} with no prefill and no idle time.",
                    ),
                    caveats=log.identity.caveats,
                    ids={INTERVALS: [typical["id"]]},
                )


class KvCacheFull(Rule[ServerLoad]):
    """Requests wait for room in the KV cache."""

    name = "kv-cache-full"

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        for log in server.logs:
            row = log.row
            if fullest := row["fullest"]:
                preempted = ", and running requests were preempted" if row["preemptions"] else ""
                yield Finding(
                    rule=self.name,
                    subject=server.subject,
                    severity="warning" if row["full"] >= LASTING_SHARE * row["busy"] else "info",
                    message=f"The KV cache was full in {row['full']:,} of {_busy(row)}: up to "
                    f"{fullest['waiting'] or 0:,} requests waited while {fullest['running']:,} ran{preempted}.",
                    next_step=advise(log.identity.setup.runtime, "kv-cache-full", MORE_CACHE),
                    ids={INTERVALS: [fullest["id"]]},
                )


class EagerMode(Rule[ServerLoad]):
    """Decode runs without CUDA graphs."""

    name = "eager-mode"

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        for log in server.logs:
            row = log.row
            if eager := row["least_eager"]:
                yield Finding(
                    rule=self.name,
                    subject=server.subject,
                    severity="warning" if eager["running"] <= SMALL_BATCH else "info",
                    message=f"Decode ran without CUDA graphs in {row['eager']:,} of {_busy(row)}, at batches of "
                    f"{eager['running']:,} and up.",
                    likely_cause="Graphs are off, or the batch is above the largest that was captured.",
                    next_step=advise(
                        log.identity.setup.runtime, "eager-mode", "Capture graphs for such batches{graphs}."
                    ),
                    ids={INTERVALS: [eager["id"]]},
                )


class Drafting(Rule[ServerLoad]):
    """What drafts gain at the largest batch, where that is least. It is poor if it would be flagged without them."""

    def __init__(self, is_poor: bool) -> None:
        self.is_poor, self.name = is_poor, POOR_DRAFTING if is_poor else DRAFTING_GAIN

    def findings(self, server: ServerLoad) -> Iterator[Finding]:
        tests = (one for one in server.loads if one.drafts)
        batches: list[tuple[float, LoadTest | ServerLog, Row, Kind]] = [
            *(
                (one.decoding / replicas_of(one.identity), one, one.row, LOADS)
                for one in tests
                if one.decoding
            ),
            *(
                (one.typical["running"], one, one.typical, INTERVALS)
                for one in server.logs
                if one.typical and one.drafts
            ),
        ]
        for batch, one, row, kind in sorted(batches, key=lambda each: -each[0]):
            is_described = one.identity.deployments and one.is_judged and not (one.is_slow or one.suspicion)
            if is_described and one.request and one.expected and one.without_drafts.is_slow == self.is_poor:
                steps = Workload.of("decode", 1, one.request.mean_context, max(round(batch), 1), float("nan"))
                share = row["output_tps"] / one.expected.expected_tps
                finding = gain_finding(one.identity, replica_deployments(one.identity)[0], steps, row, share)
                if self.is_poor and (plain := one.without_drafts.expected):
                    tps, usual = rate(row["output_tps"]), expected_range(plain)
                    slow = f"Throughput is {tps}, where {usual} is expected without drafts."
                    finding = replace(finding, severity="warning", message=f"{slow} {finding.message}")
                yield replace(finding, rule=self.name, subject=server.subject, ids={kind: [row["id"]]})
                return


SERVING_RULES: tuple[Rule[ServerLoad], ...] = (
    FailedRequests(),
    ThroughputAboveCeiling(),
    KvCacheFull(),
    Queueing(),
    EagerMode(),
    ThroughputBelowRoofline(),
    FallsBehind(),
    Drafting(is_poor=True),
    Drafting(is_poor=False),
    *NOTICE_RULES,  # last, so that a finding with figures gives the words
)


def _standing(identity: Identity, tps: float, expected: PredictedLoad) -> str:
    if not identity.deployments:
        return f"which is slow {identity.possible.words}: even the slowest reaches {expected_range(expected)}"
    return (
        f"{percent(tps / expected.ceiling_tps)} of its ceiling, where {expected_range(expected)} is expected"
    )


def _ids(loads: Sequence[LoadTest]) -> dict[Kind, list[str]]:
    return {LOADS: [load.row["id"] for load in loads]}


def _busy(totals: Row) -> str:
    return counted(max(totals["busy"], totals["full"]), "busy interval")
