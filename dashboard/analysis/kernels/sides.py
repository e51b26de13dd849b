"""The profile that a side of a comparison is, if it is just one."""

from dataclasses import replace

from dashboard.analysis.kernels.profiles import Profile
from dashboard.analysis.kernels.study import study_of
from dashboard.analysis.regressions.groups import SideInput


def only_profile(side: SideInput) -> list[Profile]:
    (own, values), (condition, parameters) = side.side.sql(), side.selection.sql()
    query = f"SELECT DISTINCT log_id FROM kernels WHERE {own} AND {condition} LIMIT 2"
    logs = tuple(row["log_id"] for row in side.workspace.rows(query, values + parameters))
    profiles = study_of(side.workspace, replace(side.selection, log=logs)).profiles if len(logs) == 1 else []
    return profiles if len(profiles) == 1 else []
