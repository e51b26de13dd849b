"""A GPU is there, but part of the model stayed on the CPU."""

import numpy as np

from estimator.memory import memory_needed
from estimator.workload import Mask
from ingest.records.arrays import RowIndexes
from roofwatch.diagnose.findings import Finding
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.runs.rules.advice import advise_for, expected_after
from roofwatch.diagnose.runs.rules.better_split import better_split
from roofwatch.diagnose.runs.rules.known_cause import KnownCause
from roofwatch.diagnose.runs.rules.placement import (
    SHORT_CONTEXT_TOKENS,
    fully_offloaded,
    layers_left,
    offloadable_layers,
    would_fit,
)
from roofwatch.diagnose.runs.run_set import RunSet
from roofwatch.wording import figure


class IncompleteOffload(KnownCause):
    causes = ("cpu-fallback", "oversize-context")

    def __init__(self) -> None:
        super().__init__("incomplete-offload")

    def fires(self, run_set: RunSet) -> Mask:
        return run_set.included if _what_stayed(run_set.identity) else super().fires(run_set)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        if not _what_stayed(run_set.identity):
            return super().alarms(run_set, fired)
        return run_set.no_runs() if _is_deliberate(run_set.identity) else fired

    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        identity, stayed = run_set.identity, _what_stayed(run_set.identity)
        if stayed is None:
            return super().explain(run_set, rows)
        row = int(rows[np.argmax(run_set.decode.tps[rows] > 0)])
        whole, gain, sizes = fully_offloaded(identity), "", []
        if whole:
            phase = run_set.decode if run_set.decode.tps[row] > 0 else run_set.prefill
            gain = expected_after(run_set, phase, row, whole, "With all of it on the GPU")
            memory = memory_needed(whole, SHORT_CONTEXT_TOKENS)
            sizes = [
                f"The weights take {figure(memory.weights_gb)} GB; the GPU has {figure(memory.capacity_gb)}."
            ]
        message, next_step = (
            f"{stayed}.",
            f"{advise_for(run_set, self.name, _next_step(identity))} {gain}".strip(),
        )
        if split := better_split(run_set, row):
            # A short answer gives a note's message, and not its next step.
            message, next_step = message + f" {split.in_short}" * _is_deliberate(identity), split.next_step
        return Finding(
            rule=self.name,
            subject=run_set.identity.title,
            ids=run_set.ids(row),
            message=message,
            evidence=(
                *(sizes if whole and whole.device.memory_gb else ()),
                *self.quoted_lines(run_set, rows),
            ),
            likely_cause="The CPU's part is read from system memory for every token, usually the bottleneck.",
            next_step=next_step,
        )


def _next_step(identity: Identity) -> str:
    has_experts, fits = identity.model and identity.model.experts, would_fit(identity)
    if fits is False and _tensors_stayed(identity):
        return (
            "The model is too large for the GPU, so this is the right way to split it. Keep as many layers' tensors "
            "on the GPU as fit{cpu-experts}[, and for long prompts raise the batch size{large-batch}]."
        )
    if fits is False and has_experts:
        return (
            "The model is too large for the GPU. Offload all layers and keep only experts on the CPU{cpu-experts}, "
            "or use a smaller quantisation."
        )
    if fits is False:
        return "The model is too large for the GPU. Only a smaller model or quantisation, or more GPU memory, will do."
    step = (
        "Leave no tensors on the CPU{no-overrides}"
        if _tensors_stayed(identity)
        else "Offload all layers{all-layers}"
    )
    return f"{step}. If they then do not fit, shorten the context{{context}} or use a smaller quantisation."


def _is_deliberate(identity: Identity) -> bool:
    """A CPU baseline, or the split that someone chose for a model that cannot fit. A header shows no choice."""
    is_chosen = identity.setup.hardware.offloadable_layers is None
    # A report that names its GPU and gives this command means the GPU to work.
    if is_chosen and identity.setup.settings.gpu_layers == 0 and "settings" not in identity.guesses:
        return True
    fits = would_fit(identity)
    return (fits is False and is_chosen) or (not fits and bool(_tensors_stayed(identity)))


def _tensors_stayed(identity: Identity) -> str | None:
    deployment, experts = identity.deployment, identity.setup.settings.cpu_expert_layers
    if deployment and deployment.cpu_ffn_layers:
        return f"The FFN weights of about {deployment.cpu_ffn_layers} layers"
    if experts and not (identity.model and not identity.model.experts):
        return "Expert weights" if experts < 0 else f"The experts of {experts} layers"
    return None


def _what_stayed(identity: Identity) -> str | None:
    setup = identity.setup
    is_on_gpu = setup.backend not in (None, "cpu") or (identity.device and identity.device.kind != "cpu")
    gpu = (
        (identity.names()["device"] or "the GPU")
        if is_on_gpu
        else next(iter(setup.hardware.listed_devices), None)
    )
    if gpu is None:
        return None
    if setup.settings.gpu_layers == 0:
        return f"No layer was offloaded to {gpu}: the CPU holds the whole model"
    if left := layers_left(identity):
        layers = offloadable_layers(identity)
        return f"Only {layers - left} of {layers} layers were offloaded to {gpu}; the rest ran on the CPU"
    tensors = _tensors_stayed(identity)
    return tensors and f"{tensors} stayed on the CPU, not on {gpu}"
