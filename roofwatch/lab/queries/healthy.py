"""What marking a log or a run as healthy records, and how the mark follows a correction of its runs."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np

from estimator.calibration.baseline import SHALLOW_TOKENS, Baseline
from ingest.errors import UnusableInput
from ingest.store.database import now
from ingest.store.record_ids import log_id_of
from roofwatch.diagnose.runs.run_set import PhaseRuns, RowIndexes, RunSet
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.user_data.healthy_runs import HealthyMark, MachineBaseline, save_healthy
from roofwatch.lab.user_data.user_catalog import UserCatalog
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
    if not (marks := UserCatalog.of(workspace.store).healthy):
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
    """Without the widths, which depend a little on the mark itself."""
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
    is_marked = "? IN (id, log_id) AND stored_at <= ? AS is_marked"
    for identity_id in workspace.run_sets(
        [row["identity_id"] for row in rows], [log_id], is_marked, [id_, marked_at]
    ):
        is_meant = identity_id.columns["is_marked"] & identity_id.included & ~identity_id.speculative
        machine = identity_id.identity.names()["machine"]
        usable = [is_meant & phase.judged & (phase.tps <= phase.ceiling_tps) for phase in identity_id.phases]
        for phase, is_usable in zip(identity_id.phases, usable, strict=True):
            own = _baselines(identity_id, phase, np.flatnonzero(is_usable))
            baselines += [MachineBaseline(machine=machine, baseline=baseline) for baseline in own]
        slow += np.any(
            [usable[i] & (phase.tps < phase.alarm_tps) for i, phase in enumerate(identity_id.phases)], 0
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


def _baselines(identity_id: RunSet, phase: PhaseRuns, rows: RowIndexes) -> Iterator[Baseline]:
    """One for each batch size, and each doubling of the length and of the context."""
    deployment = identity_id.identity.deployment
    if deployment is None or not rows.size:
        return
    lengths = phase.tokens[rows] if phase.name == "prefill" else np.ones(rows.size)
    sizes = np.rint(np.log2([lengths, SHALLOW_TOKENS + phase.context[rows]]))
    _, groups = np.unique(np.vstack([sizes, phase.sequences[rows]]), axis=1, return_inverse=True)
    for group in range(groups.max() + 1):
        alike = rows[groups == group]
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
