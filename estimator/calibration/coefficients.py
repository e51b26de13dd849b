"""What the fit leaves behind, shipped as a data file."""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypedDict

from estimator.calibration.baseline import Baseline
from estimator.plan import Plan
from estimator.runtime import Runtime
from estimator.workload import Phase

FILE = Path(__file__).with_name("coefficients.json")


class Coverage(TypedDict):
    """What the published runs of one phase, runtime and back end were on."""

    architectures: list[str]
    first_year: int
    has_mixture: bool


@dataclass(frozen=True, eq=False)
class Calibration:
    factors: dict[str, float]  # natural logarithms, or exponents; one that is missing is 0
    half_widths: dict[str, float]  # of the 80% range of log speed, by group and by doubt
    coverage: dict[str, Coverage]  # by group
    runs: int  # that it was fitted to
    baselines: tuple[Baseline, ...] = ()  # of the one machine that is being predicted

    def published_runtime(self, plan: Plan, phase: Phase) -> Runtime | None:
        """The plan's runtime, or else its family, if it has published runs of this phase and back end."""
        return next(
            (
                runtime
                for runtime in plan.runtime.lineage
                if group(phase, runtime, plan.backend) in self.coverage
            ),
            None,
        )

    def with_baselines(self, baselines: tuple[Baseline, ...]) -> "Calibration":
        return replace(self, baselines=baselines)

    def as_json(self) -> str:
        return (
            json.dumps(
                {name: getattr(self, name) for name in ("factors", "half_widths", "coverage", "runs")},
                indent=1,
                sort_keys=True,
            )
            + "\n"
        )


def group(phase: Phase, runtime: Runtime, backend: str) -> str:
    return f"{phase}, {runtime.name}, {backend}"


@cache
def shipped() -> Calibration:
    """The default of the estimator's entry points. Everything under them is handed a calibration."""
    return Calibration(**json.loads(FILE.read_text(encoding="utf-8")))
