"""Counts of a view's runs, by identity_id, log and verdict."""

from roofwatch.lab.cache.log_summaries import RUN_COUNTS_SQL
from roofwatch.lab.selection import Selection


def run_counts(selection: Selection) -> tuple[str, list[object]]:
    """A relation with the columns of `run_counts` and `identity_ids`, without excluded runs, and its parameters."""
    condition, parameters = selection.sql()
    if selection.cuts_through_logs:
        counts = f"(WITH runs AS (FROM main.runs WHERE {condition}) {RUN_COUNTS_SQL})"
        return f"(FROM {counts} JOIN identities USING (identity_id) WHERE NOT excluded)", parameters
    return (
        f"(FROM run_counts JOIN identities USING (identity_id) WHERE NOT excluded AND {condition})",
        parameters,
    )
