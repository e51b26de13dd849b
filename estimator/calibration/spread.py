"""How far healthy runs lie from the expected speed. Widths are of log speed, and add in quadrature."""

import numpy as np

from estimator import backends
from estimator.calibration.coefficients import Coefficients
from estimator.calibration.terms import Terms
from estimator.plan import Plan
from estimator.workload import Floats, Workload

UNMEASURED_HALF_WIDTH = 0.6  # a back end and phase with no published run
PUBLISHED_DEVICE_SHARE = 0.6  # the widths are measured on unseen devices; a published one has its own factor
SHORTEST_PUBLISHED_PROMPT = 512
SMALLEST_PUBLISHED_GPU_MODEL = 1e9

# A run is flagged this far under the expected speed: a margin, plus multiples of the two kinds of width.
# Doubts weigh more, as no published run shows how long their tails are.
ALARM_MARGIN = 0.47
ALARM_HALF_WIDTHS = 0.7
ALARM_DOUBTS = 1.3


def doubts(
    plan: Plan, workload: Workload, terms_s: Floats, coefficients: Coefficients
) -> dict[str, Floats | float]:
    """What widens the range beyond that of the published runs. These widths are judgement, not fitted."""
    deployment, device = plan.deployment, plan.deployment.device
    shares = Terms(*(terms_s / terms_s.sum(axis=0)))
    architectures = coefficients.architectures.get(plan.backend, ())
    first_year = coefficients.first_years.get(plan.backend, 0)
    is_published_runtime = plan.runtime == backends.usual_runtime(deployment.quant, plan.backend) != "vllm"
    runtime_doubt = 0.15 if plan.runtime in backends.LLAMA_CPP_INSIDE else 0.8
    is_prefill = workload.phase == "prefill"
    is_unpublished_mixture = (
        deployment.model.experts > 0 and plan.backend not in coefficients.mixture_backends
    )
    context_doubt = 0.7 if deployment.flash_attention is None else 0.4
    halvings = np.log2(np.maximum(SHORTEST_PUBLISHED_PROMPT / workload.total_tokens, 1))
    return {
        "no published run is on this architecture": 0.2 * (device.architecture not in architectures),
        "the device's figures are unverified": 0.04 * device.unverified,
        "its speed hangs on power and heat": 0.2 * bool({"mobile", "low-power"} & set(device.traits)),
        "the published runs are of another runtime": runtime_doubt * (not is_published_runtime),
        # Batched kernels have gained far more over the years than those of decode.
        "the build is older than any published run": (0.8 if is_prefill else 0.4)
        * (workload.year < first_year),
        "no published mixture ran on this back end": 0.6 * (is_prefill and is_unpublished_mixture),
        "part of the model runs on the host": 0.5 * deployment.uses_host,
        "it runs on several devices": 0.5 if plan.tensor_ways > 1 else 0.1 * (plan.pipeline_stages > 1),
        "the published runs have one sequence": 0.35 * (workload.sequences > 1),
        "few published prompts are this short": 0.08 * np.minimum(halvings, 4) * is_prefill,
        "the model is smaller than most published ones": 0.3
        * (deployment.model.parameters < SMALLEST_PUBLISHED_GPU_MODEL),
        "attention kernels vary much at this depth": context_doubt
        * (shares.cache + shares.attention + shares.scores),
        "fixed costs per layer, which hang on the host, are a large part": 0.3 * shares.launches,
        "kernels for experts vary much": 0.3 * shares.expert_matmul,
    }


def half_width_and_alarm(
    plan: Plan, workload: Workload, terms_s: Floats, coefficients: Coefficients
) -> tuple[Floats, Floats]:
    """Half the 80% range, and how far under the expected speed a run is flagged."""
    published = coefficients.half_widths.get(f"{workload.phase} {plan.backend}", UNMEASURED_HALF_WIDTH)
    doubt = np.sqrt(sum(width * width for width in doubts(plan, workload, terms_s, coefficients).values()))
    alarm = ALARM_MARGIN + np.hypot(ALARM_HALF_WIDTHS * published, ALARM_DOUBTS * doubt)
    if plan.deployment.device.id in coefficients.devices.get(plan.backend, ()):
        published *= PUBLISHED_DEVICE_SHARE
    return np.hypot(published, doubt), alarm
