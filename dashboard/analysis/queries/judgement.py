"""All that an answer rests on: how much was judged, what was found, and how the other speeds stand."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.cohort import DOUBT_WORDS, PHASES, PhaseName
from dashboard.analysis.judging.findings import Unjudged
from dashboard.analysis.queries.diagnosis import (
    Case,
    diagnose,
    served_cases,
    unjudged,
    unjudged_served,
    what_is_missing,
)
from dashboard.analysis.queries.overview import overview
from dashboard.analysis.queries.run_detail import PhaseDetail, RunDetail, run_detail
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.serving.served import Served, served_in
from dashboard.analysis.wording import sentence
from ingest.store.record_ids import log_id_of

Outcome = Literal["slow", "normal", "not judged"]
# These say that the run is not what it is taken for, so they settle nothing about its speed.
DOUBTING_RULES = ("above-ceiling", "conflicting-identity", "failed-requests")
MOST_SETUPS_DIAGNOSED = 50
MOST_SETUPS_DESCRIBED = 3
NO_RATE = "The log gives neither a prefill nor a decode rate."


@dataclass(frozen=True)
class Speed:
    """The typical run of one set-up, in one phase."""

    run: RunDetail
    phase: PhaseDetail
    runs: int = 1
    is_flagged: bool = False
    extremes_tps: Sequence[float] = ()  # of those runs


@dataclass(frozen=True)
class Judgement:
    judged: int  # compared with a prediction, or flagged without one
    total: int
    noun: str  # of what those count
    like_cases: Sequence[Sequence[Case]]  # the cases of one rule together, the most telling first
    speeds: Sequence[Speed]  # of the slowest set-ups
    need: str  # the fact that would let the most be judged
    setups: int = 1
    served: Served = field(default_factory=Served)

    @property
    def alarm(self) -> Sequence[Case]:
        """The cases to lead with, if any is more than a note."""
        return next((cases for cases in self.like_cases if cases[0].severity != "info"), ())

    @property
    def outcome(self) -> Outcome:
        if self.alarm:
            return "not judged" if self.alarm[0].lead.rule in DOUBTING_RULES else "slow"
        return "normal" if self.judged and 2 * self.judged >= self.total else "not judged"


def judgement_of(workspace: Workspace, selection: Selection) -> Judgement:
    summary, gaps = overview(workspace, selection), unjudged(workspace, selection)
    cases = diagnose(workspace, selection, MOST_SETUPS_DIAGNOSED).cases
    condition, parameters = selection.sql()
    compared = " OR ".join(f"({phase}_doubt = 0 AND {phase}_expected_tps IS NOT NULL)" for phase in PHASES)
    judged = workspace.value(
        f"SELECT count(*) FROM runs WHERE NOT excluded AND {condition} AND (flagged OR {compared})",
        parameters,
    )
    typical = [(phase, row) for phase in PHASES for row in summary.typical_runs[phase]]
    described = list(
        dict.fromkeys(row["alike"] for _, row in sorted(typical, key=lambda t: t[1]["share"] or 1e9))
    )
    speeds = [
        Speed(detail, phase, row["runs"], bool(row["flagged"]), _extremes(workspace, selection, alike, name))
        for alike in described[:MOST_SETUPS_DESCRIBED]
        for name, row in typical
        if row["alike"] == alike and (detail := run_detail(workspace, row["id"], selection))
        for phase in detail.phases
        if phase.name == name
    ]
    judged += _judged_kernels(summary.kernels, gaps, cases)
    served = served_in(workspace, selection)
    judged += _judged_served(served, cases)
    totals = {
        "run": summary.runs,
        "timing": summary.kernels,
        "load test": len(served.loads),
        "server log": len(served.untested_servers),
        "measurement": served.older,
    }
    total, nouns = sum(totals.values()), [noun for noun, count in totals.items() if count]
    is_most_left = 2 * judged < total
    return Judgement(
        judged,
        total,
        nouns[0] if len(nouns) == 1 else "measurement",
        _by_rule(cases),
        speeds,
        _need(workspace, selection) or next((gap.needs for gap in gaps if is_most_left), ""),
        summary.setups,
        served,
    )


def judgement_of_run(detail: RunDetail) -> Judgement:
    is_flagged = any(case.severity != "info" for case in detail.cases)
    doubts = [DOUBT_WORDS[phase.doubt] for phase in detail.phases if phase.doubt]
    needs = [
        "This run is excluded." if detail.row["excluded"] else "",
        "" if detail.phases else NO_RATE,
        what_is_missing(detail.identity),
        *(f"{sentence(reason)} {next_step}" for reason, next_step in doubts),
    ]
    return Judgement(
        int(is_flagged or any(phase.standing for phase in detail.phases)),
        1,
        "run",
        _by_rule(detail.cases),
        [Speed(detail, phase, 1, detail.row[f"{phase.name}_flagged"]) for phase in detail.phases],
        next(filter(None, needs), ""),
    )


def judgement_of_served(served: Served) -> Judgement:
    """Of a sweep of load tests, or of a server's log."""
    cases = served_cases(served)
    return Judgement(
        _judged_served(served, cases),
        len(served.counted),
        "load test" if served.loads else "server log",
        _by_rule(cases),
        [],
        next((gap.needs for gap in unjudged_served(served)), ""),
        served=served,
    )


def _need(workspace: Workspace, selection: Selection) -> str:
    """The names that the most runs lack. Without them, mending anything else would settle nothing."""
    condition, parameters = selection.sql()
    query = f"SELECT cohort FROM runs WHERE NOT excluded AND {condition} GROUP BY 1 ORDER BY count(*) DESC, min(line)"
    identities = (workspace.identities[row["cohort"]] for row in workspace.rows(query, parameters))
    return next((what_is_missing(identity) for identity in identities if identity.gaps), "")


def _extremes(workspace: Workspace, selection: Selection, alike: int, phase: PhaseName) -> list[float]:
    condition, parameters = selection.sql()
    query = f"SELECT [min({phase}_tps), max({phase}_tps)] FROM runs WHERE alike = ? AND NOT excluded AND {condition}"
    return list(workspace.value(query, [alike, *parameters]))


def _by_rule(cases: Sequence[Case]) -> list[list[Case]]:
    groups: dict[tuple[str, bool], list[Case]] = defaultdict(list)
    for case in cases:
        groups[case.lead.rule, case.severity == "info"].append(case)
    return list(groups.values())


def _judged_served(served: Served, cases: Sequence[Case]) -> int:
    alarms = (case.lead for case in cases if case.severity != "info")
    flagged = [(one.load_ids, {log_id_of(id_) for id_ in one.interval_ids}) for one in alarms]
    loads = sum(load.is_judged or any(load.row["id"] in ids for ids, _ in flagged) for load in served.loads)
    return loads + sum(
        server.is_judged or any(server.row["log_id"] in log_ids for _, log_ids in flagged)
        for server in served.untested_servers
    )


def _judged_kernels(total: int, gaps: Sequence[Unjudged], cases: Sequence[Case]) -> int:
    """At least: several rules may each have missed the same timings of a benchmark."""
    missed: dict[str, int] = defaultdict(int)
    for gap in gaps:
        missed[gap.subject] = max(missed[gap.subject], gap.count)
    found = {kernel_id for case in cases for finding in case.findings for kernel_id in finding.kernel_ids}
    return max(total - sum(missed.values()), len(found))
