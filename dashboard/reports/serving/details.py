"""A sweep of load tests or a server's log in full: the same on the page, in `check` and in reports."""

from collections.abc import Mapping, Sequence
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.serving.expected import replica_deployments
from dashboard.analysis.serving.loads import LoadTest
from dashboard.analysis.serving.served import served_in
from dashboard.analysis.serving.servers import ServerLog, over_time
from dashboard.analysis.serving.sweeps import USUAL_TARGET, LoadSweep, Target, load_sweeps
from dashboard.analysis.wording import counted, duration, figure, rate
from dashboard.reports import charts
from dashboard.reports.document import Block, Bullets, Chart, Column, Folded, Heading, Table, Text
from estimator.serving.load import load_assumptions

MOST_IN_A_DOCUMENT = 6
MOST_ROWS_SHOWN = 40
STRETCHES_LISTED = 8
_STATE_CHARTS = {
    "Requests": {"running": "Running", "waiting": "Waiting"},
    "KV cache in use": {"kv_cache_share": "KV cache"},
    "Output (tokens/s)": {"output_tps": "Output"},
}


def serving_blocks(workspace: Workspace, selection: Selection, target: Target = USUAL_TARGET) -> list[Block]:
    served = served_in(workspace, selection)
    sweeps, blocks = load_sweeps(served.loads), list[Block]()
    for sweep in sweeps[:MOST_IN_A_DOCUMENT]:
        blocks += [Heading(sweep_title(workspace, sweep)), *sweep_blocks(sweep, target)]
    for server in served.servers[:MOST_IN_A_DOCUMENT]:
        blocks += [Heading(server_title(workspace, server)), *server_blocks(workspace, selection, server)]
    if unshown := len(sweeps[MOST_IN_A_DOCUMENT:]) + len(served.servers[MOST_IN_A_DOCUMENT:]):
        blocks.append(Text(f"Not shown: {counted(unshown, 'more set-up')} under load.", muted=True))
    return blocks


def sweep_title(workspace: Workspace, sweep: LoadSweep) -> str:
    row, request = sweep.first.row, sweep.request
    sizes = request and f"{request.prompt_tokens:,.0f} tokens in, {request.generated_tokens:,.0f} out"
    subject = row["title"] if row["model"] else workspace.log_name(row["log_id"])
    return " · ".join(filter(None, [subject, row["label"], sizes, counted(len(sweep.loads), "load test")]))


def server_title(workspace: Workspace, server: ServerLog) -> str:
    subject = server.identity.title if server.identity.setup.model else None
    intervals = counted(server.row["intervals"], "interval")
    return " · ".join(filter(None, [subject, workspace.log_name(server.row["log_id"]), intervals]))


def sweep_blocks(sweep: LoadSweep, target: Target) -> list[Block]:
    blocks = _most_load(sweep.loads, target)
    if any(load.user_tps and load.row["output_tps"] for load in sweep.loads):
        blocks.append(
            Chart("Throughput against each user's speed", lambda: charts.serving.sweep_chart(sweep))
        )
    blocks.append(_load_table(sweep.loads))
    for deployment in replica_deployments(sweep.first.identity)[:1]:
        method = (
            "A test is compared with the prediction for as many requests as were in the server at a time. The band "
            "around the expected curve is its 80% range."
        )
        blocks.append(Folded("Assumptions", [Bullets([method, *load_assumptions(deployment)])]))
    return blocks


def server_blocks(workspace: Workspace, selection: Selection, server: ServerLog) -> list[Block]:
    bins = over_time(workspace, selection, server)
    blocks: list[Block] = [_state_chart(bins, title, names) for title, names in _STATE_CHARTS.items()]
    if server.row["replicas"] > 1:
        blocks.append(Text(f"Figures are for one of {server.row['replicas']:,} replicas.", muted=True))
    columns = {
        "line": Column("From line", "count"),
        "minutes": Column("Minute", "figure"),
        "running": Column("Running", "count"),
        "waiting": Column("Waiting", "count"),
        "kv_cache_share": Column("KV cache", "percent"),
        "output_tps": Column("Output (tokens/s)", "figure"),
    }
    rows = [
        [bin_[key] for key in columns] for bin_ in over_time(workspace, selection, server, STRETCHES_LISTED)
    ]
    return [*blocks, Table("intervals", list(columns.values()), rows).without_empty_columns()]


def _state_chart(bins: Sequence[dict[str, Any]], title: str, names: Mapping[str, str]) -> Chart:
    return Chart(f"{title} over time", lambda: charts.serving.state_chart(bins, title, names))


def _most_load(loads: Sequence[LoadTest], target: Target) -> list[Block]:
    timed = [(load, misses) for load in loads if (misses := target.misses(load)) is not None]
    if not timed:
        return []
    statistic = "p99" if all(load.row["ttft_ms_p99"] for load, _ in timed) else "p99 or median"
    lead = f"Within a {statistic} TTFT of {target.ttft_ms:,g} ms and TPOT of {target.tpot_ms:,g} ms:"
    met = [load for load, misses in timed if not misses and not load.failed_share]
    best = max(met, key=lambda load: load.row["output_tps"] or 0, default=None)
    text = "none of the tested loads."
    if best:
        text = f"up to {best.offered}, at {rate(best.row['output_tps'])} and {figure(best.requests_per_s)} requests/s."
    heavier = timed[[load for load, _ in timed].index(best) + 1 :] if best else timed
    if missed := next(((load, misses) for load, misses in heavier if misses), None):
        times = " and ".join(f"{name} is {duration(ms / 1000)}" for name, ms in missed[1].items())
        text += f" At {missed[0].offered}, {times}."
    elif not heavier:
        text += " No heavier load was tested."
    return [Text(text, lead=lead)]


def _load_table(loads: Sequence[LoadTest]) -> Table:
    columns = [
        Column("Load"),
        Column("Output (tokens/s)", "figure"),
        Column("Expected", "figure"),
        Column("Ceiling", "figure"),
        Column("Each user", "figure"),
        Column("Batch", "figure"),
        Column("TTFT median", "duration"),
        Column("TTFT p99", "duration"),
        Column("TPOT p99", "duration"),
        Column("With prompts (tokens/s)", "figure"),
        Column("Duration", "duration"),
        Column("Failed", "count"),
    ]
    rows = []
    for load in loads:
        row, expected = load.row, load.expected
        # At a rate that the server keeps up with, it could give no more than it was asked for.
        is_open = expected and not (row["request_rate"] and not load.is_queued)
        predicted = (expected.expected_tps, expected.ceiling_tps) if expected and is_open else (None, None)
        in_place = (
            (None, None)
            if row["output_tps"]
            else (row["total_tps"], row["duration_s"] and 1000 * row["duration_s"])
        )
        times = (load.ttft_ms, row["ttft_ms_p99"], row["tpot_ms_p99"])
        rows.append(
            [
                load.offered,
                row["output_tps"],
                *predicted,
                load.user_tps,
                load.decoding,
                *times,
                *in_place,
                row["failed_requests"] or None,
            ]
        )
    return Table("loads", columns, rows, MOST_ROWS_SHOWN).without_empty_columns()
