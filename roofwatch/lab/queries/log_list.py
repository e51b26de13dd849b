"""The stored logs, with what was read from each."""

from datetime import UTC
from typing import Any

from ingest.errors import UnusableInput
from ingest.records import MEASUREMENT_KINDS
from roofwatch.lab.cache.workspace import Workspace

_NAMES = {"formats": "format", "labels": "label", "setups": "if(kind = 'kernels', NULL, title)"}


def log_list(workspace: Workspace) -> list[dict[str, Any]]:
    """The latest first. A log is listed once the workspace has surveyed or judged it."""
    return workspace.memo.get("log list", lambda: _log_list(workspace))


def id_of(workspace: Workspace, id_or_name: str) -> str:
    """A log may go by its name, unless several have it. Anything else is taken for an id."""
    named = [log_id for log_id, log in workspace.logs.items() if id_or_name in (log["name"], log["title"])]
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
    counts = ", ".join(
        f"coalesce(sum(count) FILTER (kind = '{kind.name}'), 0)::BIGINT AS {kind.name}"
        for kind in MEASUREMENT_KINDS
    )
    by_id = {
        row["log_id"]: row
        for row in workspace.rows(f"""
        SELECT log_id, {counts} FROM held_logs LEFT JOIN contents USING (log_id) GROUP BY log_id""")
    }
    for key, name in _NAMES.items():
        names = workspace.columns(
            f"""SELECT log_id, list(name) AS names FROM (SELECT DISTINCT log_id, {name} AS name
                FROM contents JOIN identities USING (identity_id) WHERE name IS NOT NULL) GROUP BY log_id"""
        )
        of_logs = dict(zip(names["log_id"], names["names"], strict=True))
        for log_id, row in by_id.items():
            row[key] = sorted(of_logs.get(log_id, ()))
    fields = ("log_id", "name", "title", "stored_at", "size_bytes", "line_count", "is_sample", "warnings")
    return [
        {field: log[field] for field in fields}
        | {"stored_at": log["stored_at"].replace(tzinfo=UTC)}
        | by_id[log_id]
        for log_id, log in reversed(workspace.logs.items())
        if log_id in by_id
    ]
