"""Many requests, as in a server's log."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.latency import (
    METRIC_TITLES,
    PERCENTILES,
    Axis,
    LatencyMetric,
    latency_over,
    slowest_requests,
)
from dashboard.analysis.queries.selection import Selection
from dashboard.reports.charts.latency import percentile_chart
from dashboard.reports.document import Block, Chart, Column, Folded, Heading, Link, Table, Text
from dashboard.reports.runs.findings import quoted_lines

MOST_SETUPS_LISTED = 100


def latency_summary(setups: Sequence[dict[str, Any]]) -> list[Block]:
    columns = [
        Column(f"{name} {'median' if percentile == 50 else f'p{percentile}'} (ms)", "figure")
        for name in ("Prefill", "Token")
        for percentile in PERCENTILES
    ]
    rows = [
        [setup["title"], setup["requests"], *setup["prefill_ms"], *setup["token_ms"], setup["settings"]]
        for setup in setups[:MOST_SETUPS_LISTED]
    ]
    note = (
        "Prefill is the time for the prompt tokens that were evaluated, and Token the time per generated token. "
        f"A 95th percentile needs {PERCENTILES[95]} requests and a 99th {PERCENTILES[99]}. "
        f"The {MOST_SETUPS_LISTED} busiest set-ups are listed."
    )
    all_columns = [Column("Set-up"), Column("Requests", "count"), *columns, Column("Settings")]
    return [Table("latency", all_columns, rows), Text(note, muted=True)]


def latency_detail(workspace: Workspace, selection: Selection, setup: dict[str, Any]) -> list[Block]:
    own_ids = (id_ for id_ in setup["setup_ids"] if id_ in selection.setup or not selection.setup)
    selection = replace(selection, setup=tuple(own_ids))
    axes: tuple[Axis, ...] = ("time" if setup["is_timed"] else "order", "prompt")
    bins = {axis: latency_over(workspace, selection, axis) for axis in axes}
    blocks: list[Block] = []
    for metric, title in METRIC_TITLES.items():
        if slowest := slowest_requests(workspace, selection, metric):
            blocks.append(Heading(title))
            blocks += [
                Chart(f"{title} by {axis}", partial(percentile_chart, bins[axis], metric, axis))
                for axis in axes
            ]
            quote = quoted_lines(workspace.store, [[request["id"] for request in slowest]])[0]
            blocks += [
                Text("", lead="The slowest requests"),
                _slowest_table(workspace, slowest, metric),
                Folded("Their lines", quote),
            ]
    return blocks


def _slowest_table(workspace: Workspace, requests: Sequence[dict[str, Any]], metric: LatencyMetric) -> Table:
    return Table(
        f"slowest-{metric}",
        [
            Column(f"{METRIC_TITLES[metric]} (ms)", "figure"),
            Column("Prompt (tokens)", "count"),
            Column("Generated (tokens)", "count"),
            Column("Overlapped"),
            Column("Log"),
            Column("Line", "count"),
            Column("Run", "link"),
        ],
        [
            [
                *(request[key] for key in (metric, "prompt_tokens", "generated_tokens")),
                "yes" if request["overlapped"] else "no",
                workspace.log_name(request["log_id"]),
                request["line"],
                Link("", "run", {"run": request["id"]}),
            ]
            for request in requests
        ],
    )
