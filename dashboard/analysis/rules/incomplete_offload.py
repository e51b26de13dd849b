"""A GPU is there, but part of the model stayed on the CPU."""

from dashboard.analysis.identity.identify import Identity, layers_left_on_cpu
from dashboard.analysis.judging.cohort import ASSUMED_GENERATED_TOKENS, Cohort, Mask, Rows
from dashboard.analysis.rules.base import Claim, Rule, for_runtime
from dashboard.analysis.wording import figure, rate
from estimator.deployment import Deployment
from estimator.memory import memory_needed
from estimator.prediction import estimate_phase


class IncompleteOffload(Rule):
    name = "incomplete-offload"
    is_within_job = True

    def fires(self, cohort: Cohort) -> Mask:
        return cohort.included if _what_stayed(cohort.identity) else cohort.no_runs()

    def explain(self, cohort: Cohort, rows: Rows) -> Claim:
        flag = "Drop `-ot` and `--n-cpu-moe`" if _experts_stayed(cohort.identity) else "Pass `-ngl 99`"
        otherwise = "If the model then does not fit, take a smaller quantisation or a shorter context."
        evidence, gain = _fully_offloaded(cohort.identity)
        otherwise = f"{gain} {otherwise}".strip()
        return Claim(
            row=int(rows[0]),
            message=f"{_what_stayed(cohort.identity)}.",
            evidence=evidence,
            likely_cause="What stays is read from system memory for every token, which usually sets the pace.",
            next_step=for_runtime(
                cohort,
                llama_cpp=f"{flag}. {otherwise}",
                ollama=f"Raise num_gpu. {otherwise}",
                executorch=f"Delegate the whole model. {otherwise}",
                other=f"Put all layers on the GPU. {otherwise}",
            ),
        )


def _fully_offloaded(identity: Identity) -> tuple[tuple[str, ...], str]:
    """The memory that it would need, and the speed that it would give if it fits."""
    model, quant, device, setup = identity.model, identity.quant, identity.device, identity.setup
    if not (model and quant and device) or device.kind == "cpu":
        return (), ""
    whole = Deployment(model, quant, device, device_count=setup.device_count or 1, runtime=setup.runtime)
    memory, decode = memory_needed(whole, 1), estimate_phase(whole, "decode", ASSUMED_GENERATED_TOKENS)
    size = f"The weights take {figure(memory.weights_gb)} GB of {figure(memory.capacity_gb)}."
    gain = (
        f"Decode is then expected at {figure(decode.expected_low_tps)} to {rate(decode.expected_high_tps)}."
    )
    return (size,) if memory.capacity_gb else (), "" if memory.fits is False else gain


def _experts_stayed(identity: Identity) -> bool:
    is_dense = identity.model is not None and not identity.model.experts
    return bool(identity.setup.settings.cpu_expert_layers) and not is_dense


def _what_stayed(identity: Identity) -> str | None:
    setup = identity.setup
    offloaded, offloadable = setup.settings.gpu_layers, setup.hardware.offloadable_layers
    gpu = (
        setup.device
        if setup.backend not in (None, "cpu")
        else next(iter(setup.hardware.listed_devices), None)
    )
    if gpu is None and setup.backend in (None, "cpu"):
        return None
    gpu = gpu or "the GPU"
    if offloaded == 0:
        return f"No layer was offloaded to {gpu}: the CPU holds the whole model"
    if offloaded is not None and offloadable and 0 < offloaded < offloadable:
        return f"Only {offloaded} of {offloadable} layers were offloaded to {gpu}; the rest ran on the CPU"
    if not offloadable and identity.model and layers_left_on_cpu(setup, identity.model):
        return f"Only {offloaded} of {identity.model.layers} layers were offloaded to {gpu}; the rest ran on the CPU"
    if _experts_stayed(identity):
        layers = setup.settings.cpu_expert_layers or 0
        return f"The experts of {'all' if layers < 0 else layers} layers stayed on the CPU, not on {gpu}"
    return None
