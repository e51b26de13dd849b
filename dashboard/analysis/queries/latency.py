"""Percentiles of many requests. A request is a run that counts both its prompt and its reply."""

from typing import Any, Literal

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection

Rows = list[dict[str, Any]]
LatencyMetric = Literal["prefill_ms", "token_ms"]
Axis = Literal["time", "order", "prompt"]

METRIC_TITLES: dict[LatencyMetric, str] = {
    "prefill_ms": "Prefill time",
    "token_ms": "Time per generated token",
}
# A percentile, and the fewest requests of which it is more than the slowest one.
PERCENTILES = {50: 1, 95: 20, 99: 100}
LEAST_REQUESTS = 2
MOST_BINS = 60
SLOWEST_LISTED = 10

_REQUESTS = """(SELECT *, 1000 * prompt_tokens / prefill_tps AS prefill_ms, 1000 * sequences / decode_tps AS token_ms
    FROM runs WHERE prompt_tokens IS NOT NULL AND generated_tokens IS NOT NULL AND NOT excluded AND {})"""


def latency_by_setup(workspace: Workspace, selection: Selection) -> Rows:
    """The busiest first. Each metric is a list, in the order of PERCENTILES."""
    condition, parameters = selection.sql()
    query = f"""SELECT * FROM (
            SELECT alike, count(*) AS requests, {_percentiles("prefill_ms")}, {_percentiles("token_ms")},
                bool_and(measured_at_origin <> 'ingest') AND min(measured_at) < max(measured_at) AS is_timed
            FROM {_REQUESTS.format(condition)} GROUP BY alike HAVING requests >= {LEAST_REQUESTS})
        JOIN (SELECT alike, title, settings, list_sort(list(DISTINCT setup_id)) AS setup_ids FROM cohorts GROUP BY ALL)
            USING (alike)
        ORDER BY requests DESC, title, alike"""
    return workspace.remembered(("latency", selection), lambda: workspace.rows(query, parameters))


def latency_over(workspace: Workspace, selection: Selection, axis: Axis) -> Rows:
    """Time and order get bins of equal counts, enough for a 99th percentile where that leaves several."""
    condition, parameters = selection.sql()
    requests = _REQUESTS.format(condition)
    count = workspace.value(f"SELECT count(*) FROM {requests}", parameters)
    per_bin = max(least for least in PERCENTILES.values() if least == 1 or count >= 4 * least)
    bins = max(1, min(MOST_BINS, count // per_bin))
    in_order = "OVER (ORDER BY measured_at, log_id, byte_offset)"
    x, bin_ = {
        "time": ("epoch_ms(measured_at)", f"ntile({bins}) {in_order}"),
        "order": (f"row_number() {in_order}", f"ntile({bins}) {in_order}"),
        "prompt": ("greatest(prompt_tokens, 1)", "round(2 * log2(greatest(prompt_tokens, 1)))"),
    }[axis]
    return workspace.rows(
        f"""SELECT median(x) AS x, count(*) AS requests, {_percentiles("prefill_ms")}, {_percentiles("token_ms")}
            FROM (SELECT {x} AS x, {bin_} AS bin, prefill_ms, token_ms FROM {requests}) GROUP BY bin ORDER BY 1""",
        parameters,
    )


def slowest_requests(workspace: Workspace, selection: Selection, metric: LatencyMetric) -> Rows:
    condition, parameters = selection.sql()
    return workspace.rows(
        f"""SELECT id, log_id, line, prompt_tokens, generated_tokens, prefill_ms, token_ms, overlapped
            FROM {_REQUESTS.format(condition)} WHERE {metric} IS NOT NULL
            ORDER BY {metric} DESC, id LIMIT {SLOWEST_LISTED}""",
        parameters,
    )


def _percentiles(metric: LatencyMetric) -> str:
    all_of_them = f"quantile_cont({metric}, {[percentile / 100 for percentile in PERCENTILES]})"
    kept = (
        f"if(count({metric}) >= {least}, {all_of_them}[{place}], NULL)"
        for place, least in enumerate(PERCENTILES.values(), start=1)
    )
    return f"[{', '.join(kept)}] AS {metric}"
