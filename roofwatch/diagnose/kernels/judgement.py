"""Applies the kernel rules to the timings of a view."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from ingest.records.kinds import KERNELS
from roofwatch.diagnose.findings import (
    ONLY_THE_NEWEST,
    Finding,
    Unjudged,
    by_rule_and_subject,
    cases_of,
    findings_of,
    merged,
)
from roofwatch.diagnose.kernels.rankings import rankings_in
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.rules import KERNEL_RULES
from roofwatch.diagnose.kernels.timings import timings_in
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.verdict import Judgement
from roofwatch.wording import counted

NEWEST_TIMINGS = 2_000  # so that a page takes no longer as the store grows


@dataclass(frozen=True, eq=False)
class JudgedKernels:
    results: KernelResults

    @cached_property
    def findings(self) -> list[Finding]:
        """Each has the figures of its own log. Alarms come first."""
        return sorted(findings_of(KERNEL_RULES, self.results), key=lambda finding: finding.severity == "info")

    @cached_property
    def gaps(self) -> list[Unjudged]:
        results = self.results
        counts: Counter[Unjudged] = Counter()  # by all but their count
        if results.older_logs:
            older = Unjudged(counted(results.older_logs, "older log"), "kernel timings", ONLY_THE_NEWEST, 0)
            counts[older] = results.older_timings
        for rule in KERNEL_RULES:
            for gap in rule.unjudged(results):
                counts[replace(gap, count=0)] += gap.count
        return [replace(gap, count=count) for gap, count in counts.items()]

    @cached_property
    def judgement(self) -> Judgement:
        results = self.results
        total = results.older_timings + sum(len(subject.timings) for subject in results.current_subjects)
        judged = max(total - _most_missed(self.gaps), 0)
        found = {id_ for finding in self.findings for id_ in finding.ids_of(KERNELS)}
        findings = list(map(_of_all_logs, by_rule_and_subject(self.findings)))
        return Judgement(
            totals={"timing": total},
            judged=judged,
            flagged_only=max(len(found) - judged, 0),
            cases=cases_of(findings, KERNEL_RULES, results),
            gaps=self.gaps,
            rankings=rankings_in(results),
        )


def judge_kernels(
    measured: Measurements, newest_only: bool = False, with_logs: Collection[str] = ()
) -> JudgedKernels:
    """`newest_only` keeps to the newest logs, each whole, and to any others that `with_logs` names."""
    counts = measured.remembered("timings by log", lambda: measured.counts_by_log(KERNELS))
    newest_first = list(reversed(counts))
    totals = accumulate(map(counts.__getitem__, newest_first))
    kept = tuple(
        log_id
        for age, (log_id, total) in enumerate(zip(newest_first, totals, strict=True))
        if not newest_only or age == 0 or total <= NEWEST_TIMINGS or log_id in with_logs
    )

    def judged() -> JudgedKernels:
        results = KernelResults.of(timings_in(measured, kept[::-1]) if kept else ())
        older_timings = counts.total() - sum(map(counts.__getitem__, kept))
        older_logs = len(counts) - len(kept)
        return JudgedKernels(
            replace(results, log_ids=kept, older_logs=older_logs, older_timings=older_timings)
        )

    return measured.remembered(("kernels", kept, counts.total()), judged, counts)


def _of_all_logs(findings: list[Finding]) -> Finding:
    """What several logs show alike is one finding, with the figures of the newest."""
    finding = merged(findings[::-1])
    if earlier := len(findings) - 1:
        covered = f"These figures are the newest log's. It is also seen in {counted(earlier, 'earlier one')}."
        return replace(finding, caveats=(covered, *finding.caveats))
    return finding


def _most_missed(gaps: Sequence[Unjudged]) -> int:
    """Several rules may each have missed the same timings of a benchmark."""
    missed: dict[tuple[str, str], int] = defaultdict(int)
    for gap in gaps:
        missed[gap.subject, gap.what] += gap.count
    by_subject = {subject: count for (subject, _), count in sorted(missed.items(), key=lambda item: item[1])}
    return sum(by_subject.values())
