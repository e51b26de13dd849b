"""One run in full: how each phase stands against its prediction, and its findings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from estimator import Prediction
from estimator.workload import Phase
from ingest.records.arrays import Row
from ingest.records.base import log_id_of
from ingest.records.kinds import RUNS
from roofwatch.diagnose.findings import Case, Unjudged
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import Measurements, Only
from roofwatch.diagnose.predictions import CEILING_TOLERANCE
from roofwatch.diagnose.runs.cases import cases_of_set, judged_sets
from roofwatch.diagnose.runs.judgement import judgement_of_runs, tallies_of
from roofwatch.diagnose.runs.run_set import PhaseRuns, RunSet, SkipReason
from roofwatch.diagnose.runs.summary import SUMMARIES, summarise
from roofwatch.diagnose.verdict import Judgement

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


@dataclass(frozen=True)
class PhaseDetail:
    name: Phase
    tps: float
    skip_reason: SkipReason
    prediction: Prediction | None
    standing: Standing | None  # None where it is not judged
    caveats: tuple[str, ...]


@dataclass(frozen=True)
class RunDetail:
    row: Row
    identity: Identity
    phases: tuple[PhaseDetail, ...]  # those that were measured
    cases: tuple[Case, ...]

    @property
    def speeds(self) -> list["TypicalSpeed"]:
        return [TypicalSpeed(self, phase, 1, self.row[f"{phase.name}_flagged"]) for phase in self.phases]


def run_detail(measured: Measurements, run_id: str) -> RunDetail | None:
    rows = measured.rows(RUNS, Only([log_id_of(run_id)], ids=[run_id], with_excluded=True))
    if not rows:
        return None
    (run_set,) = judged_sets(measured, Only([rows[0]["log_id"]], [rows[0]["identity_id"]]), [run_id])
    index, cases = int(np.argmax(run_set.columns["in_view"])), tuple(cases_of_set(run_set))
    phases = tuple(_phase(run_set, phase, index, cases) for phase in run_set.phases if phase.tps[index] > 0)
    return RunDetail(rows[0], run_set.identity, phases, cases)


def judgement_of_run(measured: Measurements, detail: RunDetail) -> Judgement:
    runs = measured.columns(RUNS, SUMMARIES.columns, Only([detail.row["log_id"]], ids=[detail.row["id"]]))
    tallies = tallies_of(summarise(runs, measured.identities).values())
    judgement = judgement_of_runs(measured.identities, tallies, detail.cases)
    excluded = [Unjudged(detail.identity.title, "speed", "This run is excluded.", 1)]
    return replace(judgement, gaps=excluded) if detail.row["excluded"] else judgement


def _phase(run_set: RunSet, phase: PhaseRuns, index: int, cases: tuple[Case, ...]) -> PhaseDetail:
    prediction, tps = run_set.prediction(phase, index), float(phase.tps[index])
    standing = _standing(phase.name, tps, prediction, cases) if prediction and phase.judged[index] else None
    return PhaseDetail(
        phase.name,
        tps,
        SkipReason(phase.skip_reason[index]),
        prediction,
        standing,
        run_set.caveats(phase, index),
    )


def _standing(phase: Phase, tps: float, prediction: Prediction, cases: tuple[Case, ...]) -> Standing:
    severities = {finding.rule: finding.severity for case in cases for finding in case.findings}
    if severity := severities.get(f"{phase}-below-roofline"):
        return "far too slow" if severity == "critical" else "too slow"
    if phase == "prefill" and "prefill-not-batched" in severities:
        return "not batched"
    if "above-ceiling" in severities and tps > prediction.ceiling_tps:
        return "faster than physics allows"
    if tps > CEILING_TOLERANCE * prediction.ceiling_tps:
        return "above its ceiling"
    if tps < prediction.expected_low_tps:
        return "below the usual range"
    return "normal" if tps <= prediction.expected_high_tps else "faster than usual"


@dataclass(frozen=True)
class TypicalSpeed:
    """The typical run of one set-up, in one phase."""

    run: RunDetail
    phase: PhaseDetail
    runs: int = 1
    is_flagged: bool = False
    extremes_tps: Sequence[float] = ()  # of those runs
