"""The timings of a view, as benchmarks and profiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from roofwatch.diagnose.kernels.benchmarks import Benchmark, benchmarks_in
from roofwatch.diagnose.kernels.profiles import Profile, profiles_in
from roofwatch.diagnose.kernels.timings import Timing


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
        """Leaves out the old runs that a comparison prints beside a new one."""
        has_new = {each.first.log_id for each in self.benchmarks if not each.first.kernel.saved_run}
        return [
            each
            for each in self.benchmarks
            if not each.first.kernel.saved_run or each.first.log_id not in has_new
        ]

    @property
    def current_subjects(self) -> list[Benchmark | Profile]:
        return [*self.current_benchmarks, *self.profiles]
