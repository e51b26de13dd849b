"""One phase's prediction in full: its figures, its operators and what it rests on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from estimator.calibration.coefficients import Calibration, shipped
from estimator.calibration.published import PublishedRun, nearest_runs
from estimator.deployment import Deployment
from estimator.explanation import arithmetic_lines, assumption_lines, draft_assumptions, expected_from
from estimator.operators import Operator
from estimator.plan import Plan, plan_for
from estimator.roofline import Roofline, roofline
from estimator.speculation import Drafts, speeds_with, verifications
from estimator.workload import Phase, Workload


@dataclass(frozen=True)
class Prediction:
    """Rates are summed over sequences. The work is that of the whole prompt, or of one mean decode step."""

    phase: Phase
    ceiling_tps: float
    expected_tps: float
    expected_low_tps: float
    expected_high_tps: float
    alarm_tps: float
    expected_from: str  # whose speed the expected one is, such as "healthy llama.cpp runs"
    bound: Literal["memory", "compute"]
    tokens: float  # that the work produces
    flops: float
    bytes: float
    peak_tflops: float
    bandwidth_gb_s: float
    operators: tuple[Operator, ...]
    layer_ms: float  # of the mean layer, at the ceiling
    arithmetic: tuple[str, ...]
    assumptions: tuple[str, ...]
    _find_nearest: Callable[[], tuple[PublishedRun, ...]] = field(repr=False, compare=False)

    @cached_property
    def nearest(self) -> tuple[PublishedRun, ...]:
        return self._find_nearest()

    @property
    def attention_share(self) -> float:
        """Gives its share of the time at the ceiling."""
        attention_ms = sum(operator.time_ms for operator in self.operators if operator.kind == "attention")
        return attention_ms / sum(operator.time_ms for operator in self.operators)


def estimate_phase(
    deployment: Deployment,
    phase: Phase,
    tokens: int,
    depth: int = 0,
    sequences: int = 1,
    year: int | None = None,
    calibration: Calibration | None = None,
    kv_cache: bool = True,
    drafts: Drafts | None = None,
) -> Prediction:
    """`tokens` and `depth`, the context before them, are per sequence. `year` is the runtime's."""
    calibration = calibration or shipped()
    plan, workload = plan_for(deployment), Workload.of(phase, tokens, depth, sequences, year or np.nan)
    workload = replace(workload, kv_cache=kv_cache)
    speeds = speeds_with(drafts, plan, workload, calibration)
    limit = roofline(plan, verifications(workload, drafts) if drafts else workload)
    per_pass = float(drafts.tokens_per_pass) if drafts else 1
    whose = expected_from(plan, workload, calibration)
    operators = _operators(plan, limit, steps=tokens if phase == "decode" else 1)
    devices_at_work = plan.tensor_ways * float(limit.busy_stages[0])
    return Prediction(
        phase=phase,
        ceiling_tps=float(speeds.ceiling_tps[0]),
        expected_tps=float(speeds.expected_tps[0]),
        expected_low_tps=float(speeds.expected_low_tps[0]),
        expected_high_tps=float(speeds.expected_high_tps[0]),
        alarm_tps=float(speeds.alarm_tps[0]),
        expected_from=whose,
        bound="memory" if speeds.memory_bound[0] else "compute",
        tokens=sequences * (per_pass if phase == "decode" else tokens),
        flops=sum(operator.flops for operator in operators),
        bytes=sum(operator.bytes for operator in operators),
        peak_tflops=plan.linear_peak(plan.device.fastest)[1] * devices_at_work,
        bandwidth_gb_s=plan.bandwidth_gb_s * devices_at_work,
        operators=operators,
        layer_ms=sum(one.time_ms for one in operators if one.layers) / deployment.model.layers,
        arithmetic=arithmetic_lines(plan, workload, operators, speeds, devices_at_work, whose, drafts),
        assumptions=(*assumption_lines(plan, workload, calibration), *draft_assumptions(plan, drafts)),
        _find_nearest=partial(nearest_runs, plan, workload),
    )


def _operators(plan: Plan, limit: Roofline, steps: int) -> tuple[Operator, ...]:
    counts = limit.counts[:, 0] / steps
    flops, moved_bytes = plan.flops @ counts, (plan.stored_bytes + plan.activation_bytes) @ counts
    time_ms, compute_ms, memory_ms = (
        seconds[:, 0] * 1000 / steps for seconds in (limit.operator_s, limit.compute_s, limit.memory_s)
    )
    in_layers_ms = time_ms @ [cost.layers > 0 for cost in plan.operators]
    return tuple(
        Operator(
            name=cost.name,
            kind=cost.kind,
            flops=float(flops[row]),
            bytes=float(moved_bytes[row]),
            time_ms=float(time_ms[row]),
            compute_ms=float(compute_ms[row]),
            memory_ms=float(memory_ms[row]),
            bound="memory" if memory_ms[row] >= compute_ms[row] else "compute",
            layers=cost.layers,
            layer_ms=float(time_ms[row]) / cost.layers if cost.layers else None,
            layer_share=float(time_ms[row] / in_layers_ms) if cost.layers else None,
        )
        for row, cost in enumerate(plan.operators)
    )
