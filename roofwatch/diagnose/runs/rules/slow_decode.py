"""Why decode is slow, where no line says: what fits both phases on this machine, or else what to measure."""

from typing import NamedTuple

from estimator.device import is_card
from roofwatch.diagnose.runs.rules.advice import advise_for, expected_after, unexplained
from roofwatch.diagnose.runs.rules.like_runs import other_phase_row
from roofwatch.diagnose.runs.rules.placement import is_on_cpu
from roofwatch.diagnose.runs.rules.suspects import is_ggml_on_a_card, offload_is_unknown, ranked_suspects
from roofwatch.diagnose.runs.run_set import RunSet


class Explanation(NamedTuple):
    likely_cause: str | None
    next_step: str


def explain_slow_decode(run_set: RunSet, row: int) -> Explanation:
    if run_set.speculative[row]:  # a slow drafter looks like any other suspect
        step = (
            "Run the same prompt without speculative decoding{no-draft}, to see what drafting costs or gains."
        )
        return Explanation(None, unexplained(advise_for(run_set, "drafting", step)))
    prefill_row = other_phase_row(run_set, run_set.prefill, row)
    if (
        prefill_row is not None
        and run_set.plain[row]
        and (suspects := ranked_suspects(run_set, row, prefill_row))
    ):
        best, *others = suspects
        also = "".join(f" They also match {other.what}." for other in others)
        assert run_set.identity.deployment is not None
        gain = expected_after(run_set, run_set.decode, row, run_set.identity.deployment, "Then")
        step = f"{advise_for(run_set, best.name, best.next_step)} {gain}"
        why = ", and the model takes most of the GPU's memory" * is_card(run_set.identity.device)
        return Explanation(f"Prefill and decode both match {best.what}{why}.{also}", step.strip())
    measurement = _measurement(run_set, prefill_row)
    return Explanation(None, unexplained(advise_for(run_set, "decode-below-roofline", measurement)))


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
    if offload_is_unknown(run_set):
        return "Check how many layers are offloaded{show-offload}."
    is_prefill_normal = prefill_row is not None and not run_set.prefill.slow[prefill_row]
    if is_prefill_normal and run_set.setup.backend == "vulkan" and is_ggml_on_a_card(run_set):
        return "Time it again with GGML_VK_DISABLE_HOST_VISIBLE_VIDMEM=1, which changes where the weights are put."
    return "Log the device's clocks, power and memory in use while it runs."
