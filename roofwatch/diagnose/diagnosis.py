"""All that is said about some measurements. Each part is worked out when it is first asked for."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from estimator.workload import PHASES, Phase
from ingest.intake import Skipped
from ingest.loading import Records
from ingest.records import MEASUREMENT_KINDS
from ingest.records.base import Kind
from ingest.records.kinds import INTERVALS, KERNELS, LOADS, RUNS
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.findings import Case, Finding, Unjudged, findings_of
from roofwatch.diagnose.in_memory import JudgedRecords
from roofwatch.diagnose.kernels.judgement import JudgedKernels, judge_kernels
from roofwatch.diagnose.measurements import Measurements, Only
from roofwatch.diagnose.notices import NOTICE_RULES, Noticed
from roofwatch.diagnose.runs.cases import cases_of_runs
from roofwatch.diagnose.runs.detail import TypicalSpeed, run_detail
from roofwatch.diagnose.runs.judgement import judgement_of_runs, low_runs, tallies_of
from roofwatch.diagnose.runs.latency import LEAST_REQUESTS, Latency
from roofwatch.diagnose.runs.peers import SlowerThanPeers
from roofwatch.diagnose.runs.sides import reporters_comparison
from roofwatch.diagnose.runs.summary import SUMMARIES, Fired, SetupSummary, Tally, TypicalRun
from roofwatch.diagnose.serving.judgement import judgement_of_serving
from roofwatch.diagnose.serving.results import ServingResults, serving_results
from roofwatch.diagnose.serving.sweeps import load_sweeps
from roofwatch.diagnose.serving.targets import NO_TARGET, Target, missed_targets, unchecked_targets
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS, winner
from roofwatch.diagnose.sweeps.finding import sweeps_in
from roofwatch.diagnose.sweeps.sweep import Sweep
from roofwatch.diagnose.verdict import Judgement, Verdict, combined, verdict_of, with_comparison

MOST_SETUPS_DESCRIBED = 3


class Diagnosis:
    def __init__(
        self,
        measured: Measurements,
        target: Target = NO_TARGET,
        skipped: Sequence[Skipped] = (),
        most_setups: int | None = None,
    ) -> None:
        """`skipped` are the files that came with the measurements and gave none.

        With `most_setups`, for a page, only so many flagged set-ups and the newest load tests and kernel timings are
        explained. The others are listed as not judged.
        """
        self.measured, self.target, self.skipped, self.most_setups = measured, target, skipped, most_setups

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.judgement)

    @cached_property
    def judgement(self) -> Judgement:
        parts = [self._of_runs, self._of_notices, self._of_serving, self.kernels.judgement]
        judgement = combined([*parts, self._of_peers, self._of_target])
        if comparison := reporters_comparison(self.measured, self._of_runs.cases):
            judgement = with_comparison(judgement, comparison)
        if self._of_runs.lows and not judgement.alarm:
            kept = (tally for tally in self.tallies if tally.canonical_setup not in self._outrun_setups)
            lows = low_runs(self.measured.identities, kept)
            has_low_losers = len(lows) < len(self._of_runs.lows)
            judgement = replace(
                judgement, lows=[*lows, *self._of_serving.lows], has_low_losers=has_low_losers
            )
        return replace(judgement, skipped=self.skipped, warnings=self._warnings())

    @property
    def findings(self) -> list[Finding]:
        """Alarms come first, then by the time that they cost, and each cause has its symptoms after it."""
        return [finding for case in self.judgement.cases for finding in case.findings]

    @cached_property
    def summaries(self) -> list[SetupSummary]:
        return self.measured.by_setup(SUMMARIES)

    @cached_property
    def tallies(self) -> list[Tally]:
        return tallies_of(self.summaries)

    @cached_property
    def kernels(self) -> JudgedKernels:
        return judge_kernels(self.measured, newest_only=self.most_setups is not None)

    @cached_property
    def serving(self) -> ServingResults:
        every = self.measured.remembered("serving", lambda: serving_results(self.measured))
        return every if self.most_setups is None else every.newest

    @cached_property
    def counts(self) -> dict[Kind, int]:
        """Leaves out what the user excluded."""
        others = self.measured.remembered(
            "counts",
            lambda: {kind: sum(self.measured.counts(kind).values()) for kind in (KERNELS, LOADS, INTERVALS)},
        )
        return {RUNS: sum(tally.runs for tally in self.tallies)} | others

    @cached_property
    def latencies(self) -> list[Latency]:
        """The busiest comes first. A single request has no percentiles, but it can miss a target."""
        least = 1 if self.target else LEAST_REQUESTS
        latencies = [one for summary in self.summaries for one in summary.latencies if one.requests >= least]
        return sorted(
            latencies, key=lambda one: (-one.requests, *self._sorting(one.identity_ids[0]), one.log_id or "")
        )

    @property
    def setups_left_out(self) -> int:
        return len(self._fired) - len(self._fired[: self.most_setups])

    def sweeps(self, across_logs: bool = True) -> list[Sweep]:
        """The newest comes first."""
        identity_ids = dict.fromkeys(tally.identity_id for tally in self.tallies)
        return self.measured.remembered(
            ("sweeps", across_logs), lambda: sweeps_in(self.measured, identity_ids, across_logs)
        )

    def typical_runs(self, phase: Phase) -> list[TypicalRun]:
        """Gives one for each set-up, the lowest against its prediction first."""
        runs = (summary.typical[phase] for summary in self.summaries if phase in summary.typical)
        return sorted(runs, key=lambda run: (run.share or math.inf, *self._sorting(run.identity_id)))

    @cached_property
    def typical_speeds(self) -> list[TypicalSpeed]:
        """Describes the set-ups that are slowest against their predictions, but not a healthy sweep's losers."""
        without = () if self.judgement.alarm else self._outrun_setups
        typical = [
            (setup, phase, run)
            for phase in PHASES
            for run in self.typical_runs(phase)
            if (setup := self.measured.identities[run.identity_id].canonical_setup) not in without
        ]
        slowest = dict.fromkeys(
            setup for setup, _, _ in sorted(typical, key=lambda one: one[2].share or math.inf)
        )
        detail_of = cache(partial(run_detail, self.measured))
        return [
            TypicalSpeed(detail, phase, run.runs, bool(run.flagged), run.extremes_tps)
            for described in list(slowest)[:MOST_SETUPS_DESCRIBED]
            for setup, name, run in typical
            if setup == described and (detail := detail_of(run.id))
            for phase in detail.phases
            if phase.name == name
        ]

    @cached_property
    def _fired(self) -> list[Fired]:
        fired = (one for summary in self.summaries for one in summary.fired)
        return sorted(fired, key=lambda one: (not one.has_alarm, -one.lost_s, -one.runs, one.identity_id))

    @cached_property
    def _of_runs(self) -> Judgement:
        fired = self._fired[: self.most_setups]
        cases = self.measured.remembered(
            ("cases", *(one.identity_id for one in fired)),
            lambda: cases_of_runs(self.measured, fired),
            {log_id for one in fired for log_id in one.log_ids},
        )
        return judgement_of_runs(self.measured.identities, self.tallies, cases)

    @cached_property
    def _of_serving(self) -> Judgement:
        return judgement_of_serving(self.serving)

    @property
    def _of_notices(self) -> Judgement:
        notices = self.measured.notices()
        log_ids = {notice.log_id for notice in notices}
        subject = self.measured.log_name(min(log_ids)) if len(log_ids) == 1 else f"{len(log_ids):,} logs"
        noticed = list(map(Case, findings_of(NOTICE_RULES, Noticed(subject, notices, {}, Setup()))))
        rules = {case.lead.rule for case in noticed}
        untimed = [
            (identity, case) for identity, case in self.measured.untimed() if case.lead.rule not in rules
        ]
        flagged = [identity for identity, case in untimed if case.severity != "info"]
        return replace(_only([]), cases=noticed + [case for _, case in untimed], identities=flagged)

    @property
    def _of_peers(self) -> Judgement:
        return _only(
            self.measured.remembered("peers", lambda: findings_of([SlowerThanPeers()], self.measured))
        )

    @property
    def _of_target(self) -> Judgement:
        if not self.target:
            return _only([])
        servers = [(self.measured.identities[one.identity_ids[0]].title, one) for one in self.latencies]
        timed = self.target, load_sweeps(self.serving.loads), servers
        return _only(missed_targets(*timed), list(unchecked_targets(*timed)))

    @cached_property
    def _outrun_setups(self) -> set[int]:
        """Finds those that lost a sweep within one log. They were tried in order to be ruled out."""
        tried, winners = set[int](), set[int]()
        for sweep in self.sweeps(across_logs=False):
            if set(sweep.settings) != {"quant"}:  # a larger format is no worse a choice
                tried |= {identity.canonical_setup for identity in sweep.identities.values()}
                winners.add(sweep.identities[winner(sweep, *USUAL_LENGTHS)[0]].canonical_setup)
        return tried - winners

    def _warnings(self) -> list[tuple[str, int]]:
        measured = self.measured
        counts = {
            log_id: own for log_id in measured.logs_in_view() if (own := measured.logs[log_id]["warnings"])
        }
        in_view = {
            log_id
            for kind in MEASUREMENT_KINDS
            if counts
            for log_id in measured.counts_by_log(kind, Only(counts))
        }
        return [(measured.log_name(log_id), own) for log_id, own in counts.items() if log_id in in_view]

    def _sorting(self, identity_id: int) -> tuple[str, str, int]:
        identity = self.measured.identities[identity_id]
        return identity.title, identity.settings_text, identity.canonical_setup


def diagnose(
    records: Records, catalog: UserCatalog, target: Target = NO_TARGET, skipped: Sequence[Skipped] = ()
) -> Diagnosis:
    """It is pure: the same records and catalog give the same diagnosis, and it reads and writes nothing else."""
    return Diagnosis(JudgedRecords(records, catalog), target, skipped)


def _only(findings: Iterable[Finding], gaps: Sequence[Unjudged] = ()) -> Judgement:
    """Wraps findings that add no measurement to the count."""
    return Judgement(totals={}, judged=0, cases=list(map(Case, findings)), gaps=gaps)
