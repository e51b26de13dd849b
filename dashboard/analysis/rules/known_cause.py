"""The rule for entries of causes.toml that share a finding's name. A subclass adds what only figures can show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dashboard.analysis.judging.cohort import Cohort, Mask, PhaseName, Rows
from dashboard.analysis.judging.findings import Finding
from dashboard.analysis.judging.notices import QuotedNotice
from dashboard.analysis.rules.advice import advise, expected_after
from dashboard.analysis.rules.base import Claim, Rule
from dashboard.analysis.rules.conditions import CONDITIONS, most_threads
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
        return any(cause.severity != "info" and cause.slows in (phase_name, "both") for cause in self.entries)

    def fires(self, cohort: Cohort) -> Mask:
        return self._runs_of(cohort, self.entries)

    def alarms(self, cohort: Cohort, fired: Mask) -> Mask:
        return self._runs_of(cohort, [cause for cause in self.entries if cause.severity != "info"])

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        cause, runs, notices = next(one for one in _matches(cohort, self.entries) if one.runs[rows].any())
        row, device = int(rows[runs[rows]][0]), cohort.identity.device
        values = {
            "threads": most_threads(cohort.setup),
            "logical_cpus": cohort.setup.hardware.logical_cpus,
            "cores": device and device.cpu_cores,
        }
        next_step = advise(cohort.setup.runtime, cause.name, cause.next_step)
        return Claim(
            row=row,
            severity=cause.severity,
            message=cause.message.format_map(values | dict(notices[-1].values if notices else {})),
            likely_cause=cause.likely,
            next_step=f"{next_step} {_after_fix(cohort, cause, row)}".strip(),
            evidence=self.quoted_lines(cohort),
        )

    def quoted_lines(self, cohort: Cohort) -> tuple[str, ...]:
        names = {cause.name for cause in self.entries}
        first, last = cohort.columns["line"].min(), cohort.columns["line"].max()
        own = (notice for notice in cohort.notices if notice.cause in names)
        return _quoted([one for one in own if one.first_line <= last and (one.last_line or last) >= first])

    def _runs_of(self, cohort: Cohort, entries: Sequence[Cause]) -> Mask:
        runs = cohort.no_runs()
        for match in _matches(cohort, entries):
            runs |= match.runs
        return runs


def findings_without_runs(notices: Sequence[QuotedNotice], subject: str) -> list[Finding]:
    """One for each rule, from notices that no timing follows. Only a line that needs no condition is proof enough."""
    findings: dict[str, Finding] = {}
    for cause in known_causes().values():
        own = [notice for notice in notices if notice.cause == cause.name]
        if own and not cause.needs and cause.rule not in findings:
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
        notices = [notice for notice in cohort.notices if notice.cause == cause.name]
        if (cause.lines or cause.from_parser) and not notices:
            continue
        runs = _noticed_runs(cohort, cause, notices) if notices else cohort.included
        for name in (*cause.needs, *cause.unless):
            holds = CONDITIONS[name](cohort)
            runs = runs & (holds if name in cause.needs else np.logical_not(holds))
            if not runs.any():
                break
        else:
            yield CauseMatch(cause, runs, notices)


def _noticed_runs(cohort: Cohort, cause: Cause, notices: Sequence[QuotedNotice]) -> Mask:
    lines, runs = cohort.columns["line"], cohort.no_runs()
    order = np.argsort(lines, kind="stable")
    starts = np.searchsorted(lines[order], [notice.first_line for notice in notices])
    ends = np.searchsorted(lines[order], [notice.last_line or np.inf for notice in notices], side="right")
    for start, end in zip(
        starts, np.minimum(ends, starts + 1) if cause.holds_for == "request" else ends, strict=True
    ):
        runs[order[start:end]] = True
    return runs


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
