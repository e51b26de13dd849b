"""Many requests, as in a server's log."""

from collections.abc import Sequence
from functools import partial

from ingest.records.arrays import Row
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.runs.latency import (
    METRIC_TITLES,
    PERCENTILES,
    SLOWEST_LISTED,
    Latency,
    LatencyAxis,
    LatencyMetric,
    Requests,
)
from roofwatch.diagnose.serving.targets import Target, times_of_requests
from roofwatch.present import charts
from roofwatch.present.document import Block, Chart, Column, Deferred, Folded, Heading, Link, Table, Text
from roofwatch.present.findings import quoted_lines
from roofwatch.present.results import LatencyResult, Percentiles
from roofwatch.wording import counted, duration

MOST_SERVERS_SHOWN = 100
MOST_SERVERS_IN_AN_ANSWER = 6
_NOTE = (
    "End to end is prefill plus generation; time spent waiting for a slot is not in the log. "
    f"A 95th percentile needs {PERCENTILES[95]} requests and a 99th {PERCENTILES[99]}."
)
_SHORT_TITLES: dict[LatencyMetric, str] = {
    "total_ms": "End to end",
    "prefill_ms": "Prefill",
    "token_ms": "Per token",
}


def latency_title(measured: Measurements, latency: Latency) -> str:
    names = measured.identities[latency.identity_ids[0]].columns
    log_name = latency.log_id and measured.log_name(latency.log_id)
    return " · ".join(filter(None, [log_name, names["title"], names["machine"]]))


def latency_result(measured: Measurements, latency: Latency) -> LatencyResult:
    figures = {
        metric: dict(zip(Percentiles.model_fields, (*times.percentiles_ms, times.most_ms), strict=True))
        for metric, times in latency.times.items()
    }
    return LatencyResult.model_validate(
        {"subject": latency_title(measured, latency), "requests": latency.requests, **figures}
    )


def latency_in_brief(diagnosis: Diagnosis) -> list[Block]:
    measured, servers, target = diagnosis.measured, diagnosis.latencies, diagnosis.target
    columns = [
        Column("Time"),
        *(Column(title, "duration") for title in (*map(_statistic, PERCENTILES), "slowest")),
    ]
    blocks: list[Block] = []
    for server in servers[:MOST_SERVERS_IN_AN_ANSWER]:
        rows = [
            [_SHORT_TITLES[metric], *times.percentiles_ms, times.most_ms]
            for metric, times in server.times.items()
            if times.count
        ]
        facts = [counted(server.requests, "request"), _settings(measured, server) if servers[1:] else ""]
        blocks += [
            Text(f"({', '.join(filter(None, facts))})", lead=latency_title(measured, server)),
            *target_blocks(server, target),
            Table("latency", columns, rows).without_empty_columns(),
        ]
    if unshown := len(servers[MOST_SERVERS_IN_AN_ANSWER:]):
        blocks.append(Text(f"Not shown: {counted(unshown, 'more set-up')}.", muted=True))
    return [Heading("Latency"), *blocks, Text(_NOTE, muted=True)] if blocks else []


def targets_in_brief(diagnosis: Diagnosis) -> list[Block]:
    servers = diagnosis.latencies if diagnosis.target else []
    return target_blocks(servers[0], diagnosis.target) if len(servers) == 1 else []


def target_blocks(server: Latency, target: Target) -> list[Block]:
    times = times_of_requests(server)
    if not target or target.untimed(times):
        return []
    figures = " and ".join(f"{name} is {duration((times[name] or 0) / 1000)}" for name in target.limits_ms)
    basis = ", in the slowest request" * (server.requests < PERCENTILES[99])
    return [
        Text(f"{'no' if target.misses(times) else 'yes'}. {figures}{basis}.", lead=f"Within a p99 {target}:")
    ]


def _statistic(percentile: int) -> str:
    return "median" if percentile == 50 else f"p{percentile}"


def latency_summary(measured: Measurements, servers: Sequence[Latency]) -> list[Block]:
    columns = [
        Column(f"{name} {_statistic(percentile)}", "duration")
        for name in _SHORT_TITLES.values()
        for percentile in PERCENTILES
    ]
    rows = [
        [
            latency_title(measured, server),
            server.requests,
            *(time_ms for metric in _SHORT_TITLES for time_ms in server.times[metric].percentiles_ms),
            _settings(measured, server),
        ]
        for server in servers
    ]
    all_columns = [Column("Set-up"), Column("Requests", "count"), *columns, Column("Settings")]
    table = Table("latency", all_columns, rows, MOST_SERVERS_SHOWN).without_empty_columns()
    return [Heading("All set-ups"), table, Text(_NOTE, muted=True)]


def latency_detail(measured: Measurements, server: Latency) -> list[Block]:
    requests = Requests(measured, server)

    def chart(metric: LatencyMetric, axis: LatencyAxis) -> Chart:
        return Chart(
            f"{METRIC_TITLES[metric]} by {axis}",
            lambda: charts.latency.percentile_chart(requests.over(axis, metric), metric, axis),
        )

    def slowest(metric: LatencyMetric) -> list[Block]:
        rows = requests.slowest(metric)
        return [
            _slowest_table(measured, rows, metric),
            *quoted_lines(measured, [[row["id"] for row in rows]])[0],
        ]

    blocks = _headline(server, requests)
    for metric in METRIC_TITLES:
        if count := server.times[metric].count:
            blocks += [
                chart(metric, "time" if requests.is_timed else "order"),
                Folded("By prompt length", [chart(metric, "prompt")]),
                Folded(f"The {min(count, SLOWEST_LISTED)} slowest", Deferred(partial(slowest, metric))),
            ]
    return blocks


def _headline(server: Latency, requests: Requests) -> list[Block]:
    def usual(metric: LatencyMetric) -> str:
        median, p95, _ = server.times[metric].percentiles_ms
        return duration((median or 0) / 1000) + (f" (p95 {duration(p95 / 1000)})" if p95 else "")

    printed = [metric for metric in METRIC_TITLES if server.times[metric].count]
    facts = [f"{counted(server.requests, 'request')} in {counted(requests.logs, 'log')}."]
    if requests.cached:
        facts.append(f"{requests.cached:,} reused cached prompt tokens.")
    if requests.overlapping:
        facts.append(f"{requests.overlapping:,} ran beside another request.")
    facts += [
        f"{METRIC_TITLES[metric]} covers only the {count:,} that print one."
        for metric in printed
        if (count := server.times[metric].count) < server.requests
    ]
    medians = "; ".join(f"{_SHORT_TITLES[metric].lower()} {usual(metric)}" for metric in printed)
    return [
        Text(f"{medians or 'no request prints a time'}.", lead="The median request:"),
        Text(" ".join(facts), muted=True),
    ]


def _slowest_table(measured: Measurements, requests: Sequence[Row], metric: LatencyMetric) -> Table:
    return Table(
        f"slowest-{metric}",
        [
            Column(METRIC_TITLES[metric], "duration"),
            Column("Prompt evaluated (tokens)", "count"),
            Column("Cached (tokens)", "count"),
            Column("Generated (tokens)", "count"),
            Column("Overlapped"),
            Column("Log"),
            Column("Line", "count"),
            Column("Run", "link"),
        ],
        [
            [
                *(request[key] for key in (metric, "prompt_tokens", "depth", "generated_tokens")),
                "yes" if request["overlapped"] else "no",
                measured.log_name(request["log_id"]),
                request["line"],
                Link("", "run", {"run": request["id"]}),
            ]
            for request in requests
        ],
    )


def _settings(measured: Measurements, latency: Latency) -> str:
    return measured.identities[latency.identity_ids[0]].settings_text
