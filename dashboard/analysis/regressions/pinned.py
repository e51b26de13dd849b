"""Which series of a pinned view are a prefix of the live view's, so that they share its settled steps."""

from collections.abc import Collection
from datetime import datetime

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.regressions.steps import MOST_UNSETTLED_RUNS
from dashboard.analysis.regressions.timeline import Since


def tails_of_prefixes(workspace: Workspace, as_of: datetime, series: Collection[int]) -> Since:
    """For each that has only had runs appended since `as_of`, a time from which its unsettled runs are all read."""
    rows = workspace.rows(
        f"""WITH parts AS (
                SELECT series, first_at, last_at, stored_at <= ? AS is_pinned,
                    sum(count * is_pinned::INT) OVER (PARTITION BY series ORDER BY first_at DESC) AS runs_from_here
                FROM series_parts WHERE NOT excluded AND series IN (SELECT unnest(?::UBIGINT[])))
            SELECT series,
                coalesce(max(first_at) FILTER (runs_from_here >= {MOST_UNSETTLED_RUNS}), min(first_at)) AS start
            FROM parts GROUP BY series
            -- Of runs measured at the same time, the one stored later goes last.
            HAVING min(first_at) FILTER (NOT is_pinned) >= max(last_at) FILTER (is_pinned)""",
        [as_of, list(series)],
    )
    return {row["series"]: row["start"] for row in rows}
