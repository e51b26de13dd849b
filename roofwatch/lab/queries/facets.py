"""The values that a view can be filtered by."""

from collections.abc import Iterable

from estimator.vocabulary.backends import backend_title
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import FACETS, UNKNOWN

_OF_CONTENTS = [facet for facet in FACETS if facet not in ("commit", "setup")]


def facet_titles(workspace: Workspace, table: str, facet: str) -> dict[str, str]:
    """Titles by the value that goes in a link, for one kind of measurement."""
    if facet not in _OF_CONTENTS:
        return workspace.memo.get(("facet", table, facet), lambda: _queried_titles(workspace, table, facet))
    values = workspace.memo.get("facets", lambda: _values_by_kind(workspace)).get(table, {}).get(facet, ())
    if facet == "log":
        holding = set(values)
        return {log_id: log["title"] for log_id, log in reversed(workspace.logs.items()) if log_id in holding}
    spell = backend_title if facet == "backend" else str
    return {value: spell(value) for value in sorted(values)}


def _values_by_kind(workspace: Workspace) -> dict[str, dict[str, list[str]]]:
    of_logs = {"log", "label"}

    def by_kind(facets: Iterable[str], source: str) -> str:
        lists = (f"list(DISTINCT coalesce({FACETS[facet]}, '{UNKNOWN}')) AS {facet}" for facet in facets)
        return f"(SELECT kind, {', '.join(lists)} FROM {source} GROUP BY kind)"

    # A model is offered by its own name and by that of its catalog entry.
    named = (
        "(FROM identities UNION ALL SELECT * REPLACE (shape AS model) FROM identities WHERE shape <> model)"
    )
    identity_ids = f"(SELECT DISTINCT kind, identity_id FROM contents) JOIN {named} USING (identity_id)"
    rows = workspace.rows(
        f"FROM {by_kind(of_logs, 'contents')} JOIN {by_kind(set(_OF_CONTENTS) - of_logs, identity_ids)} USING (kind)"
    )
    return {row["kind"]: row for row in rows}


def _queried_titles(workspace: Workspace, table: str, facet: str) -> dict[str, str]:
    if facet == "commit":
        title, source = "NULL", table
    else:
        title = "min(concat_ws(' · ', title, runtime, nullif(settings, '')))"
        source = f"identities WHERE identity_id IN (SELECT DISTINCT identity_id FROM contents WHERE kind = '{table}')"
    rows = workspace.rows(
        f"""SELECT coalesce({FACETS[facet]}, '{UNKNOWN}') AS id, {title} AS title
            FROM {source} GROUP BY {FACETS[facet]} ORDER BY 2, 1"""
    )
    return {row["id"]: row["title"] or row["id"] for row in rows}
