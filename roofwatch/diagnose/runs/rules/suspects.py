"""Why decode is slow, where no line says. Each suspect is a changed set-up, ranked by how well it fits."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from estimator.deployment import Deployment
from estimator.device import is_card
from estimator.hardware import has_pc_memory
from estimator.misplaced import cpu_layers_matching, decode_tps_over_pcie
from estimator.plan import plan_for
from roofwatch.diagnose.runs.rules.placement import fills_gpu, is_all_on_gpu, would_fit
from roofwatch.diagnose.runs.run_set import RunSet


class Suspect(NamedTuple):
    name: str  # the key of a runtime's advice
    what: str  # as it follows "Prefill and decode both match"
    next_step: str
    misfit: float  # the sum over both phases of how far the logarithm of the rate lies from the predicted


class _Slow(NamedTuple):
    run_set: RunSet
    deployment: Deployment
    row: int
    prefill_row: int

    def misfit(self, **changes: object) -> float | None:
        """Gives None unless both phases lie in the range of the changed set-up."""
        changed, total = self.deployment.model_copy(update=changes), 0.0
        for phase, row in ((self.run_set.prefill, self.prefill_row), (self.run_set.decode, self.row)):
            prediction = self.run_set.prediction(phase, row, changed)
            if not (
                prediction and prediction.expected_low_tps <= phase.tps[row] <= prediction.expected_high_tps
            ):
                return None
            total += abs(math.log(phase.tps[row] / prediction.expected_tps))
        return total

    @property
    def may_have_left_the_gpu(self) -> bool:
        """Weights leave a card that is short of memory, and that slows the prompt too."""
        prefill = self.run_set.prefill
        return bool(
            is_card(self.deployment.device)
            and not self.deployment.uses_host
            and prefill.tps[self.prefill_row] < prefill.expected_low_tps[self.prefill_row]
            and fills_gpu(self.run_set.identity, round(self.run_set.decode.context[self.row]))
        )


def ranked_suspects(run_set: RunSet, row: int, prefill_row: int) -> list[Suspect]:
    """Gives those that this machine allows and that fit both phases, the best fit first."""
    assert run_set.identity.deployment is not None
    slow = _Slow(run_set, run_set.identity.deployment, row, prefill_row)
    return sorted(
        (suspect for find in _SUSPECTS for suspect in find(slow)), key=lambda suspect: suspect.misfit
    )


def is_ggml_on_a_card(run_set: RunSet) -> bool:
    deployment = run_set.identity.deployment
    return bool(deployment and is_card(deployment.device) and plan_for(deployment).runtime.runs_ggml)


def offload_is_unknown(run_set: RunSet) -> bool:
    """Only llama.cpp's family splits a model unasked. The others keep it on one processor, or fail."""
    is_automatic = run_set.setup.settings.gpu_layers == -1
    is_whole = is_all_on_gpu(run_set.identity) or (is_automatic and would_fit(run_set.identity))
    return is_ggml_on_a_card(run_set) and not is_whole


def _offload_step(slow: _Slow) -> str:
    if would_fit(slow.run_set.identity) is False:
        return "Make it fit with a smaller model or quantisation."
    return "Check how many layers are offloaded{show-offload}, and offload all{all-layers}."


def _layers_on_cpu(slow: _Slow) -> Iterator[Suspect]:
    decode, total = slow.run_set.decode, slow.deployment.model.layers
    if slow.may_have_left_the_gpu and offload_is_unknown(slow.run_set):
        layers = cpu_layers_matching(
            slow.deployment, float(decode.tps[slow.row]), round(decode.depth[slow.row])
        )
        if layers and (misfit := slow.misfit(cpu_layers=layers)) is not None:
            what = f"a partial offload, with about {layers} of {total} layers on the CPU"
            yield Suspect("partial-offload", what, _offload_step(slow), misfit)


def _experts_on_cpu(slow: _Slow) -> Iterator[Suspect]:
    model = slow.deployment.model
    if model.experts and slow.may_have_left_the_gpu and offload_is_unknown(slow.run_set):
        counts = (round(model.layers * quarters / 4) for quarters in (1, 2, 3, 4))
        fits = [
            (misfit, layers)
            for layers in counts
            if (misfit := slow.misfit(cpu_expert_layers=layers)) is not None
        ]
        for misfit, layers in sorted(fits)[:1]:
            what = f"the experts of about {layers} of {model.layers} layers on the CPU"
            yield Suspect("partial-offload", what, _offload_step(slow), misfit)


def _over_pcie(slow: _Slow) -> Iterator[Suspect]:
    """Every pass would then read the weights over the link, once for a token or once for a batch."""
    run_set, prefill, at = slow.run_set, slow.run_set.prefill, slow.prefill_row
    if not (slow.may_have_left_the_gpu and is_all_on_gpu(run_set.identity)):
        return
    slowest, fastest = decode_tps_over_pcie(slow.deployment, round(run_set.decode.depth[slow.row]))
    batch, tps = (
        min(prefill.tokens[at], plan_for(slow.deployment).likely_micro_batch),
        run_set.decode.tps[slow.row],
    )
    if slowest <= tps <= fastest and prefill.slow[at] and prefill.tps[at] <= batch * tps:
        yield Suspect(
            "shared-gpu-memory",
            "weights read over PCIe, as when the driver has moved them to system memory",
            "Check the GPU's free memory and its shared memory in use, and shorten the context{context} until it fits.",
            abs(math.log(tps / math.sqrt(slowest * fastest))),
        )


def _one_channel(slow: _Slow) -> Iterator[Suspect]:
    """Only a PC's memory comes in modules, one of which may be missing."""
    device = slow.deployment.device
    if has_pc_memory(device) and not (
        device.measured or slow.deployment.host_memory or slow.run_set.prefill.slow[slow.prefill_row]
    ):
        misfit = slow.misfit(host_memory=f"{device.bandwidth_gb_s / 2:.1f} GB/s")
        if misfit is not None:
            step = (
                "Run `roofwatch probe` where it ran, and check that there is a memory module in each channel."
            )
            yield Suspect("one-channel", "half of the memory's bandwidth, as with one module", step, misfit)


_SUSPECTS: tuple[Callable[[_Slow], Iterator[Suspect]], ...] = (
    _layers_on_cpu,
    _experts_on_cpu,
    _over_pcie,
    _one_channel,
)
