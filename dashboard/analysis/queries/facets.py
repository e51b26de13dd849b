"""The values that a view can be filtered by."""

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import FACETS, UNKNOWN
from estimator.backends import backend_title


def facet_titles(workspace: Workspace, table: str, facet: str) -> dict[str, str]:
    """Titles by the value that goes in a link, from the workspace's `runs` or `kernels`."""
    return workspace.remembered(("facet", table, facet), lambda: _titles(workspace, table, facet))


def _titles(workspace: Workspace, table: str, facet: str) -> dict[str, str]:
    contents = f"(FROM contents WHERE kind = '{table}')"
    if facet == "log":
        holding = {row["log_id"] for row in workspace.rows(f"SELECT DISTINCT log_id FROM {contents}")}
        return {log_id: log["title"] for log_id, log in reversed(workspace.logs.items()) if log_id in holding}
    title = "min(concat_ws(' · ', title, runtime, nullif(settings, '')))"
    sources = {"commit": table, "label": contents}
    source = sources.get(facet, f"cohorts WHERE cohort IN (SELECT DISTINCT cohort FROM {contents})")
    rows = workspace.rows(
        f"""SELECT coalesce({FACETS[facet]}, '{UNKNOWN}') AS id, {title if facet == "setup" else "NULL"} AS title
            FROM {source} GROUP BY {FACETS[facet]} ORDER BY 2, 1"""
    )
    spell = backend_title if facet == "backend" else str
    return {row["id"]: row["title"] or spell(row["id"]) for row in rows}
