"""The rule for entries of causes.toml that share a finding's name. A subclass adds what only figures can show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, PhaseName, Rows
from dashboard.analysis.judging.findings import Finding
from dashboard.analysis.judging.notices import QuotedNotice
from dashboard.analysis.rules.advice import advise, advise_for, expected_after
from dashboard.analysis.rules.base import Claim, Rule
from dashboard.analysis.rules.conditions import CONDITIONS, figures_of
from dashboard.analysis.rules.noticed import noticed_runs, notices_for, notices_of
from dashboard.analysis.wording import counted
from ingest.causes import Cause, known_causes

MOST_LINES_QUOTED = 3


class CauseMatch(NamedTuple):
    cause: Cause
    runs: Mask
    notices: Sequence[QuotedNotice]


class KnownCause(Rule):
    def __init__(self, name: str) -> None:
        self.name = name
        self.entries = [cause for cause in known_causes().values() if cause.rule == name]
        slowed = {cause.slows for cause in self.entries}
        self.phase_name = "prefill" if slowed == {"prefill"} else "decode" if slowed == {"decode"} else None

    def explains(self, phase_name: PhaseName) -> bool:
        return any(cause.explains(phase_name) for cause in self.entries)

    def fires(self, cohort: Cohort) -> Mask:
        return runs_showing(cohort, self.entries)

    def alarms(self, cohort: Cohort, fired: Mask) -> Mask:
        return runs_showing(cohort, [cause for cause in self.entries if cause.severity != "info"])

    def accounts_for(self, cohort: Cohort, fired: Mask, phase_name: PhaseName | None) -> Mask:
        """A note explains no slow phase, and nor does a line about the other one."""
        if phase_name is None:
            return fired
        own = [cause for cause in self.entries if cause.explains(phase_name)]
        if own == [cause for cause in self.entries if cause.severity != "info"]:
            return fired & self.alarms(cohort, fired)  # with what a subclass adds
        return fired & runs_showing(cohort, own)

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        matches = (one for one in _matches(cohort, self.entries) if one.runs[rows].any())
        cause, runs, notices = min(matches, key=lambda one: one.cause.severity == "info")
        row = int(rows[runs[rows]][0])
        own = notices_for(cohort, notices, np.array([row]))
        values = figures_of(cohort, row) | dict(own[-1].values if own else {})
        next_step = advise_for(cohort, cause.name, cause.next_step)
        return Claim(
            row=row,
            severity=cause.severity,
            message=cause.message.format_map(values),
            likely_cause=cause.likely,
            next_step=f"{next_step} {_after_fix(cohort, cause, row)}".strip(),
            evidence=self.quoted_lines(cohort, rows),
        )

    def quoted_lines(self, cohort: Cohort, rows: Rows) -> tuple[str, ...]:
        notices = notices_of(cohort, *(cause.name for cause in self.entries))
        return _quoted(notices_for(cohort, notices, rows))


def runs_showing(cohort: Cohort, entries: Sequence[Cause]) -> Mask:
    runs = cohort.no_runs()
    for match in _matches(cohort, entries):
        runs |= match.runs
    return runs


def findings_without_runs(notices: Sequence[QuotedNotice], subject: str) -> list[Finding]:
    """One for each rule, from notices that no timing follows. Only a line that needs no condition is proof enough."""
    findings: dict[str, Finding] = {}
    for cause in known_causes().values():
        own = [notice for notice in notices if notice.cause == cause.name]
        is_void = any(notice.cause == cause.not_with for notice in notices)
        if own and not (cause.needs or is_void) and cause.rule not in findings:
            findings[cause.rule] = Finding(
                rule=cause.rule,
                severity=cause.severity,
                subject=subject,
                message=cause.message.format_map(own[-1].values),
                likely_cause=cause.likely,
                next_step=advise(str(own[-1].values["runtime"]), cause.name, cause.next_step),
                evidence=_quoted(own),
            )
    return list(findings.values())


def _matches(cohort: Cohort, entries: Sequence[Cause]) -> Iterator[CauseMatch]:
    for cause in entries:
        notices = notices_of(cohort, cause.name)
        if (cause.lines or cause.from_parser) and not notices:
            continue
        runs = noticed_runs(cohort, notices) if notices else cohort.included
        if cause.not_with:
            runs = runs & ~noticed_runs(cohort, notices_of(cohort, cause.not_with))
        for name in (*cause.needs, *cause.unless):
            holds = CONDITIONS[name](cohort)
            runs = runs & (holds if name in cause.needs else np.logical_not(holds))
            if not runs.any():
                break
        else:
            yield CauseMatch(cause, runs, notices)


def _after_fix(cohort: Cohort, cause: Cause, row: int) -> str:
    deployment = cohort.identity.deployment
    if not (cause.fix and deployment):
        return ""
    is_of_prefill = cause.slows == "prefill" or np.isnan(cohort.decode.tps[row])
    phase = cohort.prefill if is_of_prefill else cohort.decode
    return expected_after(cohort, phase, row, deployment.model_copy(update=dict(cause.fix)), "Then")


def _quoted(notices: Sequence[QuotedNotice]) -> tuple[str, ...]:
    quotes = [
        f"Line {notice.line:,}: {' '.join(notice.text.split())}" for notice in notices[:MOST_LINES_QUOTED]
    ]
    if more := len(notices) - len(quotes):
        quotes.append(f"And {counted(more, 'more line')} like these.")
    return tuple(quotes)
