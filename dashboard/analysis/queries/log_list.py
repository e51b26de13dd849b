"""The stored logs, with what was read from each."""

from datetime import UTC
from typing import Any

from dashboard.analysis.cache.workspace import Workspace
from ingest.errors import UnusableInput
from ingest.records import LogWarning


def log_list(workspace: Workspace) -> list[dict[str, Any]]:
    """The latest first."""
    return workspace.remembered("log list", lambda: _log_list(workspace))


def warnings_of(workspace: Workspace, log_id: str) -> list[LogWarning]:
    with workspace.store.reading() as cursor:
        rows = cursor.execute("SELECT line, message FROM log_warnings WHERE log_id = ? ORDER BY 1", [log_id])
        return [LogWarning(line=line, message=message) for line, message in rows.fetchall()]


def id_of(workspace: Workspace, id_or_name: str) -> str:
    """A log may go by its name, unless several have it. Anything else is taken for an id."""
    named = [log_id for log_id, log in workspace.logs.items() if log["name"] == id_or_name]
    if len(named) > 1:
        raise UnusableInput(
            f"{len(named)} logs are named {id_or_name}. Give an id; `roofwatch logs` lists them."
        )
    return named[0] if named else id_or_name


def stored_log(workspace: Workspace, id_or_name: str) -> dict[str, Any]:
    log_id = id_of(workspace, id_or_name)
    for log in log_list(workspace):
        if log["log_id"] == log_id:
            return log
    raise UnusableInput(f"No log has the id or name {id_or_name!r}. `roofwatch logs` lists them.")


def _log_list(workspace: Workspace) -> list[dict[str, Any]]:
    contents = workspace.rows(
        """SELECT log_id, sum(runs)::BIGINT AS runs, sum(kernels)::BIGINT AS kernels,
               list_sort(list(DISTINCT format)) AS formats, list_sort(list_distinct(list(label))) AS labels,
               list_sort(list_distinct(list(title) FILTER (runs > 0))) AS setups
           FROM (SELECT log_id, format, label, cohort, count(*) AS runs, 0 AS kernels FROM judged_runs GROUP BY ALL
                 UNION ALL SELECT log_id, format, label, cohort, 0, count(*) FROM timed_kernels GROUP BY ALL)
           JOIN cohorts USING (cohort) GROUP BY log_id"""
    )
    by_id = {row["log_id"]: row | {"setups": row["setups"] or []} for row in contents}
    nothing = {"runs": 0, "kernels": 0, "formats": [], "labels": [], "setups": []}
    fields = ("log_id", "name", "stored_at", "size_bytes", "line_count", "is_sample", "warnings")
    return [
        {field: log[field] for field in fields}
        | {"stored_at": log["stored_at"].replace(tzinfo=UTC)}
        | by_id.get(log_id, nothing)
        for log_id, log in reversed(workspace.logs.items())
    ]
