"""The timings of a view, as benchmarks and profiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dashboard.analysis.kernels.benchmarks import Benchmark, benchmarks_in
from dashboard.analysis.kernels.profiles import Profile, profiles_in
from dashboard.analysis.kernels.timings import Timing


@dataclass(frozen=True)
class Study:
    benchmarks: list[Benchmark]
    profiles: list[Profile]

    @classmethod
    def of(cls, timings: Sequence[Timing]) -> Self:
        return cls(benchmarks_in(timings), profiles_in(timings))

    @property
    def current_benchmarks(self) -> list[Benchmark]:
        """Without the old runs that a comparison prints beside a new one."""
        has_new = {each.first.log_id for each in self.benchmarks if not each.first.kernel.saved_run}
        return [
            each
            for each in self.benchmarks
            if not each.first.kernel.saved_run or each.first.log_id not in has_new
        ]
