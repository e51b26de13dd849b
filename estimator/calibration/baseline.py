"""Speeds that one machine is known to reach when healthy, and how much they tell about its other runs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic import Field

from estimator.deployment import Deployment
from estimator.plan import Plan, plan_for
from estimator.record import PositiveCount, PositiveFigure, Size, Validated
from estimator.workload import Floats, Phase, Workload

# How two runs of one machine correlate in their miss of the published speed. The published runs show these.
OTHER_SETTINGS, OTHER_MODEL = 0.75, 0.65
LOSS_PER_DOUBLING = 0.04  # of that correlation, as the prompt, context or batch grows or shrinks
SHALLOW_TOKENS = 512  # contexts well under this are alike
# These do not tell one set-up of a machine from another.
INCIDENTAL = {"model", "quant", "device", "host", "other_devices", "runtime", "backend", "weight_bytes"}


class Baseline(Validated):
    """The middle one of like runs."""

    deployment: Deployment
    phase: Phase
    tokens: Size
    depth: PositiveCount
    sequences: Size
    tps: PositiveFigure
    runs: Size = 1
    half_width: float = Field(default=0, ge=0)  # of the range of log speed that holds 80% of those runs

    def plan_like(self, plan: Plan) -> Plan:
        """Gives its plan with the catalog's entries as `plan` has them, as they may have been corrected since."""
        own, other = self.deployment, plan.deployment
        update = {"device": other.device} | (
            {"model": other.model, "quant": other.quant} if self.has_file_of(other) else {}
        )
        return plan_for(own.model_copy(update=update))

    def correlation(self, deployment: Deployment, workload: Workload) -> Floats:
        if not self.has_file_of(deployment):
            at_same_lengths = OTHER_MODEL
        elif self.deployment.model_dump(exclude=INCIDENTAL) != deployment.model_dump(exclude=INCIDENTAL):
            at_same_lengths = OTHER_SETTINGS
        else:
            at_same_lengths = 1.0
        context = (SHALLOW_TOKENS + workload.depth + workload.tokens / 2) / (
            SHALLOW_TOKENS + self.depth + self.tokens / 2
        )
        doublings = np.abs(np.log2(context)) + 2 * np.abs(np.log2(workload.sequences / self.sequences))
        if self.phase == "prefill":
            doublings += np.abs(np.log2(workload.tokens / self.tokens))
        correlation: Floats = at_same_lengths * np.exp(-LOSS_PER_DOUBLING * doublings)
        return correlation

    def has_file_of(self, other: Deployment) -> bool:
        return (self.deployment.model.name, self.deployment.quant.name) == (
            other.model.name,
            other.quant.name,
        )


class BaselineFit(NamedTuple):
    """What the baselines say of each workload."""

    miss: Floats  # log of their speed over the expected speed of the published runs
    half_width: Floats  # of their own scatter
    correlation: Floats  # of the most alike


def baselines_for(baselines: Iterable[Baseline], plan: Plan, phase: Phase) -> list[Baseline]:
    """Those of the same model file, if any. Another runtime, back end or phase tells nothing."""
    of_kernels = [
        baseline
        for baseline in baselines
        if baseline.phase == phase
        for own in [plan_for(baseline.deployment)]
        if (own.runtime.name, own.backend) == (plan.runtime.name, plan.backend)
    ]
    return [baseline for baseline in of_kernels if baseline.has_file_of(plan.deployment)] or of_kernels


def weigh(
    misses: Iterable[tuple[Baseline, float]], deployment: Deployment, workload: Workload
) -> BaselineFit:
    """A mean in which the most alike baselines count by far the most."""
    weights, sums, squares, scatter, best = np.zeros((5, workload.tokens.size))
    for baseline, miss in misses:
        correlation = baseline.correlation(deployment, workload)
        weight = baseline.runs**0.5 / (1.01 - correlation) ** 2
        weights += weight
        sums += weight * miss
        squares += weight * miss**2
        scatter += weight * baseline.half_width**2
        np.maximum(best, correlation, out=best)
    mean = sums / weights
    return BaselineFit(mean, np.sqrt(np.maximum((scatter + squares) / weights - mean**2, 0)), best)
