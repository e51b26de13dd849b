"""Estimates as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from estimator import Estimate, Model, Prediction
from estimator.obstacles import devices_title

EXPECTED_KEYS = ("expected_tps", "expected_low_tps", "expected_high_tps")
PREDICTION_KEYS = ("ceiling_tps", *EXPECTED_KEYS, "bound")
DETAIL_KEYS = ("layer_ms", "arithmetic", "assumptions", "nearest")


def estimates_data(estimates: Sequence[Estimate]) -> dict[str, Any]:
    """The first device's figures, with the other devices' under `others`."""
    first, *others = map(_estimate_data, estimates)
    return first | {"others": others}


def _draft_data(estimated: Estimate) -> dict[str, Any] | None:
    if not (estimated.can_run and (drafts := estimated.drafts) and (payoff := estimated.payoff)):
        return None
    return {
        "drafter": drafts.drafter.name if isinstance(drafts.drafter, Model) else drafts.drafter,
        "tokens": drafts.tokens,
        "acceptance": drafts.acceptance,
        "accept_length": drafts.tokens_per_pass,
        "pays": payoff.pays,
    } | payoff._asdict()


def _estimate_data(estimated: Estimate) -> dict[str, Any]:
    def phase(prediction: Prediction) -> dict[str, Any]:
        figures = {key: getattr(prediction, key) for key in (*PREDICTION_KEYS, *DETAIL_KEYS)}
        if not estimated.can_run:  # its ceiling and its work are still facts of the model and the device
            figures |= dict.fromkeys(EXPECTED_KEYS) | {
                "arithmetic": prediction.arithmetic[:-1],
                "nearest": (),
            }
        return figures | {"operators": list(map(asdict, prediction.operators))}

    deployment = estimated.deployment
    return {
        "model": deployment.model.name,
        "quant": deployment.quant.name,
        "device": devices_title(deployment) if deployment.other_devices else deployment.device.name,
        "device_count": deployment.device_count,
        "can_run": estimated.can_run,
        "prefill": phase(estimated.prefill),
        "decode": phase(estimated.decode),
        "ttft_ms": estimated.ttft_ms if estimated.can_run else None,
        "load": asdict(estimated.load) if estimated.load and estimated.can_run else None,
        "draft": _draft_data(estimated),
        "memory": estimated.memory.model_dump(exclude={"note"}),
        "warnings": estimated.warnings,
    }
