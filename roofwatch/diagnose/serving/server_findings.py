"""Findings from a server's periodic lines. An idle interval counts for nothing."""

from collections.abc import Iterator
from functools import partial

from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.runs.rules.advice import advise
from roofwatch.diagnose.serving.load_findings import MORE_CACHE, SLOW_NEXT_STEP
from roofwatch.diagnose.serving.servers import ServerLog
from roofwatch.wording import counted, expected_range, percent, rate

LASTING_SHARE = 0.1  # of the busy intervals; less is a peak
LEAST_CAPPED = 3
SMALL_BATCH = 32  # above it, launching kernels takes little of a step


def server_findings(server: ServerLog) -> Iterator[Finding]:
    row, runtime = server.row, server.identity.setup.runtime
    finding = partial(Finding, subject=server.identity.title)
    busy = counted(max(row["busy"], row["full"]), "busy interval")
    if fullest := row["fullest"]:
        preempted = ", and running requests were preempted" if row["preemptions"] else ""
        yield finding(
            rule="kv-cache-full",
            severity="warning" if row["full"] >= LASTING_SHARE * row["busy"] else "info",
            message=f"The KV cache was full in {row['full']:,} of {busy}: up to {fullest['waiting'] or 0:,} requests "
            f"waited while {fullest['running']:,} ran{preempted}.",
            next_step=advise(runtime, "kv-cache-full", MORE_CACHE),
            interval_ids=[fullest["id"]],
        )
    if row["capped"] >= LEAST_CAPPED:
        queue = row["longest_queue"]
        yield finding(
            rule="queueing",
            severity="warning" if row["capped"] >= LASTING_SHARE * row["busy"] else "info",
            message=f"In {row['capped']:,} of {busy}, up to {queue['waiting']:,} requests waited behind a batch of "
            f"{queue['running']:,}, though the KV cache had room.",
            likely_cause="The server's batch limit.",
            next_step=advise(runtime, "queueing", "Raise it{max-batch}."),
            interval_ids=[queue["id"]],
        )
    if eager := row["least_eager"]:
        yield finding(
            rule="eager-mode",
            severity="warning" if eager["running"] <= SMALL_BATCH else "info",
            message=f"Decode ran without CUDA graphs in {row['eager']:,} of {busy}, at batches of "
            f"{eager['running']:,} and up.",
            likely_cause="Graphs are off, or the batch is above the largest that was captured.",
            next_step=advise(runtime, "eager-mode", "Capture graphs for such batches{graphs}."),
            interval_ids=[eager["id"]],
        )
    if server.is_slow and (typical := server.typical) and (expected := server.expected):
        yield finding(
            rule="throughput-below-roofline",
            severity="warning",
            message=f"A batch of {typical['running']:,} decodes at {rate(typical['output_tps'])}, "
            f"{percent(typical['output_tps'] / expected.ceiling_tps)} of its ceiling, where "
            f"{expected_range(expected)} is expected.",
            next_step=SLOW_NEXT_STEP,
            evidence=(
                f"It is the median of {counted(row['steady'], 'interval')} with no prefill and no idle time.",
            ),
            caveats=server.identity.caveats,
            interval_ids=[typical["id"]],
        )
