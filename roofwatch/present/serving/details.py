"""A sweep of load tests or a server's log in full: the same on the page, in `check` and in reports."""

from collections.abc import Mapping, Sequence
from typing import Any

from estimator.serving.load import load_assumptions
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.serving.expected import replica_deployments
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.servers import ServerLog, over_time
from roofwatch.diagnose.serving.sweeps import LoadSweep, load_sweeps
from roofwatch.diagnose.serving.targets import USUAL_TARGET, Target, highest_load, objections, times_of_load
from roofwatch.present import charts
from roofwatch.present.document import Block, Bullets, Chart, Column, Folded, Heading, Table, Text
from roofwatch.present.results import CapacityResult
from roofwatch.present.serving.standing import sweep_titles
from roofwatch.wording import counted, figure, rate

MOST_IN_A_DOCUMENT = 6
MOST_ROWS_SHOWN = 40
STRETCHES_LISTED = 8
MOST_REASONS = 5
_STATE_CHARTS = {
    "Requests": {"running": "Running", "waiting": "Waiting"},
    "KV cache in use": {"kv_cache_share": "KV cache"},
    "Output (tokens/s)": {"output_tps": "Output"},
}


def serving_blocks(diagnosis: Diagnosis, keep_repeats: bool = False) -> list[Block]:
    measured, serving, target = diagnosis.measured, diagnosis.serving, diagnosis.target
    sweeps, blocks = load_sweeps(serving.loads, keep_repeats), list[Block]()
    for sweep, title in zip(
        sweeps[:MOST_IN_A_DOCUMENT], sweep_titles(sweeps, measured.log_name), strict=False
    ):
        blocks += [Heading(title), *load_sweep_blocks(measured, sweep, target or USUAL_TARGET)]
    for server in serving.servers[:MOST_IN_A_DOCUMENT]:
        blocks += [Heading(server_title(measured, server)), *server_blocks(measured, server)]
    if unshown := len(sweeps[MOST_IN_A_DOCUMENT:]) + len(serving.servers[MOST_IN_A_DOCUMENT:]):
        blocks.append(Text(f"Not shown: {counted(unshown, 'more set-up')} under load.", muted=True))
    return blocks


def capacity_in_brief(diagnosis: Diagnosis) -> list[Block]:
    """A sweep of loads was run to learn this, and so was any test that is given a target."""
    sweeps = [
        one
        for one in load_sweeps(diagnosis.serving.loads, keep_repeats=True)
        if diagnosis.target or one.loads[1:]
    ]
    return _most_load(sweeps[0], diagnosis.target or USUAL_TARGET) if len(sweeps) == 1 else []


def capacity_results(diagnosis: Diagnosis) -> list[CapacityResult]:
    sweeps, target = load_sweeps(diagnosis.serving.loads), diagnosis.target or USUAL_TARGET
    return [
        CapacityResult(
            subject=title,
            max_ttft_ms=target.ttft_ms,
            max_tpot_ms=target.tpot_ms,
            **{key: best and best.row[key] for key in ("max_concurrency", "request_rate", "output_tps")},
            is_met=bool(best),
            message=_capacity(sweep, target),
        )
        for sweep, title in zip(sweeps, sweep_titles(sweeps, diagnosis.measured.log_name), strict=True)
        for best in [highest_load(sweep, target)]
    ]


def server_title(measured: Measurements, server: ServerLog) -> str:
    subject = server.identity.title if server.identity.setup.model else None
    intervals = counted(server.row["intervals"], "interval")
    return " · ".join(filter(None, [subject, measured.log_name(server.row["log_id"]), intervals]))


def load_sweep_blocks(measured: Measurements, sweep: LoadSweep, target: Target) -> list[Block]:
    blocks = _most_load(sweep, target)
    if any(load.user_tps and load.row["output_tps"] for load in sweep.loads):
        blocks.append(
            Chart("Throughput against each user's speed", lambda: charts.serving.sweep_chart(sweep))
        )
    blocks.append(_load_table(measured, sweep.loads))
    for deployment in replica_deployments(sweep.first.identity)[:1]:
        method = (
            "A test is compared with the prediction for as many requests as were in the server at a time. The band "
            "around the expected curve is its 80% range."
        )
        blocks.append(Folded("Assumptions", [Bullets([method, *load_assumptions(deployment)])]))
    return blocks


def server_blocks(measured: Measurements, server: ServerLog) -> list[Block]:
    bins = over_time(measured, server)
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
    rows = [[bin_[key] for key in columns] for bin_ in over_time(measured, server, STRETCHES_LISTED)]
    return [*blocks, Table("intervals", list(columns.values()), rows).without_empty_columns()]


def _state_chart(bins: Sequence[dict[str, Any]], title: str, names: Mapping[str, str]) -> Chart:
    return Chart(f"{title} over time", lambda: charts.serving.state_chart(bins, title, names))


def _most_load(sweep: LoadSweep, target: Target) -> list[Block]:
    timed = [load for load in sweep.loads if not target.untimed(times_of_load(load))]
    statistic = "p99" if all(load.row["ttft_ms_p99"] for load in timed) else "p99 or median"
    return [Text(_capacity(sweep, target), lead=f"Within a {statistic} {target}:")] if timed else []


def _capacity(sweep: LoadSweep, target: Target) -> str:
    """Words it with the reason for each load that was passed over, up to the first heavier one that is too slow."""
    sentences, is_past = ["none of the tested loads."], True
    if best := highest_load(sweep, target):
        rates = f"{rate(best.row['output_tps'])} and {figure(best.requests_per_s)} requests/s"
        sentences, is_past = [f"up to {best.offered}, at {rates}."], False
    for load in sweep.loads:
        is_past = is_past or load is best
        if reasons := objections(load, target):
            sentences.append(f"At {load.offered}, {' and '.join(reasons)}.")
            if is_past and target.misses(times_of_load(load)):
                break
    if best and best.offered == sweep.loads[-1].offered:
        sentences.append("No heavier load was tested.")
    return " ".join(sentences[: 1 + MOST_REASONS])


def _load_table(measured: Measurements, loads: Sequence[LoadTest]) -> Table:
    """Tests at one load are told apart by where they stand."""
    is_repeated = len({load.offered for load in loads}) < len(loads)
    are_logs_several = len({load.row["log_id"] for load in loads}) > 1
    columns = [
        Column("Log"),
        Column("Line", "count"),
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
        is_open = not load.is_paced  # or it could give no more than it was asked for
        predicted = (expected.expected_tps, expected.ceiling_tps) if expected and is_open else (None, None)
        in_place = (
            (None, None)
            if row["output_tps"]
            else (row["total_tps"], row["duration_s"] and 1000 * row["duration_s"])
        )
        times = (load.ttft_ms, row["ttft_ms_p99"], row["tpot_ms_p99"])
        rows.append(
            [
                measured.log_name(row["log_id"]) if is_repeated and are_logs_several else None,
                row["line"] if is_repeated else None,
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
