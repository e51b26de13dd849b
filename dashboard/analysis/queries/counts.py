"""Counts of a view's runs, by cohort, log and verdict."""

from dashboard.analysis.cache.log_summaries import RUN_COUNTS_SQL
from dashboard.analysis.queries.selection import Selection


def run_counts(selection: Selection) -> tuple[str, list[object]]:
    """A relation with the columns of `run_counts` and `cohorts`, without excluded runs, and its parameters."""
    condition, parameters = selection.sql()
    if selection.cuts_through_logs:
        counts = f"(WITH runs AS (FROM main.runs WHERE {condition}) {RUN_COUNTS_SQL})"
        return f"(FROM {counts} JOIN cohorts USING (cohort) WHERE NOT excluded)", parameters
    return f"(FROM run_counts JOIN cohorts USING (cohort) WHERE NOT excluded AND {condition})", parameters
