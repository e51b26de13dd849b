"""What marking a log or a run as healthy records, and how the mark follows a correction of its runs."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np

from estimator.calibration.baseline import SHALLOW_TOKENS, Baseline
from ingest.dates import now
from ingest.errors import UnusableInput
from ingest.records.arrays import RowIndexes, groups
from ingest.records.base import log_id_of
from roofwatch.diagnose.catalog import HealthyMark, MachineBaseline
from roofwatch.diagnose.measurements import Only
from roofwatch.diagnose.runs.cases import judged_sets
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection
from roofwatch.lab.user_data.user_catalog import save_healthy, stored_catalog
from roofwatch.lab.view import StoredMeasurements
from roofwatch.wording import counted

HALF_WIDTH_DEVIATIONS = 1.9  # 80% of a normal distribution lies within this many median deviations


class MarkWithEffects(NamedTuple):
    mark: HealthyMark
    effects: list[str]


def marking_of(workspace: Workspace, id_: str) -> MarkWithEffects:
    """`id_` is a log's or a run's."""
    marking = _marking(workspace, id_, now())
    if marking is None:
        raise UnusableInput(f"No stored run, and no log with runs, has the id or name {id_!r}.")
    if not marking.mark.baselines:
        raise UnusableInput(
            f"Nothing in {marking.mark.title} can be marked as healthy. A run needs a model, a quantisation and "
            "a device, and a speed that is judged and under its ceiling."
        )
    return marking


def renew_marks(workspace: Workspace) -> None:
    """Call it after any change to what stored runs are. A mark none of whose runs count is kept, with no effect."""
    if not (marks := stored_catalog(workspace.store).healthy):
        return
    workspace.refresh(only=[log_id_of(mark.id) for mark in marks])
    renewed = []
    for mark in marks:
        marking = _marking(workspace, mark.id, mark.marked_at or now())
        current = marking.mark if marking else mark.model_copy(update={"baselines": ()})
        if _speeds(current) != _speeds(mark):
            renewed.append(current)
    if renewed:
        save_healthy(workspace.store, renewed)


def _speeds(mark: HealthyMark) -> list[str]:
    """Gives them without the widths, which depend a little on the mark itself."""
    return sorted(each.model_dump_json(exclude={"baseline": {"half_width"}}) for each in mark.baselines)


def _marking(workspace: Workspace, id_: str, marked_at: datetime) -> MarkWithEffects | None:
    log_id = log_id_of(id_)
    rows = workspace.rows(
        "SELECT identity_id, min(line) AS line FROM runs WHERE log_id = $1 AND $2 IN (id, log_id) GROUP BY identity_id",
        [log_id, id_],
    )
    if not rows:
        return None
    baselines: list[MachineBaseline] = []
    slow = 0
    measured = StoredMeasurements(workspace, Selection(as_of=marked_at))
    only = Only([log_id], [row["identity_id"] for row in rows])
    for run_set in judged_sets(measured, only):
        runs = run_set.columns
        is_meant = (
            runs["in_view"]
            & ((runs["id"] == id_) | (id_ == log_id))
            & run_set.included
            & ~run_set.speculative
        )
        machine = run_set.identity.names()["machine"]
        usable = [is_meant & phase.judged & (phase.tps <= phase.ceiling_tps) for phase in run_set.phases]
        for phase, is_usable in zip(run_set.phases, usable, strict=True):
            own = _baselines(run_set, phase, np.flatnonzero(is_usable))
            baselines += [MachineBaseline(machine=machine, baseline=baseline) for baseline in own]
        slow += np.any(
            [usable[i] & (phase.tps < phase.alarm_tps) for i, phase in enumerate(run_set.phases)], 0
        ).sum()
    title = workspace.log_name(log_id) + (f", line {rows[0]['line']:,}" if id_ != log_id else "")
    mark = HealthyMark(id=id_, title=title, baselines=tuple(baselines), marked_at=marked_at)
    effects = [
        f"Old and new runs on {machine} are compared with the speeds in {title}."
        for machine in machines_of(mark)
    ]
    if slow:
        effects.append(
            f"{counted(slow, 'run')} flagged as too slow will count as healthy. Make sure that is right."
        )
    return MarkWithEffects(mark, effects)


def machines_of(mark: HealthyMark) -> list[str]:
    titles = (
        each.machine or f"any {each.baseline.deployment.device.name} with no machine name"
        for each in mark.baselines
    )
    return list(dict.fromkeys(titles))


def _baselines(run_set: RunSet, phase: PhaseRuns, rows: RowIndexes) -> Iterator[Baseline]:
    """Gives one for each batch size, and each doubling of the length and of the context.

    These are finer than the bands of like work, as predictions are drawn between them.
    """
    deployment = run_set.identity.deployment
    if deployment is None or not rows.size:
        return
    lengths = phase.tokens[rows] if phase.name == "prefill" else np.ones(rows.size)
    doublings = np.rint(np.log2([lengths, SHALLOW_TOKENS + phase.context[rows]]))
    for like in groups(*doublings, phase.sequences[rows]):
        alike = rows[like]
        shares = np.log(phase.tps[alike] / phase.expected_tps[alike])
        middle = np.argsort(shares, kind="stable")[alike.size // 2]
        row = alike[middle]
        yield Baseline(
            deployment=deployment,
            phase=phase.name,
            tokens=round(phase.tokens[row]),
            depth=round(phase.depth[row]),
            sequences=round(phase.sequences[row]),
            tps=phase.tps[row],
            runs=alike.size,
            # From the median deviation, so that a few slow runs among them do not excuse later ones.
            half_width=HALF_WIDTH_DEVIATIONS * float(np.median(np.abs(shares - shares[middle]))),
        )
