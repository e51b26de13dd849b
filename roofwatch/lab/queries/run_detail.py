"""One run in full: how each phase stands against its prediction, and its findings."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from estimator import Prediction
from ingest.store.record_ids import log_id_of
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.runs.rules.above_ceiling import TOLERANCE
from roofwatch.diagnose.runs.run_set import PhaseName, PhaseRuns, RunSet, SkipReason
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.counts import run_counts
from roofwatch.lab.queries.diagnosis import Case, cases_of
from roofwatch.lab.selection import Selection

Standing = Literal[
    "far too slow",
    "too slow",
    "not batched",
    "below the usual range",
    "normal",
    "faster than usual",
    "above its ceiling",
    "faster than physics allows",
]
MOST_RUNS_LISTED = 300


@dataclass(frozen=True)
class PhaseDetail:
    name: PhaseName
    tps: float
    skip_reason: SkipReason
    prediction: Prediction | None
    standing: Standing | None  # None where it is not judged
    caveats: tuple[str, ...]


@dataclass(frozen=True)
class RunDetail:
    row: dict[str, Any]  # of the workspace's `runs`
    identity: Identity
    phases: tuple[PhaseDetail, ...]  # those that were measured
    cases: tuple[Case, ...]


def run_detail(workspace: Workspace, run_id: str, selection: Selection) -> RunDetail | None:
    condition, parameters = selection.sql()
    rows = workspace.rows(
        f"FROM runs WHERE log_id = ? AND id = ? AND {condition}",
        [log_id_of(run_id), run_id, *parameters],
    )
    if not rows:
        return None
    (identity_id,) = workspace.run_sets([rows[0]["identity_id"]], [rows[0]["log_id"]])
    is_this_run = identity_id.columns["id"] == run_id
    index = int(np.argmax(is_this_run))
    cases = tuple(cases_of(identity_id, is_this_run))
    phases = tuple(
        _phase(identity_id, phase, index, cases) for phase in identity_id.phases if phase.tps[index] > 0
    )
    return RunDetail(rows[0], identity_id.identity, phases, cases)


def is_load_test(workspace: Workspace, id_: str) -> bool:
    return bool(workspace.value("SELECT count(*) FROM loads WHERE id = ?", [id_]))


def runs_near(
    workspace: Workspace, selection: Selection, run_id: str | None = None
) -> tuple[list[dict[str, Any]], int]:
    """The selection's runs around that one, or else its first, in their logs' order. And how many it has."""
    condition, parameters = selection.sql()
    rows = workspace.rows(
        f"""WITH placed AS (
                SELECT id, line, prefill_tps, decode_tps, count(*) OVER () AS total,
                    row_number() OVER (ORDER BY log_id, byte_offset, position) AS place
                FROM runs WHERE {condition})
            FROM (FROM placed ORDER BY abs(place - coalesce((SELECT place FROM placed WHERE id = ?), 0)), place
                  LIMIT {MOST_RUNS_LISTED}) ORDER BY place""",
        [*parameters, run_id],
    )
    return rows, rows[0]["total"] if rows else 0


def run_at_line(workspace: Workspace, selection: Selection, line: int) -> str:
    """The nearest."""
    condition, parameters = selection.sql()
    query = f"SELECT id FROM runs WHERE {condition} ORDER BY abs(line - ?), position LIMIT 1"
    return str(workspace.value(query, [*parameters, line]))


def most_telling_run(workspace: Workspace, selection: Selection) -> str | None:
    """The flagged run that lost the most time, else the latest."""
    return workspace.remembered(("telling run", selection), lambda: _most_telling_run(workspace, selection))


def _most_telling_run(workspace: Workspace, selection: Selection) -> str | None:
    counts, values = run_counts(selection)
    (whole,) = workspace.rows(
        f"SELECT bool_or(has_fired) AS has_fired, max(stored_at) AS latest FROM {counts}", values
    )
    condition, parameters = selection.sql()
    among = "rules <> ''" if whole["has_fired"] else f"stored_at >= '{whole['latest'] or '-infinity'}'"
    run_id: str | None = workspace.value(
        f"""SELECT id FROM runs WHERE {among} AND {condition}
            ORDER BY if(rules = '', -1, lost_s) DESC, stored_at DESC, byte_offset LIMIT 1""",
        parameters,
    )
    return run_id


def _phase(identity_id: RunSet, phase: PhaseRuns, index: int, cases: tuple[Case, ...]) -> PhaseDetail:
    prediction, tps = identity_id.prediction(phase, index), float(phase.tps[index])
    standing = _standing(phase.name, tps, prediction, cases) if prediction and phase.judged[index] else None
    return PhaseDetail(
        phase.name,
        tps,
        SkipReason(phase.skip_reason[index]),
        prediction,
        standing,
        identity_id.caveats(phase, index),
    )


def _standing(phase: PhaseName, tps: float, prediction: Prediction, cases: tuple[Case, ...]) -> Standing:
    severities = {finding.rule: finding.severity for case in cases for finding in case.findings}
    if severity := severities.get(f"{phase}-below-roofline"):
        return "far too slow" if severity == "critical" else "too slow"
    if phase == "prefill" and "prefill-not-batched" in severities:
        return "not batched"
    if "above-ceiling" in severities and tps > prediction.ceiling_tps:
        return "faster than physics allows"
    if tps > TOLERANCE * prediction.ceiling_tps:
        return "above its ceiling"
    if tps < prediction.expected_low_tps:
        return "below the usual range"
    return "normal" if tps <= prediction.expected_high_tps else "faster than usual"
