"""Percentiles of many requests. A request is a run that counts both its prompt and its reply."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.by_setup import Rows, rows_by_setup
from roofwatch.lab.selection import Selection

LatencyMetric = Literal["prefill_ms", "token_ms", "total_ms"]
LatencyAxis = Literal["time", "order", "prompt"]

METRIC_TITLES: dict[LatencyMetric, str] = {
    "total_ms": "End-to-end latency",
    "prefill_ms": "Prefill time",
    "token_ms": "Time per generated token",
}
# A percentile, and the fewest requests of which it is more than the slowest one.
PERCENTILES = {50: 1, 95: 20, 99: 100}
LEAST_REQUESTS = 2
MOST_BINS = 60
SLOWEST_LISTED = 10

# A prompt that is cached but for its last token has a time and no prefill rate. A reply of one token is
# sampled from the prompt's pass, and takes no time of its own.
_REQUESTS = """(SELECT *, coalesce(1000 * prompt_tokens / prefill_tps, ttft_ms) AS prefill_ms,
        1000 * sequences / decode_tps AS token_ms,
        prefill_ms + coalesce(1000 * generated_tokens / decode_tps, if(generated_tokens <= 1, 0, NULL)) AS total_ms
    FROM runs WHERE prompt_tokens IS NOT NULL AND generated_tokens IS NOT NULL AND NOT excluded AND {})"""


def latency_by_server(
    workspace: Workspace, selection: Selection, least_requests: int = LEAST_REQUESTS
) -> Rows:
    """A row for each set-up, the busiest first. Each metric is a list, in the order of PERCENTILES.

    Logs that do not name both model and device may be of different servers, so each has a row and its `log_id`.
    """
    return workspace.remembered(
        ("latency", selection, least_requests),
        lambda: sorted(
            rows_by_setup(
                workspace, f"latency {least_requests}", selection, partial(_servers_sql, least_requests)
            ),
            key=lambda row: (-row["requests"], row["title"], row["canonical_setup"], row["log_id"] or ""),
        ),
    )


def _servers_sql(least_requests: int, condition: str) -> str:
    timed = ", ".join(
        f"count({name}) AS with_{name}, max({name}) AS most_{name}, "
        f"arg_max(id, ({name}, id)) FILTER ({name} IS NOT NULL) AS slowest_{name}"
        for name in METRIC_TITLES
    )
    return f"""SELECT * RENAME own_log AS log_id FROM (
            SELECT canonical_setup, if(model IS NULL OR device IS NULL, log_id, NULL) AS own_log,
                count(*) AS requests, count(DISTINCT log_id) AS logs, {_all_percentiles()}, {timed},
                count(*) FILTER (depth > 0) AS cached, count(*) FILTER (overlapped) AS overlapping,
                bool_and(measured_at_origin <> 'ingest') AND min(measured_at) < max(measured_at) AS is_timed
            FROM {_REQUESTS.format(condition)} GROUP BY canonical_setup, own_log HAVING requests >= {least_requests})
        JOIN (SELECT canonical_setup, title, settings, machine, list_sort(list(DISTINCT setup_id)) AS setup_ids
              FROM identities GROUP BY ALL) USING (canonical_setup)"""


def narrowed_to(selection: Selection, server: dict[str, Any]) -> Selection:
    own_ids = (id_ for id_ in server["setup_ids"] if id_ in selection.setup or not selection.setup)
    return replace(
        selection, setup=tuple(own_ids), log=(server["log_id"],) if server["log_id"] else selection.log
    )


def latency_over(workspace: Workspace, selection: Selection, axis: LatencyAxis) -> Rows:
    """Time and order get bins of equal counts, enough for a 99th percentile where that leaves several."""
    condition, parameters = selection.sql()
    requests = _REQUESTS.format(condition)
    count = workspace.value(f"SELECT count(*) FROM {requests}", parameters)
    per_bin = max(least for least in PERCENTILES.values() if least == 1 or count >= 4 * least)
    # While requests are few enough to draw singly, a median would only hide the slow ones.
    bins = max(1, count if per_bin == 1 else min(MOST_BINS, count // per_bin))
    in_order = "OVER (ORDER BY measured_at, log_id, byte_offset)"
    x, bin_ = {
        "time": ("epoch_ms(measured_at)", f"ntile({bins}) {in_order}"),
        "order": (f"row_number() {in_order}", f"ntile({bins}) {in_order}"),
        "prompt": ("greatest(prompt_tokens, 1)", "round(2 * log2(greatest(prompt_tokens, 1)))"),
    }[axis]
    return workspace.rows(
        f"""SELECT median(x) AS x, count(*) AS requests, {_all_percentiles()}
            FROM (SELECT {x} AS x, {bin_} AS bin, {", ".join(METRIC_TITLES)} FROM {requests})
            GROUP BY bin ORDER BY 1""",
        parameters,
    )


def slowest_requests(workspace: Workspace, selection: Selection, metric: LatencyMetric) -> Rows:
    condition, parameters = selection.sql()
    return workspace.rows(
        f"""SELECT id, log_id, line, prompt_tokens, depth, generated_tokens, overlapped, {metric}
            FROM {_REQUESTS.format(condition)} WHERE {metric} IS NOT NULL
            ORDER BY {metric} DESC, id LIMIT {SLOWEST_LISTED}""",
        parameters,
    )


def _all_percentiles() -> str:
    return ", ".join(map(_percentiles, METRIC_TITLES))


def _percentiles(metric: LatencyMetric) -> str:
    all_of_them = f"quantile_cont({metric}, {[percentile / 100 for percentile in PERCENTILES]})"
    kept = (
        f"if(count({metric}) >= {least}, {all_of_them}[{place}], NULL)"
        for place, least in enumerate(PERCENTILES.values(), start=1)
    )
    return f"[{', '.join(kept)}] AS {metric}"
