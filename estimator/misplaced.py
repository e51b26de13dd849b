"""Speeds of work that did not run where it was meant to, to tell which of these a slow run matches."""

import numpy as np

from estimator.deployment import Deployment
from estimator.hardware import DESKTOP_CPU
from estimator.prediction import estimate_phase
from estimator.speeds import predict

PCIE_GB_S = (5, 26)  # reached on PCIe 3.0 x8 and on 4.0 x16
DECODE_TOKENS = 128


def on_cpu(deployment: Deployment) -> Deployment:
    """The same work on the host alone, or on an ordinary desktop CPU if no host is named."""
    return Deployment(
        deployment.model,
        deployment.quant,
        deployment.host or DESKTOP_CPU,
        **deployment.model_dump(
            include={"runtime", "weight_bytes", "threads", "prefill_threads", "host_memory"}
        ),
    )


def cpu_layers_matching(deployment: Deployment, decode_tps: float, depth: int = 0) -> int | None:
    """How many layers on the CPU would give that decode speed. None if it is too fast or too slow for any split."""
    layers = max(deployment.model.layers - 1, 1)  # with the last one, the LM head moves too
    some, most = (
        predict(deployment.model_copy(update={"cpu_layers": count}), "decode", DECODE_TOKENS, depth)
        for count in (1, layers)
    )
    if not most.expected_low_tps[0] <= decode_tps <= some.expected_tps[0]:
        return None
    # Each layer that moves adds the same time to a token.
    token_s = [1 / some.expected_tps[0], 1 / most.expected_tps[0]]
    return round(float(np.interp(1 / decode_tps, token_s, [1, layers])))


def decode_tps_over_pcie(deployment: Deployment, depth: int = 0) -> tuple[float, float]:
    """The slowest and fastest decode of a GPU that reads all weights from system memory, as when its driver pages."""
    step_gb = estimate_phase(deployment, "decode", DECODE_TOKENS, depth).bytes / 1e9
    return PCIE_GB_S[0] / step_gb, PCIE_GB_S[1] / step_gb
