"""Why decode is slow, where no line says: what fits both phases on this machine, or else what to measure."""

from typing import NamedTuple

from dashboard.analysis.judging.cohort import Cohort
from dashboard.analysis.rules.advice import advise_for, expected_after, unexplained
from dashboard.analysis.rules.like_runs import other_phase_row
from dashboard.analysis.rules.placement import fills_gpu, is_all_on_gpu, is_card, is_on_cpu, would_fit
from estimator.misplaced import cpu_layers_matching, decode_tps_over_pcie
from estimator.plan import plan_for


class Suspect(NamedTuple):
    likely_cause: str | None
    next_step: str


def explain_slow_decode(cohort: Cohort, row: int) -> Suspect:
    if cohort.speculative[row]:  # the predictions are for one token a pass, so nothing can be fitted
        step = (
            "Run the same prompt without speculative decoding{no-draft}, to see what drafting costs or gains."
        )
        return Suspect(None, unexplained(advise_for(cohort, "drafting", step)))
    prefill_row = other_phase_row(cohort, cohort.prefill, row)
    if prefill_row is not None and _may_have_left_the_gpu(cohort, row, prefill_row):
        fit = _partial_offload if _offload_is_unknown(cohort) else _over_pcie
        if suspect := fit(cohort, row, prefill_row):
            return suspect
    measurement = _measurement(cohort, prefill_row)
    return Suspect(None, unexplained(advise_for(cohort, "decode-below-roofline", measurement)))


def _may_have_left_the_gpu(cohort: Cohort, row: int, prefill_row: int) -> bool:
    """Weights leave a card that is short of memory, and that slows the prompt too."""
    identity, prefill = cohort.identity, cohort.prefill
    assert identity.deployment is not None
    return bool(
        is_card(identity.device)
        and cohort.plain[row]
        and not identity.deployment.uses_host
        and prefill.tps[prefill_row] < prefill.expected_low_tps[prefill_row]
        and fills_gpu(identity, round(cohort.decode.context[row]))
    )


def _is_ggml_on_a_card(cohort: Cohort) -> bool:
    deployment = cohort.identity.deployment
    return bool(deployment and is_card(deployment.device) and plan_for(deployment).runtime.runs_ggml)


def _offload_is_unknown(cohort: Cohort) -> bool:
    """Only llama.cpp's family splits a model unasked. The others keep it on one processor, or fail."""
    is_automatic = cohort.setup.settings.gpu_layers == -1
    is_whole = is_all_on_gpu(cohort.identity) or (is_automatic and would_fit(cohort.identity))
    return _is_ggml_on_a_card(cohort) and not is_whole


def _partial_offload(cohort: Cohort, row: int, prefill_row: int) -> Suspect | None:
    deployment, decode = cohort.identity.deployment, cohort.decode
    assert deployment is not None
    layers = cpu_layers_matching(deployment, float(decode.tps[row]), round(decode.depth[row]))
    split = layers and cohort.prediction(
        cohort.prefill, prefill_row, deployment.model_copy(update={"cpu_layers": layers})
    )
    if not (split and split.expected_low_tps <= cohort.prefill.tps[prefill_row] <= split.expected_high_tps):
        return None
    step = "Check how many layers are offloaded{show-offload}, and offload all{all-layers}."
    if would_fit(cohort.identity) is False:
        step = "Make it fit with a smaller model or quantisation."
    gain = expected_after(cohort, decode, row, deployment, "With all layers on the GPU")
    return Suspect(
        f"Prefill and decode both match a partial offload, with about {layers} of {deployment.model.layers} "
        "layers on the CPU, and the model takes most of the GPU's memory.",
        f"{advise_for(cohort, 'partial-offload', step)} {gain}".strip(),
    )


def _over_pcie(cohort: Cohort, row: int, prefill_row: int) -> Suspect | None:
    """Every pass would then read the weights over the link, once for a token or once for a batch."""
    deployment, prefill = cohort.identity.deployment, cohort.prefill
    assert deployment is not None
    slowest, fastest = decode_tps_over_pcie(deployment, round(cohort.decode.depth[row]))
    batch = min(prefill.tokens[prefill_row], plan_for(deployment).likely_micro_batch)
    tps = cohort.decode.tps[row]
    is_prefill_alike = prefill.slow[prefill_row] and prefill.tps[prefill_row] <= batch * tps
    if not (is_all_on_gpu(cohort.identity) and slowest <= tps <= fastest and is_prefill_alike):
        return None
    step = "Check the GPU's free memory and its shared memory in use, and shorten the context{context} until it fits."
    return Suspect(
        "Prefill and decode both match weights read over PCIe, and the model takes most of the GPU's memory: "
        "the driver may have moved them to system memory.",
        advise_for(cohort, "shared-gpu-memory", step),
    )


def _measurement(cohort: Cohort, prefill_row: int | None) -> str:
    """The one that tells the most on this kind of machine."""
    identity, deployment = cohort.identity, cohort.identity.deployment
    assert deployment is not None
    threads = "at several thread counts{threads}"
    if "mobile" in deployment.device.traits:
        return (
            f"Let the device cool, and time it {threads if is_on_cpu(identity) else 'again, and on its CPU'}."
        )
    if deployment.uses_host or (deployment.device.measured and is_on_cpu(identity)):
        return f"Time it {threads}, with nothing else running."
    if is_on_cpu(identity):
        return "Run `roofwatch probe` where it ran, to see whether that machine has the memory bandwidth assumed."
    if _offload_is_unknown(cohort):
        return "Check how many layers are offloaded{show-offload}."
    is_prefill_normal = prefill_row is not None and not cohort.prefill.slow[prefill_row]
    if is_prefill_normal and cohort.setup.backend == "vulkan" and _is_ggml_on_a_card(cohort):
        return "Time it again with GGML_VK_DISABLE_HOST_VISIBLE_VIDMEM=1, which changes where the weights are put."
    return "Log the device's clocks, power and memory in use while it runs."
