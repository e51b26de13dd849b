"""Kernel timings as benchmarks, sweeps and profiles, and the rules that judge them."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import TypeVar
from weakref import WeakKeyDictionary

from cachetools import cached

from roofwatch.diagnose.findings import Finding, Unjudged
from roofwatch.diagnose.kernels.rules import KERNEL_RULES
from roofwatch.diagnose.kernels.study import KernelResults
from roofwatch.wording import counted

__all__ = ["KERNEL_RULES", "diagnose_kernels", "findings_in", "unjudged_kernels"]

T = TypeVar("T")


def _once_for_each_study(judge: Callable[[KernelResults], T]) -> Callable[[KernelResults], T]:
    return cached(WeakKeyDictionary(), key=lambda study: study, lock=Lock())(judge)


@_once_for_each_study
def findings_in(study: KernelResults) -> list[Finding]:
    """Each with the figures of its own log. Alarms first."""
    findings = (finding for rule in KERNEL_RULES for finding in rule.findings(study))
    return sorted(findings, key=lambda finding: finding.severity == "info")


def diagnose_kernels(study: KernelResults) -> list[Finding]:
    """What several logs show alike is one finding, with the figures of the last."""
    alike: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings_in(study):
        alike[finding.rule, finding.subject].append(finding)
    return list(map(_merged, alike.values()))


@_once_for_each_study
def unjudged_kernels(study: KernelResults) -> list[Unjudged]:
    counts: Counter[Unjudged] = Counter()  # by all but their count
    if study.older_logs:
        needs = "Only the newest logs are judged in one view. Filter by log or date to see these."
        counts[Unjudged(counted(study.older_logs, "older log"), "kernel timings", needs, 0)] = (
            study.older_timings
        )
    for rule in KERNEL_RULES:
        for gap in rule.unjudged(study):
            counts[replace(gap, count=0)] += gap.count
    return [replace(gap, count=count) for gap, count in counts.items()]


def _merged(findings: list[Finding]) -> Finding:
    *earlier, last = findings
    if not earlier:
        return last
    covered = (
        f"These figures are the newest log's. It is also seen in {counted(len(earlier), 'earlier one')}."
    )
    return replace(
        last,
        caveats=(covered, *last.caveats),
        kernel_ids=[kernel_id for finding in reversed(findings) for kernel_id in finding.kernel_ids],
    )
