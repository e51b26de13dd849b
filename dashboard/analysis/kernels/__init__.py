"""Kernel timings as benchmarks, sweeps and profiles, and the rules that judge them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from dashboard.analysis.judging.findings import Finding, Unjudged
from dashboard.analysis.kernels.rules import KERNEL_RULES
from dashboard.analysis.kernels.study import Study
from dashboard.analysis.kernels.timings import Timing
from dashboard.analysis.wording import counted

__all__ = ["KERNEL_RULES", "diagnose_kernels", "unjudged_kernels"]


def diagnose_kernels(timings: Sequence[Timing]) -> list[Finding]:
    """Alarms first. What several logs show alike is one finding, with the figures of the last."""
    study = Study.of(timings)
    alike: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for rule in KERNEL_RULES:
        for finding in rule.findings(study):
            alike[finding.rule, finding.subject].append(finding)
    return sorted(map(_merged, alike.values()), key=lambda finding: finding.severity == "info")


def unjudged_kernels(timings: Sequence[Timing]) -> list[Unjudged]:
    study = Study.of(timings)
    counts: Counter[tuple[str, str, str]] = Counter()
    for rule in KERNEL_RULES:
        for gap in rule.unjudged(study):
            counts[gap.subject, gap.what, gap.needs] += gap.count
    return [Unjudged(*key, count) for key, count in counts.items()]


def _merged(findings: list[Finding]) -> Finding:
    *earlier, last = findings
    if not earlier:
        return last
    return replace(
        last,
        evidence=(*last.evidence, f"Also seen in {counted(len(earlier), 'earlier measurement')}."),
        kernel_ids=[kernel_id for finding in reversed(findings) for kernel_id in finding.kernel_ids],
    )
