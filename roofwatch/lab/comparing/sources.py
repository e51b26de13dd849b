"""A side of a comparison from the store, or from logs that were just read."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.records.base import TimeUnit
from ingest.sources import Source, Unreadable
from ingest.store.logs import take_in
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.kernels.judgement import judge_kernels
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.comparing.sides import MERGE_BASE, NotStored, merge_base_of, side_of_ref, stored_side
from roofwatch.lab.queries.filter_flags import selection_of
from roofwatch.lab.user_data.user_catalog import scratch_store
from roofwatch.lab.view import StoredMeasurements


def stored_source(
    workspace: Workspace | None,
    word: str,
    filters: Mapping[str, Any],
    commit: str | None = None,
    new: SideInput | None = None,
) -> SideInput:
    """`commit` is what the word means in git. `new` is the other side, if this is the base."""
    if workspace is None:
        raise UnusableInput(
            f"{word!r} is not a file or folder, and there is no store to look in. --db names one."
        )
    selection = selection_of(workspace, **filters)
    try:
        side = stored_side(workspace, word)
    except NotStored:
        if new and MERGE_BASE in (word, commit):
            side, note = merge_base_of(workspace, new.side, selection)
            return SideInput(side.name(workspace), workspace, side, selection, notes=(note,))
        if not commit:
            raise
        side = side_of_ref(workspace, word, commit)
    return SideInput(side.name(workspace), workspace, side, selection)


def read_source(
    name: str,
    sources: Iterable[Source | Unreadable],
    overrides: Edit,
    known: UserCatalog,
    time_unit: TimeUnit | None,
) -> SideInput:
    """It goes through a store in memory, so that its series are those that stored logs would have."""
    scratch = scratch_store(known)
    intake = take_in(scratch, sources, overrides, time_unit)
    notes = [f"{skipped.name}: {skipped.reason}" for skipped in intake.skipped]
    if not intake.read:
        raise UnusableInput("\n".join(notes))
    for receipt in intake.read:
        notes += [f"{receipt.name}:{warning.line or ''}: {warning.message}" for warning in receipt.warnings]
    return SideInput(name, Workspace.of(scratch), notes=tuple(notes), skipped=tuple(intake.skipped))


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
