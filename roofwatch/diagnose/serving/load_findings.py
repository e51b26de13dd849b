"""Findings about the load tests of one set-up. Each rule quotes its worst test."""

from collections.abc import Iterator, Sequence
from functools import partial

from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise
from roofwatch.diagnose.serving.expected import server_setting
from roofwatch.diagnose.serving.loads import MOST_FAILED_SHARE, LoadTest
from roofwatch.wording import counted, duration, expected_range, figure, percent, rate

CRITICAL_SHARE = 0.25
NEAR_LIMIT = 0.8
MORE_CACHE = "Give the cache more memory{cache-memory}, or halve its size{smaller-cache}."
SLOW_NEXT_STEP = (
    "Check in the server's start-up log that CUDA graphs are on and that all GPUs are used, and that the client "
    "is not the limit. Then compare one client's TPOT with the expected."
)


def load_findings(loads: Sequence[LoadTest]) -> Iterator[Finding]:
    for rule, fired, badness in (
        (_failed, [one for one in loads if one.failed_share], lambda one: one.failed_share),
        (_above_ceiling, [one for one in loads if one.is_above_ceiling], lambda one: one.share),
        (_queueing, [one for one in loads if one.is_queued], lambda one: (not one.is_burst, one.ttft_ms)),
        (_behind, [one for one in loads if one.is_behind], lambda one: -one.row["request_rate"]),
        (_slow, [one for one in loads if one.is_slow], lambda one: -one.share),
    ):
        if fired := sorted(fired, key=badness, reverse=True):
            identity, ids = fired[0].identity, [one.row["id"] for one in fired]
            yield rule(fired, partial(Finding, subject=identity.title, load_ids=ids))


def _failed(loads: Sequence[LoadTest], finding: "partial[Finding]") -> Finding:
    load = loads[0]
    return finding(
        rule="failed-requests",
        severity="warning" if load.failed_share > MOST_FAILED_SHARE else "info",
        message=f"{load.failures} in the test at {load.offered}, whose figures leave them out.",
        next_step="Find their errors in the server's log, and run the test again.",
    )


def _above_ceiling(loads: Sequence[LoadTest], finding: "partial[Finding]") -> Finding:
    load = loads[0]
    assert load.expected is not None
    return finding(
        rule="above-ceiling",
        severity="warning",
        message=f"Throughput at {load.offered} is {rate(load.row['output_tps'])}, which is over this set-up's "
        f"ceiling of {figure(load.expected.ceiling_tps)}.",
        next_step="Check the device count, the quantisation and the model, and whether it decodes speculatively.",
        caveats=load.identity.caveats,
    )


def _queueing(loads: Sequence[LoadTest], finding: "partial[Finding]") -> Finding:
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
    fewer = f"For a TTFT that measures prefill, test with at most {counted(max(int(decoding), 1), 'client')}."
    return finding(
        rule="queueing",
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


def _behind(loads: Sequence[LoadTest], finding: "partial[Finding]") -> Finding:
    """Quotes the lightest load, which is where the server's limit lies."""
    load = loads[0]
    limit, in_server = load.row["max_concurrency"], load.in_server or 0
    is_held_back = limit and in_server >= NEAR_LIMIT * limit
    return finding(
        rule="falls-behind",
        severity="warning",
        message=f"Only {figure(load.requests_per_s)} of the {load.offered} that were offered were served.",
        likely_cause=f"The client sends at most {limit:,} requests at once, and the wait for that is in no latency."
        if is_held_back
        else None,
        next_step="Raise the client's limit, or offer less."
        if is_held_back
        else "Offer less, or add GPUs or replicas. If the TTFT stayed short, check that the client is not the limit.",
        evidence=(
            f"The test ran {duration(load.overrun_s)} longer than sending its requests takes, which is more than "
            "the last ones need to finish.",
        ),
    )


def _slow(loads: Sequence[LoadTest], finding: "partial[Finding]") -> Finding:
    load = loads[0]
    expected, request, tps = load.expected, load.request, load.row["output_tps"]
    assert expected is not None
    assert request is not None
    message = (
        f"Throughput at {load.offered} is {rate(tps)}, {percent(tps / expected.ceiling_tps)} of its ceiling, where "
        f"{expected_range(expected)} is expected."
    )
    if load.is_paced:
        message = f"At {load.offered}, requests take {figure(1 / load.share)} times as long as expected."
    times = (("TPOT", load.tpot_ms, expected.tpot_ms), ("TTFT", load.ttft_ms, expected.ttft_ms))
    return finding(
        rule="throughput-below-roofline",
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
