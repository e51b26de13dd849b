"""The profile that a side of a comparison is, if it is just one."""

from dataclasses import replace

from roofwatch.diagnose.kernels.judgement import judge_kernels
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.view import StoredMeasurements


def only_profile(side: SideInput) -> list[Profile]:
    (own, values), (condition, parameters) = side.side.sql(), side.selection.sql()
    query = f"""SELECT log_id, count(details ->> 'profile_row') AS profile_rows FROM kernels
        WHERE {own} AND {condition} GROUP BY log_id LIMIT 2"""
    logs = side.workspace.rows(query, values + parameters)
    if len(logs) != 1 or not logs[0]["profile_rows"]:
        return []
    profiles = judge_kernels(
        StoredMeasurements(side.workspace, replace(side.selection, log=(logs[0]["log_id"],)))
    ).results.profiles
    return profiles if len(profiles) == 1 else []
