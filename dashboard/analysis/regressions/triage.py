"""Finds the step that each stored mark belongs to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.regressions.measurements import Metric
from dashboard.analysis.regressions.shifts import Shift
from dashboard.user_data.marks import Mark

MarksByRun = Mapping[tuple[str, str], Sequence[Mark]]  # by kind and the id of a nearby run


def read_marks(workspace: Workspace) -> MarksByRun:
    def read() -> MarksByRun:
        marks = defaultdict(list)
        for mark in workspace.marks:
            for run_id in mark.nearby_ids:
                marks[mark.kind, run_id].append(mark)
        return dict(marks)

    return workspace.remembered("triage", read)


def marks_of(stored: MarksByRun, metric: Metric, shifts: Sequence[Shift]) -> list[Mark]:
    """One for each step of a series. A stored mark goes to the nearest step alone, and hides no new one."""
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
