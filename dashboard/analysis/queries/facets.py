"""The values that a view can be filtered by."""

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import FACETS, UNKNOWN


def facet_titles(workspace: Workspace, table: str, facet: str) -> dict[str, str]:
    """Titles by the value that goes in a link, from the workspace's `runs` or `kernels`."""
    return workspace.remembered(("facet", table, facet), lambda: _titles(workspace, table, facet))


def _titles(workspace: Workspace, table: str, facet: str) -> dict[str, str]:
    if facet == "log":
        holding = {row["log_id"] for row in workspace.rows(f"SELECT DISTINCT log_id FROM {table}")}
        return {log_id: log["name"] for log_id, log in reversed(workspace.logs.items()) if log_id in holding}
    title = "concat_ws(' · ', any_value(title), any_value(runtime), nullif(any_value(settings), ''))"
    if facet not in ("label", "commit"):
        table = f"cohorts WHERE cohort IN (SELECT DISTINCT cohort FROM {table})"
    rows = workspace.rows(
        f"""SELECT coalesce({FACETS[facet]}, '{UNKNOWN}') AS id, {title if facet == "setup" else "NULL"} AS title
            FROM {table} GROUP BY {FACETS[facet]} ORDER BY 2, 1"""
    )
    return {row["id"]: row["title"] or row["id"] for row in rows}
