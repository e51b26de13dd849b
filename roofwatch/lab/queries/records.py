"""Stored records as rows, in the order in which they were stored and printed."""

from typing import Any

from ingest.records import Kind
from roofwatch.diagnose.notices import NoticesByLog, notices_by_log
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection


def measurements_in(
    workspace: Workspace, kind: Kind, selection: Selection, most: int | None = None
) -> list[dict[str, Any]]:
    condition, parameters = selection.sql()
    return workspace.rows(
        f"FROM {kind.name} WHERE {condition} ORDER BY stored_at, log_id, byte_offset, position LIMIT ?",
        [*parameters, most],
    )


def count_in(workspace: Workspace, kind: Kind, selection: Selection) -> int:
    condition, parameters = selection.sql()
    return int(workspace.value(f"SELECT count(*) FROM {kind.name} WHERE {condition}", parameters))


def notices_without_runs(workspace: Workspace, selection: Selection) -> NoticesByLog:
    """Those that hold for no run, load test or interval. They have no set-up, so a filter on one leaves them out."""
    if selection != Selection(log=selection.log, as_of=selection.as_of):
        return {}
    condition, parameters = Selection(log=selection.log).sql()
    holds_for_none = " AND ".join(
        f"""NOT EXISTS (FROM {table} own WHERE own.log_id = notices.log_id
            AND own.line BETWEEN notices.first_line AND coalesce(notices.last_line, own.line))"""
        for table in ("runs", "loads", "intervals")
    )
    query = f"FROM notices WHERE {condition} AND {holds_for_none}"
    return {
        log_id: notices
        for log_id, notices in notices_by_log(workspace.rows(query, parameters)).items()
        if log_id in workspace.logs
        and (not selection.as_of or workspace.logs[log_id]["stored_at"] <= selection.as_of)
    }
