"""The timings of a view, as benchmarks and profiles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Self

from roofwatch.diagnose.kernels.benchmarks import Benchmark, benchmarks_in
from roofwatch.diagnose.kernels.profiles import Profile, profiles_in
from roofwatch.diagnose.kernels.timings import Timing, timings_by_log, timings_in
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection

NEWEST_TIMINGS = 2_000  # so that a page takes no longer as the store grows


@dataclass(frozen=True, eq=False)
class KernelResults:
    benchmarks: list[Benchmark]
    profiles: list[Profile]
    log_ids: tuple[str, ...] = ()  # the newest first
    older_logs: int = 0  # of the view, and left out
    older_timings: int = 0

    @classmethod
    def of(cls, timings: Sequence[Timing]) -> Self:
        return cls(benchmarks_in(timings), profiles_in(timings))

    @cached_property
    def current_benchmarks(self) -> list[Benchmark]:
        """Without the old runs that a comparison prints beside a new one."""
        has_new = {each.first.log_id for each in self.benchmarks if not each.first.kernel.saved_run}
        return [
            each
            for each in self.benchmarks
            if not each.first.kernel.saved_run or each.first.log_id not in has_new
        ]

    @property
    def current_subjects(self) -> list[Benchmark | Profile]:
        return [*self.current_benchmarks, *self.profiles]


def study_of(
    workspace: Workspace, selection: Selection, newest_only: bool = False, with_logs: tuple[str, ...] = ()
) -> KernelResults:
    """`newest_only` keeps to the newest logs, each whole, and to any others that `with_logs` names."""
    counts = workspace.remembered(("timings by log", selection), lambda: timings_by_log(workspace, selection))
    totals = accumulate(counts.values())
    is_newest = {
        log_id: not newest_only or age == 0 or total <= NEWEST_TIMINGS
        for age, (log_id, total) in enumerate(zip(counts, totals, strict=True))
    }
    kept = tuple(log_id for log_id in counts if is_newest[log_id] or log_id in with_logs)

    def study() -> KernelResults:
        return replace(
            KernelResults.of(timings_in(workspace, replace(selection, log=kept)) if kept else ()),
            log_ids=kept,
            older_logs=len(counts) - len(kept),
            older_timings=sum(counts.values()) - sum(map(counts.__getitem__, kept)),
        )

    version = tuple(counts.items()), workspace.version_of(counts)
    remembered = partial(workspace.remembered, ("kernel study", selection, kept, version), study)
    if (
        selection == Selection() and newest_only and all(map(is_newest.get, kept))
    ):  # worth holding across a push
        return workspace.versioned("kernel study", version, remembered)
    return remembered()
