"""What can be looked at in a view's kernel timings, and the choices within each benchmark."""

from dataclasses import dataclass

from ingest.records.kinds import KERNELS
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.kernels.benchmarks import Benchmark, usual_baseline
from roofwatch.diagnose.kernels.judgement import JudgedKernels
from roofwatch.diagnose.kernels.points import spell_params
from roofwatch.diagnose.kernels.profiles import Profile
from roofwatch.diagnose.kernels.results import KernelResults
from roofwatch.diagnose.kernels.sweeps import SizeSweep
from roofwatch.wording import counted

KernelSubject = Benchmark | Profile


@dataclass(frozen=True)
class Outline:
    subjects: list[KernelSubject]  # those with a finding first, then the newest log first
    holding: dict[str, KernelSubject]  # by the id of any of its timings
    results: KernelResults
    findings: list[Finding]
    findings_on: dict[KernelSubject, list[Finding]]

    def titles(self, linked_id: str | None = None) -> dict[str, str]:
        """Gives the titles by a timing's id: the linked one for the subject that holds it, else its most telling."""
        ids = {subject: self.telling_id(subject) for subject in self.subjects}
        if linked_id in self.holding:
            ids[self.holding[linked_id]] = linked_id
        return {kernel_id: self._title(subject) for subject, kernel_id in ids.items()}

    def telling_id(self, subject: KernelSubject) -> str:
        cited = (kernel_id for finding in self.findings_on[subject] for kernel_id in finding.ids_of(KERNELS))
        return next(
            (kernel_id for kernel_id in cited if self.holding[kernel_id] is subject), subject.first.id
        )

    def others_like(self, subject: KernelSubject) -> dict[str, str]:
        """The other benchmarks, or the other profiles, by their first timing's id."""
        others = [each for each in self.subjects if type(each) is type(subject) and each is not subject]
        others = [each for each in others if each.first.unit == subject.first.unit]
        return {other.first.id: self._title(other) for other in others}

    def usual_other(self, profile: Profile) -> Profile | None:
        """Two like profiles in one log were printed to be compared."""
        in_log = (each for each in self.subjects if each.first.log_id == profile.first.log_id)
        others = (each for each in in_log if isinstance(each, Profile) and each is not profile)
        return next((other for other in others if other.is_like(profile)), None)

    def _title(self, subject: KernelSubject) -> str:
        log_name = subject.first.log_name
        alarms = sum(finding.severity != "info" for finding in self.findings_on[subject])
        parts = (
            subject.title,
            log_name not in subject.title and log_name,
            alarms and counted(alarms, "warning"),
        )
        return " · ".join(str(part) for part in parts if part)


def outline_of(judged: JudgedKernels) -> Outline:
    results, findings = judged.results, judged.findings
    subjects: list[KernelSubject] = [*results.profiles, *results.benchmarks]
    holding = {timing.id: subject for subject in subjects for timing in subject.timings}
    findings_on: dict[KernelSubject, list[Finding]] = {subject: [] for subject in subjects}
    for finding in findings:
        for subject in dict.fromkeys(holding[kernel_id] for kernel_id in finding.ids_of(KERNELS)):
            findings_on[subject].append(finding)
    age = {log_id: index for index, log_id in enumerate(results.log_ids)}

    def rank(subject: KernelSubject) -> tuple[bool, int, int]:
        is_quiet = all(finding.severity == "info" for finding in findings_on[subject])
        return is_quiet, age[subject.first.log_id], subject.first.line

    return Outline(sorted(subjects, key=rank), holding, results, findings, findings_on)


def sweeps_by_axis(benchmark: Benchmark, kernel_id: str) -> dict[str, dict[str, SizeSweep]]:
    """Groups them by axis and by what is held fixed. The first is one that holds this timing, where there is one."""

    def lacks_it(sweep: SizeSweep) -> bool:
        return all(kernel_id not in point.ids for line in sweep.lines.values() for point in line.values())

    by_axis: dict[str, dict[str, SizeSweep]] = {}
    for sweep in sorted(benchmark.sweeps, key=lacks_it):
        by_axis.setdefault(sweep.axis.title, {})[spell_params(sweep.fixed) or "nothing"] = sweep
    return by_axis


def baselines(benchmark: Benchmark, sweep: SizeSweep | None) -> list[str]:
    """The usual one first."""
    variants = sorted(sweep.lines) if sweep else benchmark.variants
    usual = usual_baseline(variants)
    return sorted(variants, key=lambda variant: variant != usual)
