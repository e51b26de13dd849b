"""A prediction's arithmetic and assumptions, in lines that a reader can check."""

import math
from collections.abc import Iterator, Sequence

from estimator.calibration.baseline import baselines_for
from estimator.calibration.coefficients import Calibration
from estimator.calibration.expected import expected_time, factor_effects
from estimator.calibration.pools import Pool
from estimator.calibration.spread import widths
from estimator.hardware import DESKTOP_CPU, IN_PAIRS, SERVER_CPU
from estimator.model import Model
from estimator.operators import Operator
from estimator.plan import Plan, cache_types
from estimator.speculation import Drafts
from estimator.speeds import Speeds, follows_load_tests
from estimator.vocabulary.backends import backend_title
from estimator.workload import Workload

NOTABLE_WIDTH = 0.15
LARGEST_FACTORS, NOTABLE_EFFECT = 3, 0.02
SCOPE_TITLES = {
    "all": "all work",
    "weights": "reading the weights",
    "unpacking": "unpacking the weights",
    "matmuls": "matrix kernels",
    "expert_matmul": "the experts' matrix kernels",
    "launches": "the fixed cost of a layer",
    "routing": "routing to experts",
    "activations": "activations",
    **dict.fromkeys(("context", "attention"), "attention"),
    "scores": "attention's scores",
    "states": "recurrent state",
    "transfers": "transfers over PCIe",
}
SIZE_TITLES = {
    "lead": "the matrix units' lead over FP32",
    "float_lead": "FP16's lead over FP32",
    "npu_peak": "the peak",
    "fp32": "the FP32 peak",
    "core": "the speed of a core",
    "threads": "the threads",
    "busy": "the share of cores in use",
    "length": "the context",
    "parameters": "the model's size",
    "width": "the model's width",
}


def arithmetic_lines(
    plan: Plan,
    workload: Workload,
    operators: Sequence[Operator],
    speeds: Speeds,
    devices_at_work: float,
    whose: str,
    drafts: Drafts | None = None,
) -> tuple[str, ...]:
    device = plan.device.fastest
    tokens, depth, sequences = (
        int(size[0]) for size in (workload.tokens, workload.depth, workload.sequences)
    )
    each = f" for each of {sequences:,} sequences" if sequences > 1 else ""
    if workload.phase == "decode":
        step = f"verification of {1 + drafts.share * drafts.tokens:.3g} tokens" if drafts else "decode step"
        work = f"One {step}{each}, at a mean context of {depth + (tokens + 1) / 2:,.0f} tokens,"
        produced = round(sequences * float(drafts.tokens_per_pass), 2) if drafts else sequences
    else:
        work = f"A prompt of {tokens:,} token{'s' * (tokens > 1)}{each}" + (
            f", after {depth:,} cached tokens," if depth else ""
        )
        produced = sequences * tokens
    gigabytes = sum(operator.bytes for operator in operators) / 1e9
    gigaflops = sum(operator.flops for operator in operators) / 1e9
    time_ms = sum(operator.time_ms for operator in operators)
    precision, peak_tflops = plan.linear_peak(device)
    times = f"{devices_at_work:g} × " if devices_at_work > 1 else ""
    memory_ms = 1000 * gigabytes / plan.bandwidth_gb_s / devices_at_work
    unit, unit_ms = ("s", 1000) if time_ms >= 2000 else ("ms", 1)

    def spelled(part_ms: float) -> str:
        """Spells all in one unit, so that the lines can be compared."""
        return f"{_figure(part_ms / unit_ms)} {unit}"

    lines = [
        f"{work} moves {_figure(gigabytes)} GB and takes {_figure(gigaflops)} GFLOP.",
        f"Memory: {_figure(gigabytes)} GB at {times}{plan.bandwidth_gb_s:,g} GB/s = {spelled(memory_ms)}.",
        f"Compute: {_figure(gigaflops)} GFLOP at {times}{peak_tflops:,g} TFLOP/s ({precision.upper()}) = "
        f"{spelled(gigaflops / peak_tflops / devices_at_work)}.",
    ]
    if plan.host:
        host = plan.host.fastest
        host_gigabytes = float(plan.host_share @ [operator.bytes for operator in operators]) / 1e9
        lines.append(
            f"Host: {_figure(host_gigabytes)} GB of that is read by {host.name} at "
            f"{host.bandwidth_gb_s:,g} GB/s = "
            f"{spelled(1000 * host_gigabytes / host.bandwidth_gb_s)}."
        )
    if drafts:
        in_some = f" in {drafts.share:.0%} of the passes" if drafts.share < 1 else ""
        lines.append(
            f"Drafts: a pass gives 1 token, and {drafts.acceptance:.0%} of {drafts.tokens:.3g} drafted ones{in_some}, "
            f"so {drafts.tokens_per_pass:.2f}. The ceiling takes drafting to be free."
        )
    ceiling, expected = speeds.ceiling_tps[0], speeds.expected_tps[0]
    return (
        *lines,
        f"Ceiling: each operator takes the longer of its two times, {spelled(time_ms)} in all. "
        f"{produced:,} / {spelled(time_ms)} = {_figure(ceiling)} tokens/s.",
        f"Expected: {whose} reach about {expected / ceiling:.0%} of that, "
        f"{_figure(expected)} tokens/s (80% range: {_figure(speeds.expected_low_tps[0])} to "
        f"{_figure(speeds.expected_high_tps[0])}).",
    )


def expected_from(plan: Plan, workload: Workload, calibration: Calibration) -> str:
    """The subject of "... reach 40 to 50 tokens/s". A runtime never takes another's runs for its own."""
    if baselines_for(calibration.baselines, plan, workload.phase):
        return "this machine's healthy runs"
    if follows_load_tests(plan, workload, calibration):
        return "healthy vLLM, SGLang and TensorRT-LLM servers"
    if (runtime := calibration.published_runtime(plan, workload.phase)) is None:
        return "typical kernels on such hardware"
    return f"healthy {runtime.title} runs on {backend_title(plan.backend)}"


def assumption_lines(plan: Plan, workload: Workload, calibration: Calibration) -> tuple[str, ...]:
    deployment = plan.deployment
    stated = (*deployment.model.assumptions, *deployment.quant.assumptions)
    return (
        *stated,
        *_open_choices(plan, workload),
        *_hardware(plan),
        *_reasons_for_width(plan, workload, calibration),
    )


def draft_assumptions(plan: Plan, drafts: Drafts | None) -> Iterator[str]:
    if drafts is None:
        return
    if isinstance(drafts.drafter, Model):
        yield f"{drafts.drafter.name} is taken to be in {plan.deployment.quant.name} too, and whole on the device."
    elif drafts.drafter == "mtp":
        yield "The MTP head is taken to be one layer and the LM head. The model's file must hold it."
    elif drafts.drafter is None:
        yield "The drafter is taken to cost as much as an MTP head, and the range covers a draft model."
    elif drafts.share == 1:
        yield "Every pass is taken to find an n-gram. Only text that repeats its context does that."
    yield "The overhead of drafting is fitted to MTP under llama.cpp, with one dense model and one sequence."


def _reasons_for_width(plan: Plan, workload: Workload, calibration: Calibration) -> Iterator[str]:
    if baselines := baselines_for(calibration.baselines, plan, workload.phase):
        runs = sum(baseline.runs for baseline in baselines)
        files = dict.fromkeys(
            f"{each.deployment.model.name} {each.deployment.quant.name}" for each in baselines
        )
        yield (
            f"The expected {workload.phase} speed is based on {runs:,} run{'s' * (runs > 1)} of this machine marked as "
            f"healthy ({', '.join(files)}). The less they resemble this workload, the more the published runs count."
        )
        return
    if follows_load_tests(plan, workload, calibration):
        yield f"No single run of {plan.runtime.title} is published, so its speed follows from published load tests."
        return
    runtime = calibration.published_runtime(plan, workload.phase)
    if runtime is not plan.runtime:
        setup = f"{plan.runtime.title} on {backend_title(plan.backend)}"
        lack = f"No {workload.phase} speed of {setup} is among the published runs"
        yield f"{lack}, so " + (
            f"{runtime.title}'s are used." if runtime else "the expected speed is a rough guess."
        )
    by_reason = widths(plan, workload, expected_time(plan, workload, calibration), calibration)
    if reasons := [
        doubt.reason for doubt, width in by_reason.items() if doubt.reason and width >= NOTABLE_WIDTH
    ]:
        yield f"The range is wider because {'; '.join(reasons)}."
    largest = [
        f"{ratio:.2f} for {SCOPE_TITLES[pool.scope]} ({_whose(pool, members)})"
        for pool, members, ratio in factor_effects(plan, workload, calibration)[:LARGEST_FACTORS]
        if abs(ratio - 1) >= NOTABLE_EFFECT
    ]
    if largest:
        yield f"The largest fitted factors multiply the time of {workload.phase} by {'; '.join(largest)}."


def _whose(pool: Pool, members: str) -> str:
    size = f"by {SIZE_TITLES[pool.power_of]}" if pool.power_of else ""
    return ", ".join(filter(None, (members, size, pool.era and f"builds {pool.era}")))


def _hardware(plan: Plan) -> Iterator[str]:
    deployment = plan.deployment
    likely, fastest = plan.host or plan.device
    if (
        likely.id == DESKTOP_CPU.id
        and not deployment.host_memory
        and not (plan.host and deployment.device.shares_memory)
    ):
        yield (
            f"The CPU and its memory are not known. The expected speed takes {likely.name} with "
            f"{likely.bandwidth_gb_s:g} GB/s, and the ceiling {SERVER_CPU.name}. Name them to narrow both."
        )
    elif deployment.host_memory and likely.shares_memory and not likely.measured:
        most = f", and at most {fastest.bandwidth_gb_s:g}" * (fastest.bandwidth_gb_s > likely.bandwidth_gb_s)
        yield f"{deployment.host_memory} gives {likely.bandwidth_gb_s:g} GB/s{most}."
    elif (
        likely.shares_memory
        and fastest.bandwidth_gb_s > likely.bandwidth_gb_s
        and likely.id == fastest.id
        and not likely.from_family
    ):
        yield (
            f"The installed memory is not known. The expected speed takes the rated {likely.bandwidth_gb_s:g} GB/s, "
            f"and the ceiling {fastest.bandwidth_gb_s:g}, for "
            f"{'what a second socket adds' if IN_PAIRS.search(likely.name) else 'faster modules'}."
        )
    if deployment.other_devices:
        yield "The expected speed shares the layers among the GPUs by memory size. The ceiling puts all on the fastest."


def _open_choices(plan: Plan, workload: Workload) -> Iterator[str]:
    deployment, device = plan.deployment, plan.deployment.device
    if deployment.runtime is None:
        yield f"The runtime is taken to be {plan.runtime.title}."
    if deployment.backend is None:
        yield f"The back end is taken to be {backend_title(plan.backend)}."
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
    if workload.phase == "prefill" and workload.kv_cache and deployment.model.skippable_share:
        yield "The ceiling lets a prompt skip the last layers, which write no KV cache. Not every runtime does."
    if deployment.model.experts and workload.sequences[0] > 1:
        yield "The ceiling lets all sequences use the same experts."
    if plan.pipeline_stages > 1:
        yield "The layers are split over the devices, which adds memory and no bandwidth for decode."
    if plan.tensor_ways > 1:
        yield "The ceiling of a tensor split leaves out the traffic between devices."
    if plan.bandwidth_gb_s > plan.device.fastest.bandwidth_gb_s:
        yield f"The weights fit in the {device.cache_mb:g} MB cache, so the ceiling takes its bandwidth."
    if device.from_family and device.caveat:
        yield device.caveat
    if device.unverified:
        yield f"Some figures of {device.name} are unverified. Source: {device.source}."
    if device.measured:
        yield f"The figures of {device.name} were measured, not taken from a datasheet."


def _figure(value: float) -> str:
    """Three significant digits, never with an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"
