"""Why decode is slow, where no line says: what fits both phases on this machine, or else what to measure."""

from typing import NamedTuple

from estimator.misplaced import cpu_layers_matching, decode_tps_over_pcie
from estimator.plan import plan_for
from roofwatch.diagnose.runs.rules.advice import advise_for, expected_after, unexplained
from roofwatch.diagnose.runs.rules.like_runs import other_phase_row
from roofwatch.diagnose.runs.rules.placement import fills_gpu, is_all_on_gpu, is_card, is_on_cpu, would_fit
from roofwatch.diagnose.runs.run_set import RunSet


class Suspect(NamedTuple):
    likely_cause: str | None
    next_step: str


def explain_slow_decode(run_set: RunSet, row: int) -> Suspect:
    if run_set.speculative[row]:  # the predictions are for one token a pass, so nothing can be fitted
        step = (
            "Run the same prompt without speculative decoding{no-draft}, to see what drafting costs or gains."
        )
        return Suspect(None, unexplained(advise_for(run_set, "drafting", step)))
    prefill_row = other_phase_row(run_set, run_set.prefill, row)
    if prefill_row is not None and _may_have_left_the_gpu(run_set, row, prefill_row):
        fit = _partial_offload if _offload_is_unknown(run_set) else _over_pcie
        if suspect := fit(run_set, row, prefill_row):
            return suspect
    measurement = _measurement(run_set, prefill_row)
    return Suspect(None, unexplained(advise_for(run_set, "decode-below-roofline", measurement)))


def _may_have_left_the_gpu(run_set: RunSet, row: int, prefill_row: int) -> bool:
    """Weights leave a card that is short of memory, and that slows the prompt too."""
    identity, prefill = run_set.identity, run_set.prefill
    assert identity.deployment is not None
    return bool(
        is_card(identity.device)
        and run_set.plain[row]
        and not identity.deployment.uses_host
        and prefill.tps[prefill_row] < prefill.expected_low_tps[prefill_row]
        and fills_gpu(identity, round(run_set.decode.context[row]))
    )


def _is_ggml_on_a_card(run_set: RunSet) -> bool:
    deployment = run_set.identity.deployment
    return bool(deployment and is_card(deployment.device) and plan_for(deployment).runtime.runs_ggml)


def _offload_is_unknown(run_set: RunSet) -> bool:
    """Only llama.cpp's family splits a model unasked. The others keep it on one processor, or fail."""
    is_automatic = run_set.setup.settings.gpu_layers == -1
    is_whole = is_all_on_gpu(run_set.identity) or (is_automatic and would_fit(run_set.identity))
    return _is_ggml_on_a_card(run_set) and not is_whole


def _partial_offload(run_set: RunSet, row: int, prefill_row: int) -> Suspect | None:
    deployment, decode = run_set.identity.deployment, run_set.decode
    assert deployment is not None
    layers = cpu_layers_matching(deployment, float(decode.tps[row]), round(decode.depth[row]))
    split = layers and run_set.prediction(
        run_set.prefill, prefill_row, deployment.model_copy(update={"cpu_layers": layers})
    )
    if not (split and split.expected_low_tps <= run_set.prefill.tps[prefill_row] <= split.expected_high_tps):
        return None
    step = "Check how many layers are offloaded{show-offload}, and offload all{all-layers}."
    if would_fit(run_set.identity) is False:
        step = "Make it fit with a smaller model or quantisation."
    gain = expected_after(run_set, decode, row, deployment, "With all layers on the GPU")
    return Suspect(
        f"Prefill and decode both match a partial offload, with about {layers} of {deployment.model.layers} "
        "layers on the CPU, and the model takes most of the GPU's memory.",
        f"{advise_for(run_set, 'partial-offload', step)} {gain}".strip(),
    )


def _over_pcie(run_set: RunSet, row: int, prefill_row: int) -> Suspect | None:
    """Every pass would then read the weights over the link, once for a token or once for a batch."""
    deployment, prefill = run_set.identity.deployment, run_set.prefill
    assert deployment is not None
    slowest, fastest = decode_tps_over_pcie(deployment, round(run_set.decode.depth[row]))
    batch = min(prefill.tokens[prefill_row], plan_for(deployment).likely_micro_batch)
    tps = run_set.decode.tps[row]
    is_prefill_alike = prefill.slow[prefill_row] and prefill.tps[prefill_row] <= batch * tps
    if not (is_all_on_gpu(run_set.identity) and slowest <= tps <= fastest and is_prefill_alike):
        return None
    step = "Check the GPU's free memory and its shared memory in use, and shorten the context{context} until it fits."
    return Suspect(
        "Prefill and decode both match weights read over PCIe, and the model takes most of the GPU's memory: "
        "the driver may have moved them to system memory.",
        advise_for(run_set, "shared-gpu-memory", step),
    )


def _measurement(run_set: RunSet, prefill_row: int | None) -> str:
    """The one that tells the most on this kind of machine."""
    identity, deployment = run_set.identity, run_set.identity.deployment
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
    if _offload_is_unknown(run_set):
        return "Check how many layers are offloaded{show-offload}."
    is_prefill_normal = prefill_row is not None and not run_set.prefill.slow[prefill_row]
    if is_prefill_normal and run_set.setup.backend == "vulkan" and _is_ggml_on_a_card(run_set):
        return "Time it again with GGML_VK_DISABLE_HOST_VISIBLE_VIDMEM=1, which changes where the weights are put."
    return "Log the device's clocks, power and memory in use while it runs."
