"""Identifies records, predicts runs and applies the rules to them. A run's verdict depends on its own log alone.

A check does this once, and the lab for each batch of stored logs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from estimator.workload import PHASES
from ingest.loading import Records, StatedSetup
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.arrays import Columns, RowIndexes, codes, groups
from ingest.records.kinds import RUNS
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.identity.identify import Identity, identify, number_for
from roofwatch.diagnose.notices import QuotedNotice, notices_by_log, placed_notices
from roofwatch.diagnose.prose.passages import guessed_setups
from roofwatch.diagnose.runs.rules import RUN_RULES
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.run_set import PHASE_COLUMNS, RUN_COLUMNS, RunSet, run_sets
from roofwatch.diagnose.workloads import workload_keys


@dataclass(frozen=True)
class Judged:
    tables: dict[
        Kind, Columns
    ]  # the columns that were added, in the records' order; each kind gains `identity_id`
    setups: dict[
        int, tuple[int, StatedSetup]
    ]  # by `identity_id`: a `stated_id`, and its set-up with any guesses
    notices: Sequence[QuotedNotice] = ()


def identify_stated(stated: StatedSetup, known: UserCatalog) -> Identity:
    return identify(stated.edited, stated.logged.as_printed(), known)


def identify_records(records: Records, known: UserCatalog, identities: dict[int, Identity]) -> Judged:
    """Adds to `identities` those that it lacks."""
    setups: dict[int, tuple[int, StatedSetup]] = {}

    def identity_id(stated_id: int, stated: StatedSetup) -> int:
        number = number_for(stated.logged.model_dump_json(exclude_defaults=True) + repr(stated.edits))
        setups[number] = stated_id, stated
        return number

    numbers = {stated_id: identity_id(stated_id, stated) for stated_id, stated in records.setups.items()}
    columns = {
        kind: np.array(
            [numbers[stated_id] for stated_id in records.tables[kind]["stated_id"].tolist()], np.int64
        )
        for kind in MEASUREMENT_KINDS
    }
    for kind, rows, stated_id, guessed in guessed_setups(records, known):
        columns[kind][rows] = identity_id(stated_id, records.setups[stated_id]._replace(logged=guessed))
    in_use = {
        number: setups[number] for column in columns.values() for number in dict.fromkeys(column.tolist())
    }
    for number, (_, stated) in in_use.items():
        if number not in identities:
            identities[number] = identify_stated(stated, known)
    return Judged({kind: {"identity_id": column} for kind, column in columns.items()}, in_use)


def judge(records: Records, known: UserCatalog, identities: dict[int, Identity]) -> Judged:
    """Identifies the records, and gives each run its predictions and verdict.

    `rules` names those that fired, with a space between. `flagged` is whether one of them is an alarm, and a
    phase's `flagged` leaves out alarms about the other phase alone.
    """
    identified, notices = identify_records(records, known, identities), placed_notices(records)
    stated = {name: records.tables[RUNS][name] for name in RUN_COLUMNS}
    placed = identified.tables[RUNS] | {"job": _jobs(stated)}
    size, of_phases = len(placed["job"]), PHASE_COLUMNS | {"context": float}
    verdicts: Columns = {"rules": np.full(size, "", object), "lost_s": np.zeros(size)}
    for phase_name in PHASES:
        for name, dtype in (of_phases | {"flagged": bool}).items():
            verdicts[f"{phase_name}_{name}"] = np.zeros(size, dtype)
    for rows, run_set in run_sets(stated | placed, identities, notices_by_log(notices)):
        for phase in run_set.phases:
            for name in of_phases:
                verdicts[f"{phase.name}_{name}"][rows] = getattr(phase, name)
            verdicts["lost_s"][rows] += phase.seconds_lost(phase.expected_tps) * phase.judged
        for rule in RUN_RULES:
            _apply(rule, run_set, rows, verdicts)
    verdicts["flagged"] = verdicts["prefill_flagged"] | verdicts["decode_flagged"]
    verdicts["blended_workload"] = workload_keys(stated, "blended")
    return Judged(identified.tables | {RUNS: placed | verdicts}, identified.setups, notices)


def _jobs(runs: Columns) -> NDArray[np.int64]:
    """Runs of one log, label, commit and build are a job, which goes by the position of its first run."""
    jobs = np.zeros(len(runs["position"]), np.int64)
    names = (codes(runs[name]) for name in ("log_id", "label", "commit", "build"))
    for rows in groups(*names, np.fmax(runs["runtime_year"], 0)):
        jobs[rows] = runs["position"][rows].min()
    return jobs


def _apply(rule: RunRule, run_set: RunSet, rows: RowIndexes, verdicts: Columns) -> None:
    fired = rule.fires(run_set) & run_set.included
    if not fired.any():
        return
    names = verdicts["rules"]
    names[rows[fired]] = [f"{earlier} {rule.name}".lstrip() for earlier in names[rows[fired]]]
    alarms = rows[rule.alarms(run_set, fired) & fired]
    for phase_name in [rule.phase_name] if rule.phase_name else PHASES:
        verdicts[f"{phase_name}_flagged"][alarms] = True
