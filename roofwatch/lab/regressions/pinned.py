"""Which series of a pinned view are a prefix of the live view's, so that they share its settled steps."""

from collections.abc import Collection

from roofwatch.lab.regressions.timeline import PLACE_SQL, Place, Since, Timeline
from roofwatch.stats.steps import MOST_UNSETTLED_RUNS

_ENDS_OF_LOGS = """(
    SELECT log_id, stored_at, commit, build, unnest([first_at, measured_at]) AS measured_at FROM log_commits)"""


def tails_of_prefixes(pinned: Timeline, series: Collection[int]) -> Since:
    """For each that has only had runs appended since the pin, a place from which its unsettled runs are all read."""
    rows = pinned.workspace.rows(
        f"""WITH logs AS (
                SELECT log_id, stored_at, min(place) AS first, max(place) AS last
                FROM (SELECT *, struct_pack({PLACE_SQL}) AS place FROM {pinned.placed(_ENDS_OF_LOGS)}) GROUP BY ALL),
            parts AS (
                SELECT series, first, last, stored_at <= ? AS is_pinned,
                    sum(count * is_pinned::INT) OVER (PARTITION BY series ORDER BY first DESC) AS runs_from_here
                FROM series_parts JOIN logs USING (log_id, stored_at)
                WHERE NOT excluded AND series IN (SELECT unnest(?::UBIGINT[])))
            SELECT series, coalesce(max(first) FILTER (runs_from_here >= {MOST_UNSETTLED_RUNS}), min(first)) AS start
            FROM parts GROUP BY series
            -- Of runs in one place, the one stored later goes last.
            HAVING min(first) FILTER (NOT is_pinned) >= max(last) FILTER (is_pinned)""",
        [pinned.selection.as_of, list(series)],
    )
    return {row["series"]: Place(**row["start"]) for row in rows}
