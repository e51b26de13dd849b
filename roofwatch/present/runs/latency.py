"""Many requests, as in a server's log."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from roofwatch.diagnose.serving.targets import Target, times_of_requests
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.latency import (
    METRIC_TITLES,
    PERCENTILES,
    SLOWEST_LISTED,
    LatencyAxis,
    LatencyMetric,
    latency_over,
    narrowed_to,
    slowest_requests,
)
from roofwatch.lab.selection import Selection
from roofwatch.present import charts
from roofwatch.present.document import Block, Chart, Column, Deferred, Folded, Heading, Link, Table, Text
from roofwatch.present.runs.findings import quoted_lines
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


def server_title(workspace: Workspace, server: dict[str, Any]) -> str:
    log_name = server["log_id"] and workspace.log_name(server["log_id"])
    return " · ".join(filter(None, [log_name, server["title"], server["machine"]]))


def latency_json(workspace: Workspace, server: dict[str, Any]) -> dict[str, Any]:
    return {"subject": server_title(workspace, server), "requests": server["requests"]} | {
        metric: dict(zip(map(_statistic, PERCENTILES), server[metric], strict=True))
        | {"max": server[f"most_{metric}"]}
        for metric in METRIC_TITLES
    }


def latency_in_brief(workspace: Workspace, servers: Sequence[dict[str, Any]], target: Target) -> list[Block]:
    columns = [
        Column("Time"),
        *(Column(title, "duration") for title in (*map(_statistic, PERCENTILES), "slowest")),
    ]
    blocks: list[Block] = []
    for server in servers[:MOST_SERVERS_IN_AN_ANSWER]:
        measured = [metric for metric in METRIC_TITLES if server[f"with_{metric}"]]
        rows = [[_SHORT_TITLES[metric], *server[metric], server[f"most_{metric}"]] for metric in measured]
        facts = [counted(server["requests"], "request"), server["settings"] if servers[1:] else ""]
        blocks += [
            Text(f"({', '.join(filter(None, facts))})", lead=server_title(workspace, server)),
            *target_blocks(server, target),
            Table("latency", columns, rows).without_empty_columns(),
        ]
    if unshown := len(servers[MOST_SERVERS_IN_AN_ANSWER:]):
        blocks.append(Text(f"Not shown: {counted(unshown, 'more set-up')}.", muted=True))
    return [Heading("Latency"), *blocks, Text(_NOTE, muted=True)] if blocks else []


def target_blocks(server: dict[str, Any], target: Target) -> list[Block]:
    times = times_of_requests(server)
    if not target or target.untimed(times):
        return []
    figures = " and ".join(f"{name} is {duration((times[name] or 0) / 1000)}" for name in target.limits_ms)
    basis = ", in the slowest request" * (server["requests"] < PERCENTILES[99])
    return [
        Text(f"{'no' if target.misses(times) else 'yes'}. {figures}{basis}.", lead=f"Within a p99 {target}:")
    ]


def _statistic(percentile: int) -> str:
    return "median" if percentile == 50 else f"p{percentile}"


def latency_summary(workspace: Workspace, servers: Sequence[dict[str, Any]]) -> list[Block]:
    columns = [
        Column(f"{name} {_statistic(percentile)}", "duration")
        for name in _SHORT_TITLES.values()
        for percentile in PERCENTILES
    ]
    rows = [
        [
            server_title(workspace, server),
            server["requests"],
            *(time_ms for metric in _SHORT_TITLES for time_ms in server[metric]),
            server["settings"],
        ]
        for server in servers
    ]
    all_columns = [Column("Set-up"), Column("Requests", "count"), *columns, Column("Settings")]
    table = Table("latency", all_columns, rows, MOST_SERVERS_SHOWN).without_empty_columns()
    return [Heading("All set-ups"), table, Text(_NOTE, muted=True)]


def latency_detail(workspace: Workspace, selection: Selection, server: dict[str, Any]) -> list[Block]:
    selection = narrowed_to(selection, server)
    bins = cache(partial(latency_over, workspace, selection))

    def chart(metric: LatencyMetric, axis: LatencyAxis) -> Chart:
        return Chart(
            f"{METRIC_TITLES[metric]} by {axis}",
            lambda: charts.latency.percentile_chart(bins(axis), metric, axis),
        )

    def slowest(metric: LatencyMetric) -> list[Block]:
        requests = slowest_requests(workspace, selection, metric)
        quote = quoted_lines(workspace.store, [[request["id"] for request in requests]])[0]
        return [_slowest_table(workspace, requests, metric), *quote]

    blocks = _headline(server)
    for metric in METRIC_TITLES:
        if count := server[f"with_{metric}"]:
            blocks += [
                chart(metric, "time" if server["is_timed"] else "order"),
                Folded("By prompt length", [chart(metric, "prompt")]),
                Folded(f"The {min(count, SLOWEST_LISTED)} slowest", Deferred(partial(slowest, metric))),
            ]
    return blocks


def _headline(server: dict[str, Any]) -> list[Block]:
    def usual(metric: LatencyMetric) -> str:
        median, p95, _ = server[metric]
        return duration(median / 1000) + (f" (p95 {duration(p95 / 1000)})" if p95 else "")

    measured = [metric for metric in METRIC_TITLES if server[f"with_{metric}"]]
    facts = [f"{counted(server['requests'], 'request')} in {counted(server['logs'], 'log')}."]
    if server["cached"]:
        facts.append(f"{server['cached']:,} reused cached prompt tokens.")
    if server["overlapping"]:
        facts.append(f"{server['overlapping']:,} ran beside another request.")
    facts += [
        f"{METRIC_TITLES[metric]} covers only the {count:,} that print one."
        for metric in measured
        if (count := server[f"with_{metric}"]) < server["requests"]
    ]
    medians = "; ".join(f"{_SHORT_TITLES[metric].lower()} {usual(metric)}" for metric in measured)
    return [
        Text(f"{medians or 'no request prints a time'}.", lead="The median request:"),
        Text(" ".join(facts), muted=True),
    ]


def _slowest_table(workspace: Workspace, requests: Sequence[dict[str, Any]], metric: LatencyMetric) -> Table:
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
                workspace.log_name(request["log_id"]),
                request["line"],
                Link("", "run", {"run": request["id"]}),
            ]
            for request in requests
        ],
    )
