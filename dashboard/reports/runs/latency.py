"""Many requests, as in a server's log."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.latency import (
    METRIC_TITLES,
    PERCENTILES,
    SLOWEST_LISTED,
    Axis,
    LatencyMetric,
    latency_over,
    narrowed_to,
    slowest_requests,
)
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.wording import counted, duration
from dashboard.reports.charts.latency import percentile_chart
from dashboard.reports.document import Block, Chart, Column, Deferred, Folded, Heading, Link, Table, Text
from dashboard.reports.runs.findings import quoted_lines

MOST_SERVERS_SHOWN = 100
_SHORT_TITLES: dict[LatencyMetric, str] = {
    "total_ms": "End to end",
    "prefill_ms": "Prefill",
    "token_ms": "Per token",
}


def server_title(workspace: Workspace, server: dict[str, Any]) -> str:
    log_name = server["log_id"] and workspace.log_name(server["log_id"])
    return " · ".join(filter(None, [log_name, server["title"], server["machine"]]))


def latency_summary(workspace: Workspace, servers: Sequence[dict[str, Any]]) -> list[Block]:
    columns = [
        Column(f"{name} {'median' if percentile == 50 else f'p{percentile}'}", "duration")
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
    note = (
        "End to end is prefill plus generation; time spent waiting for a slot is not in the log. "
        f"A 95th percentile needs {PERCENTILES[95]} requests and a 99th {PERCENTILES[99]}."
    )
    table = Table("latency", all_columns, rows, MOST_SERVERS_SHOWN).without_empty_columns()
    return [Heading("All set-ups"), table, Text(note, muted=True)]


def latency_detail(workspace: Workspace, selection: Selection, server: dict[str, Any]) -> list[Block]:
    selection = narrowed_to(selection, server)
    bins = cache(partial(latency_over, workspace, selection))

    def chart(metric: LatencyMetric, axis: Axis) -> Chart:
        return Chart(f"{METRIC_TITLES[metric]} by {axis}", lambda: percentile_chart(bins(axis), metric, axis))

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
