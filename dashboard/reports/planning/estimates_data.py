"""Estimates as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from estimator import Estimate, Prediction
from estimator.obstacles import devices_title

PREDICTION_KEYS = ("ceiling_tps", "expected_tps", "expected_low_tps", "expected_high_tps", "bound")
DETAIL_KEYS = ("layer_ms", "arithmetic", "assumptions", "nearest")


def estimates_data(estimates: Sequence[Estimate]) -> dict[str, Any]:
    """The first device's figures, with the other devices' under `others`."""
    first, *others = map(_estimate_data, estimates)
    return first | {"others": others}


def _estimate_data(estimated: Estimate) -> dict[str, Any]:
    def phase(prediction: Prediction) -> dict[str, Any]:
        figures = {key: getattr(prediction, key) for key in (*PREDICTION_KEYS, *DETAIL_KEYS)}
        return figures | {"operators": list(map(asdict, prediction.operators))}

    deployment = estimated.deployment
    return {
        "model": deployment.model.name,
        "quant": deployment.quant.name,
        "device": devices_title(deployment) if deployment.other_devices else deployment.device.name,
        "device_count": deployment.device_count,
        "prefill": phase(estimated.prefill),
        "decode": phase(estimated.decode),
        "ttft_ms": estimated.ttft_ms,
        "load": estimated.load and asdict(estimated.load),
        "memory": estimated.memory.model_dump(exclude={"note"}),
        "warnings": estimated.warnings,
    }
