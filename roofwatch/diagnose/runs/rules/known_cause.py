"""The rule for entries of causes.toml that share a finding's name. A subclass adds what only figures can show."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from estimator.vocabulary.settings import PREDICTED_SETTINGS
from estimator.workload import Mask, Phase
from ingest.causes import Cause, known_causes
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import SETTING, Finding
from roofwatch.diagnose.notices import QuotedNotice, quotes_of
from roofwatch.diagnose.runs.rules.advice import advise_for, expected_after, flags_to_change
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.rules.conditions import CONDITIONS, figures_of
from roofwatch.diagnose.runs.rules.noticed import noticed_runs, notices_for, notices_of
from roofwatch.diagnose.runs.rules.placement import fully_offloaded
from roofwatch.diagnose.runs.run_set import RunSet


class CauseMatch(NamedTuple):
    cause: Cause
    runs: Mask
    notices: Sequence[QuotedNotice]


class KnownCause(RunRule):
    def __init__(self, name: str) -> None:
        self.name = name
        self.entries = [cause for cause in known_causes().values() if cause.rule == name]
        slowed = {cause.slows for cause in self.entries}
        self.phase_name = "prefill" if slowed == {"prefill"} else "decode" if slowed == {"decode"} else None

    def can_slow(self, phase_name: Phase) -> bool:
        return any(cause.explains(phase_name) for cause in self.entries)

    def fires(self, run_set: RunSet) -> Mask:
        return runs_showing(run_set, self.entries)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        return runs_showing(run_set, [cause for cause in self.entries if cause.severity != "info"])

    def accounts_for(self, run_set: RunSet, fired: Mask, phase_name: Phase | None) -> Mask:
        """A note explains no slow phase, and nor does a line about the other one."""
        if phase_name is None:
            return fired
        own = [cause for cause in self.entries if cause.explains(phase_name)]
        if own == [cause for cause in self.entries if cause.severity != "info"]:
            return fired & self.alarms(run_set, fired)  # with what a subclass adds
        return fired & runs_showing(run_set, own)

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        matches = (one for one in _matches(run_set, self.entries) if one.runs[rows].any())
        cause, runs, notices = min(matches, key=lambda one: one.cause.severity == "info")
        row = int(rows[runs[rows]][0])
        own = notices_for(run_set, notices, np.array([row]))
        values = run_set.setting_values | figures_of(run_set, row) | dict(own[-1].values if own else {})
        fix = {
            name: values.get(value, value) if isinstance(value, str) else value for name, value in cause.fix
        }
        next_step = advise_for(run_set, cause.name, cause.next_step)
        if change := flags_to_change(run_set, fix):
            next_step = (
                f"{advise_for(run_set, cause.name, SETTING.sub('', cause.next_step, count=1))} {change}"
            )
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            severity=cause.severity,
            message=cause.message.format_map(values),
            likely_cause=cause.likely,
            next_step=f"{next_step} {_after_fix(run_set, cause, fix, row)}".strip(),
            evidence=self.quoted_lines(run_set, rows),
            caveats=run_set.identity.caveats if cause.needs else (),
        )

    def quoted_lines(self, run_set: RunSet, rows: RowIndexes) -> tuple[str, ...]:
        notices = notices_of(run_set, *(cause.name for cause in self.entries))
        return quotes_of(notices_for(run_set, notices, rows))


def runs_showing(run_set: RunSet, entries: Sequence[Cause]) -> Mask:
    runs = run_set.no_runs()
    for match in _matches(run_set, entries):
        runs |= match.runs
    return runs


def _matches(run_set: RunSet, entries: Sequence[Cause]) -> Iterator[CauseMatch]:
    for cause in entries:
        notices = notices_of(run_set, cause.name)
        is_set = cause.is_set_in(run_set.setting_values)
        if (cause.lines or cause.from_parser or cause.when) and not (notices or is_set):
            continue
        runs = noticed_runs(run_set, notices) if notices and not is_set else run_set.included
        if cause.not_with:
            runs = runs & ~noticed_runs(run_set, notices_of(run_set, cause.not_with))
        for name in (*cause.needs, *cause.unless):
            holds = CONDITIONS[name](run_set)
            runs = runs & (holds if name in cause.needs else np.logical_not(holds))
            if not runs.any():
                break
        else:
            yield CauseMatch(cause, runs, notices)


def _after_fix(run_set: RunSet, cause: Cause, fix: Mapping[str, object], row: int) -> str:
    """Without a `fix`, the prediction already leaves the cause out, so it is the speed to expect."""
    deployment = fully_offloaded(run_set.identity) if fix.get("offload") else run_set.identity.deployment
    if not deployment or cause.slows == "neither" or not (fix or cause.severity == "warning"):
        return ""
    fixed = deployment.model_copy(
        update={name: value for name, value in fix.items() if name in PREDICTED_SETTINGS}
    )
    phases = [
        phase for phase in run_set.phases[::-1] if cause.slows in (phase.name, "both") and phase.judged[row]
    ]
    phase = next((phase for phase in phases if phase.slow[row]), next(iter(phases), None))
    is_in_range = phase is not None and not fix and phase.tps[row] >= phase.expected_low_tps[row]
    return expected_after(run_set, phase, row, fixed, "Then") if phase and not is_in_range else ""
