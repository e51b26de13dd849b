"""All that a verdict rests on: how much was judged, what was found, and what was left out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ingest.intake import Skipped
from ingest.records import MEASUREMENT_KINDS
from ingest.store.database import in_logs
from ingest.store.record_ids import log_id_of
from roofwatch.diagnose.findings import SEVERITIES, Low, Severity, Unjudged
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.kernels import unjudged_kernels
from roofwatch.diagnose.kernels.rankings import rankings_in
from roofwatch.diagnose.kernels.study import KernelResults, study_of
from roofwatch.diagnose.runs.run_set import PHASES, PhaseName
from roofwatch.diagnose.serving.served import ServingResults, served_in
from roofwatch.diagnose.serving.sweeps import load_sweeps
from roofwatch.diagnose.serving.targets import NO_TARGET, Target, missed_targets, unchecked_targets
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.by_setup import Rows
from roofwatch.lab.queries.coverage import Tally, low_runs, outrun_setups, tallies_in, tallies_of_run
from roofwatch.lab.queries.diagnosis import (
    Case,
    diagnose,
    ranked,
    served_cases,
    unjudged,
    unjudged_runs,
    unjudged_served,
    what_is_missing,
)
from roofwatch.lab.queries.latency import LEAST_REQUESTS, latency_by_server
from roofwatch.lab.queries.overview import overview
from roofwatch.lab.queries.run_detail import RunDetail
from roofwatch.lab.selection import Selection

# These say that the run is not what it is taken for, so they settle nothing about its speed.
DOUBTING_RULES = ("above-ceiling", "conflicting-identity", "failed-requests")
MOST_SETUPS_DIAGNOSED = 50


@dataclass(frozen=True, kw_only=True)
class Judgement:
    total: int
    noun: str  # of what that counts
    judged: int  # compared with a prediction
    flagged_only: int = 0  # without one
    cases: Sequence[Case]  # the most telling first
    gaps: Sequence[Unjudged]
    lows: Sequence[Low]
    has_low_losers: bool = False  # settings that lost a sweep, and so are not among the lows
    identities: Sequence[Identity]  # of what was judged
    phases: Sequence[PhaseName] = ()  # that were judged in some run
    names_needed: str = ""  # by the most runs
    served: ServingResults = field(default_factory=ServingResults)
    target: Target = NO_TARGET
    rankings: Sequence[str] = ()  # of kernels that have rivals
    skipped: Sequence[Skipped] = ()
    warnings: Sequence[tuple[str, int]] = ()  # a log's name, and how many it has

    @property
    def alarm(self) -> Sequence[Case]:
        """The cases of the rule to lead with, if any is more than a note."""
        return self._like_cases[0] if self.reaches("warning") else ()

    @property
    def other_cases(self) -> Sequence[Sequence[Case]]:
        return self._like_cases[bool(self.alarm) :]

    @property
    def need(self) -> str:
        """What would let the most be judged. Without the names, mending anything else would settle nothing."""
        is_half_left = 2 * self.judged <= self.total
        lacking = (gap.needs for gap in self.gaps if is_half_left and gap.kind != "by-design")
        return self.names_needed or next(lacking, "")

    def reaches(self, severity: Severity) -> bool:
        return any(SEVERITIES.index(case.severity) >= SEVERITIES.index(severity) for case in self.cases)

    @cached_property
    def _like_cases(self) -> list[list[Case]]:
        """A doubt hides no other alarm, but for one that rests on the very names that are in doubt."""
        misnamed = {case.lead.subject for case in self.cases if case.lead.rule == "conflicting-identity"}

        def place(case: Case) -> tuple[bool, ...]:
            is_unfounded = case.lead.subject in misnamed and case.lead.rule.endswith("below-roofline")
            return case.severity == "info", is_unfounded, case.lead.rule in DOUBTING_RULES

        groups: dict[tuple[str, bool], list[Case]] = defaultdict(list)
        for case in sorted(self.cases, key=place):
            groups[case.lead.rule, case.severity == "info"].append(case)
        return list(groups.values())


def judgement_of(
    workspace: Workspace,
    selection: Selection,
    most_setups: int | None = MOST_SETUPS_DIAGNOSED,
    target: Target = NO_TARGET,
    skipped: Sequence[Skipped] = (),
) -> Judgement:
    """With `most_setups`, it also keeps to the newest load tests and kernel timings, and lists the rest as gaps."""
    newest_only = most_setups is not None
    summary, served = overview(workspace, selection), served_in(workspace, selection, newest_only)
    cases, gaps = (
        diagnose(workspace, selection, most_setups).cases,
        unjudged(workspace, selection, newest_only),
    )
    study = study_of(workspace, selection, newest_only)
    tallies = tallies_in(workspace, selection)
    of_runs = _of_runs(workspace, tallies, cases)
    if of_runs.lows and not of_runs.alarm:
        outrun = outrun_setups(workspace, selection)
        lows = low_runs(workspace, (tally for tally in tallies if tally.canonical_setup not in outrun))
        of_runs = replace(of_runs, lows=lows, has_low_losers=len(lows) < len(of_runs.lows))
    of_served = _of_served(served, cases)
    kernels = summary.kernels - _saved_timings(study)
    judged_kernels = max(kernels - _most_missed(unjudged_kernels(study)), 0)
    found_kernels = {id_ for case in cases for finding in case.findings for id_ in finding.kernel_ids}
    if target:
        timed = load_sweeps(served.loads), requests_in(workspace, selection, target)
        cases = ranked([*cases, *map(Case, missed_targets(target, *timed))])
        gaps = [*gaps, *unchecked_targets(target, *timed)]
    totals = {
        "run": summary.runs,
        "timing": kernels,
        "load test": len(served.loads),
        "server log": len(served.untested_servers),
        "measurement": served.older,
    }
    nouns = [noun for noun, count in totals.items() if count]
    return replace(
        of_runs,
        total=sum(totals.values()),
        noun=nouns[0] if len(nouns) == 1 else "measurement",
        judged=of_runs.judged + of_served.judged + judged_kernels,
        flagged_only=of_runs.flagged_only
        + of_served.flagged_only
        + max(len(found_kernels) - judged_kernels, 0),
        cases=cases,
        gaps=gaps,
        lows=[*of_runs.lows, *of_served.lows],
        identities=[*of_runs.identities, *of_served.identities],
        served=served,
        target=target,
        rankings=rankings_in(study),
        skipped=skipped,
        warnings=_warnings(workspace, selection),
    )


def requests_in(workspace: Workspace, selection: Selection, target: Target) -> Rows:
    """A single request has no percentiles, but it can miss a target."""
    return latency_by_server(workspace, selection, 1 if target else LEAST_REQUESTS)


def judgement_of_run(workspace: Workspace, detail: RunDetail) -> Judgement:
    judgement = _of_runs(workspace, tallies_of_run(workspace, detail.row["id"]), detail.cases)
    excluded = [Unjudged(detail.identity.title, "speed", "This run is excluded.", 1)]
    return replace(judgement, gaps=excluded) if detail.row["excluded"] else judgement


def judgement_of_served(served: ServingResults) -> Judgement:
    """Of a sweep of load tests, or of a server's log."""
    return _of_served(served, served_cases(served))


def _of_runs(workspace: Workspace, tallies: Sequence[Tally], cases: Sequence[Case]) -> Judgement:
    judged = [tally for tally in tallies if tally.judged_phases]
    identities = (workspace.identities[tally.identity_id] for tally in tallies)
    return Judgement(
        total=sum(tally.runs for tally in tallies),
        noun="run",
        judged=sum(tally.runs for tally in judged),
        flagged_only=sum(tally.runs for tally in tallies if tally.flagged and not tally.judged_phases),
        cases=cases,
        gaps=unjudged_runs(workspace, tallies),
        lows=low_runs(workspace, judged),
        identities=[
            workspace.identities[identity_id]
            for identity_id in dict.fromkeys(one.identity_id for one in judged)
        ],
        phases=[phase for phase in PHASES if any(phase in tally.judged_phases for tally in judged)],
        names_needed=next((what_is_missing(identity) for identity in identities if identity.gaps), ""),
    )


def _of_served(served: ServingResults, cases: Sequence[Case]) -> Judgement:
    alarms = [case.lead for case in cases if case.severity != "info"]
    load_ids = {id_ for alarm in alarms for id_ in alarm.load_ids}
    log_ids = {log_id_of(id_) for alarm in alarms for id_ in alarm.interval_ids}
    flagged = [load for load in served.loads if load.row["id"] in load_ids]
    judged = [one for one in served.counted if one.is_judged]
    return Judgement(
        total=len(served.counted),
        noun="load test" if served.loads else "server log",
        judged=len(judged),
        flagged_only=sum(not load.is_judged for load in flagged)
        + sum(not one.is_judged and one.row["log_id"] in log_ids for one in served.untested_servers),
        cases=cases,
        gaps=unjudged_served(served),
        lows=[low for one in served.all if (low := one.low)],
        identities=[one.identity for one in judged],
        served=served,
    )


def _saved_timings(study: KernelResults) -> int:
    """Those of old runs, which a comparison prints beside the one to be judged."""
    current = set(map(id, study.current_benchmarks))
    return sum(
        len(point.timings) for each in study.benchmarks if id(each) not in current for point in each.points
    )


def _most_missed(gaps: Sequence[Unjudged]) -> int:
    """Several rules may each have missed the same timings of a benchmark."""
    missed: dict[tuple[str, str], int] = defaultdict(int)
    for gap in gaps:
        missed[gap.subject, gap.what] += gap.count
    by_subject = {subject: count for (subject, _), count in sorted(missed.items(), key=lambda item: item[1])}
    return sum(by_subject.values())


def _warnings(workspace: Workspace, selection: Selection) -> list[tuple[str, int]]:
    counts = {log_id: log["warnings"] for log_id, log in workspace.logs.items() if log["warnings"]}
    if not counts:
        return []
    condition, parameters = selection.sql()
    in_view = " UNION ".join(
        f"SELECT DISTINCT log_id FROM {kind.name} WHERE {in_logs(counts)} AND NOT excluded AND {condition}"
        for kind in MEASUREMENT_KINDS
    )
    log_ids = {row["log_id"] for row in workspace.rows(in_view, parameters * len(MEASUREMENT_KINDS))}
    return [(workspace.log_name(log_id), count) for log_id, count in counts.items() if log_id in log_ids]
