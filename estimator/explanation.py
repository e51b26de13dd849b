"""A prediction's arithmetic and assumptions, in lines that a reader can check."""

import math
from collections.abc import Iterator, Sequence

from estimator.calibration.coefficients import shipped
from estimator.calibration.expected import expected_terms
from estimator.calibration.spread import doubts
from estimator.operators import Operator
from estimator.plan import Plan, cache_types
from estimator.speeds import Speeds
from estimator.workload import Workload

NOTABLE_WIDTH = 0.15


def arithmetic_lines(
    plan: Plan, workload: Workload, operators: Sequence[Operator], speeds: Speeds, devices_at_work: float
) -> tuple[str, ...]:
    device = plan.deployment.device
    tokens, depth, sequences = (
        int(size[0]) for size in (workload.tokens, workload.depth, workload.sequences)
    )
    each = f" for each of {sequences:,} sequences" if sequences > 1 else ""
    if workload.phase == "decode":
        work = f"One decode step{each}, at a mean context of {depth + (tokens + 1) / 2:,.0f} tokens,"
        produced = sequences
    else:
        work = f"A prompt of {tokens:,} tokens{each}" + (f", after {depth:,} cached ones," if depth else "")
        produced = sequences * tokens
    gigabytes = sum(operator.bytes for operator in operators) / 1e9
    gigaflops = sum(operator.flops for operator in operators) / 1e9
    time_ms = sum(operator.time_ms for operator in operators)
    precision, peak_tflops = plan.linear_peak(device)
    times = f"{devices_at_work:g} × " if devices_at_work > 1 else ""
    memory_ms = 1000 * gigabytes / plan.bandwidth_gb_s / devices_at_work
    lines = [
        f"{work} moves {_figure(gigabytes)} GB and takes {_figure(gigaflops)} GFLOP.",
        f"Memory: {_figure(gigabytes)} GB at {times}{plan.bandwidth_gb_s:,g} GB/s = {_figure(memory_ms)} ms.",
        f"Compute: {_figure(gigaflops)} GFLOP at {times}{peak_tflops:,g} TFLOP/s ({precision.upper()}) = "
        f"{_figure(gigaflops / peak_tflops / devices_at_work)} ms.",
    ]
    if plan.host:
        host_gigabytes = float(plan.host_share @ [operator.bytes for operator in operators]) / 1e9
        lines.append(
            f"Host: {_figure(host_gigabytes)} GB of that is read by {plan.host.name} at "
            f"{plan.host.bandwidth_gb_s:,g} GB/s = "
            f"{_figure(1000 * host_gigabytes / plan.host.bandwidth_gb_s)} ms."
        )
    ceiling, expected = speeds.ceiling_tps[0], speeds.expected_tps[0]
    return (
        *lines,
        f"Ceiling: each operator takes the longer of its two times, {_figure(time_ms)} ms in all. "
        f"{produced:,} / {_figure(time_ms)} ms = {_figure(ceiling)} tokens/s.",
        f"Expected: healthy runs on {plan.backend} reach about {expected / ceiling:.0%} of that, "
        f"{_figure(expected)} tokens/s (80% range: {_figure(speeds.expected_low_tps[0])} to "
        f"{_figure(speeds.expected_high_tps[0])}).",
    )


def assumption_lines(plan: Plan, workload: Workload) -> tuple[str, ...]:
    deployment = plan.deployment
    stated = (*deployment.model.assumptions, *deployment.quant.assumptions)
    return (*stated, *_open_choices(plan, workload), *_reasons_for_width(plan, workload))


def _reasons_for_width(plan: Plan, workload: Workload) -> Iterator[str]:
    coefficients = shipped()
    if f"{workload.phase} {plan.backend}" not in coefficients.half_widths:
        yield f"No {workload.phase} speed is published for {plan.backend}, so this one is a rough guess."
    widths = doubts(plan, workload, expected_terms(plan, workload, coefficients), coefficients)
    if reasons := [reason for reason, width in widths.items() if width >= NOTABLE_WIDTH]:
        yield f"The range is wider because {'; '.join(reasons)}."


def _open_choices(plan: Plan, workload: Workload) -> Iterator[str]:
    deployment, device = plan.deployment, plan.deployment.device
    if deployment.runtime is None:
        yield f"The runtime is taken to be {plan.runtime}."
    if deployment.backend is None:
        yield f"The back end is taken to be {plan.backend}."
    if math.isnan(workload.year[0]):
        yield "The runtime's age is not known; a recent build is assumed."
    if deployment.real_weight_bytes is None:
        yield (
            f"The weights have the usual widths of {deployment.quant.name}: {plan.widths.layers:.3g} bits "
            f"in the layers and {plan.widths.head:.3g} in the LM head."
        )
    if deployment.key_cache_type is None:
        yield f"The KV cache is taken to be {cache_types(deployment)[0]}."
    if deployment.flash_attention is None:
        yield "Flash attention is taken to be on."
    if workload.phase == "prefill" and plan.stated_micro_batch is None:
        yield (
            f"The micro-batch is not known: the expected speed takes {plan.likely_micro_batch:,} tokens, and "
            "the ceiling reads the weights once."
        )
    if plan.pipeline_stages > 1:
        yield "The layers are split over the devices, which adds memory and no bandwidth for decode."
    if plan.tensor_ways > 1:
        yield "The ceiling of a tensor split leaves out the traffic between devices."
    if plan.bandwidth_gb_s > device.bandwidth_gb_s:
        yield f"The weights fit in the {device.cache_mb:g} MB cache, so the ceiling takes its bandwidth."
    if device.unverified:
        yield f"Some figures of {device.name} are unverified. Source: {device.source}."
    if device.measured:
        yield f"The figures of {device.name} were measured, not taken from a datasheet."


def _figure(value: float) -> str:
    """Three significant digits, never with an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"
