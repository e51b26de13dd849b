"""Finds the step that each stored mark belongs to, and tells a new step from one that has moved."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import replace

from ingest.records.base import log_id_of
from ingest.store.database import in_logs
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.metrics import Metric, measurements_sql
from roofwatch.lab.regressions.events import LARGE, Change, Event
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.shifts import Shift, is_undone
from roofwatch.lab.regressions.summaries import SeriesSummary
from roofwatch.lab.user_data.marks import Mark

MarksByRun = Mapping[tuple[str, str], Sequence[Mark]]  # by kind and the id of a nearby run


def marks_of(workspace: Workspace, stepped: Sequence[tuple[Series, Sequence[Shift]]]) -> list[Mark]:
    """One for each step of each of these series, in their order."""
    stored = defaultdict(list)
    for mark in workspace.marks:
        for run_id in mark.nearby_ids:
            stored[mark.kind, run_id].append(mark)
    marks = [mark for series, shifts in stepped for mark in _marks_in(stored, series.metric, shifts)]
    steps = [(series, shift) for series, own in stepped for shift in own]
    shifts = [shift for _, shift in steps]
    if steps and (pooled := workspace.memo.get("pooled marks", lambda: _marks_of_pooled_models(workspace))):
        for index, (series, shift) in enumerate(steps):
            run, mark = shift.first_after, marks[index]
            occasion = _occasion(mark, series.identity, series.workload_key, run.commit or run.at.date())
            marks[index] = mark if mark.marked_at else pooled.get(occasion, mark)
    # A mark on a series that has since been split holds for each part, and then goes its own way.
    taken = set()
    for index in sorted(
        range(len(marks)), key=lambda index: marks[index].run_id not in shifts[index].nearby_ids
    ):
        if marks[index].key in taken:
            place = {"run_id": shifts[index].first_after.id, "nearby_ids": shifts[index].nearby_ids}
            marks[index] = marks[index].model_copy(update=place)
        taken.add(marks[index].key)
    return marks


def reopened(change: Change, summary: SeriesSummary) -> Change:
    """A fix is refuted if the last jobs all came after its mark, and are as slow. So is noise, if the loss is large."""
    mark, shift, jobs = change.mark, change.shift, summary.last_jobs
    is_refutable = mark.status == "fixed" or (mark.status == "noise" and change.reaches(LARGE))
    if (
        not (is_refutable and jobs and mark.marked_at)
        or shift.undone
        or jobs.first_stored_at <= mark.marked_at
    ):
        return change
    if change.slowdown < 0 or any(
        is_undone(shift.before, shift.after, value, summary.level_tolerance) for value in jobs.medians
    ):
        return change
    return replace(change, mark=mark.model_copy(update={"status": "open"}), reopened_from=mark.status)


def new_among(events: Sequence[Event], known_keys: Set[str]) -> list[Event]:
    """Those that need attention and are not known by their mark's key, here or a few runs away."""
    moved = known_keys - {event.mark.key for event in events}
    return [
        event
        for event in events
        if event.needs_attention
        and event.mark.key not in known_keys
        and moved.isdisjoint(f"{event.mark.kind} {run_id}" for run_id in event.mark.nearby_ids)
    ]


def _marks_of_pooled_models(workspace: Workspace) -> dict[Hashable, Mark]:
    """Those made while models of one shape shared a series. Their few nearby runs need not be of every model."""
    marks = [mark for mark in workspace.marks if mark.nearby_ids]
    ids = list({run_id for mark in marks for run_id in mark.nearby_ids})
    query = f"""SELECT metric, id, identity_id, model, workload, commit, measured_at::DATE AS day
        FROM {measurements_sql({mark.kind.partition(" ")[0] for mark in marks})}
        WHERE {in_logs(set(map(log_id_of, ids)))} AND id IN (SELECT unnest(?::VARCHAR[]))"""
    rows = {(row["metric"], row["id"]): row for row in (workspace.rows(query, [ids]) if ids else ())}
    pooled = {}
    for mark in marks:
        metric = mark.kind.partition(" ")[0]
        models = {rows[metric, run_id]["model"] for run_id in mark.nearby_ids if (metric, run_id) in rows}
        if len(models) > 1 and (row := rows.get((metric, mark.run_id))):
            identity = workspace.identities[row["identity_id"]]
            pooled[_occasion(mark, identity, row["workload"], row["commit"] or row["day"])] = mark
    return pooled


def _occasion(mark: Mark, identity: Identity, workload: int | None, commit_or_day: object) -> Hashable:
    names = identity.names() | {"model": identity.shape}
    return mark.kind, *names.values(), identity.settings_text, workload, commit_or_day


def _marks_in(stored: MarksByRun, metric: Metric, shifts: Sequence[Shift]) -> list[Mark]:
    """A stored mark goes to the nearest step alone, and hides no new one."""
    marks, claims = [], []
    for index, shift in enumerate(shifts):
        kind, run_id = f"{metric.name} {'up' if shift.after > shift.before else 'down'}", shift.first_after.id
        marks.append(Mark(kind=kind, run_id=run_id, nearby_ids=shift.nearby_ids))
        for mark in stored.get((kind, run_id), ()):
            claims.append((mark.run_id != run_id, -len(mark.nearby_ids & shift.nearby_ids), index, mark))
    taken: set[object] = set()
    for _, _, index, mark in sorted(claims, key=lambda claim: claim[:3]):
        if taken.isdisjoint((index, mark.key)):
            taken |= {index, mark.key}
            marks[index] = mark
    return marks
