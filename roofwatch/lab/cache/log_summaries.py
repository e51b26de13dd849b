"""Tables that spare a question the reading of every run. Each is a query of the views, grouped by log at least."""

from roofwatch.lab.cache.commits import LOG_COMMITS_SQL
from roofwatch.lab.cache.series_parts import SERIES_PARTS_SQL

RUN_COUNTS_SQL = """
    SELECT log_id, label, stored_at, identity_id, excluded, prefill_skip_reason, decode_skip_reason, flagged, rules <> '' AS has_fired,
        coalesce(prefill_tps, decode_tps) IS NOT NULL AS has_rate, count(*) AS runs, sum(lost_s) AS lost_s
    FROM runs GROUP BY ALL"""

LOG_SUMMARIES = {
    "series_parts": SERIES_PARTS_SQL,
    "run_counts": RUN_COUNTS_SQL,
    "log_commits": LOG_COMMITS_SQL,
}
