"""The error of the predicted gain of MTP on published pairs of speeds, and the overheads that fit them.

Run it after a refit, and copy the overheads to estimator/speculation.py.
"""

import csv
from pathlib import Path

import numpy as np

from estimator import Estimate, estimate
from estimator.plan import plan_for
from estimator.speculation import METAL_OVERHEAD_STEPS, OVERHEAD_STEPS

PAIRS = Path(__file__).parent.parent / "tests" / "estimator" / "fixtures" / "mtp-pairs.csv"
OVERHEADS = np.arange(0, 1, 0.005)


def estimated(pair: dict[str, str]) -> Estimate:
    return estimate(
        pair["model"],
        pair["quant"],
        pair["device"],
        prompt_tokens=64,
        backend=pair["backend"] or None,
        split=pair["split"] or "layer",
        cpu_layers=int(pair["cpu_layers"] or 0),
        draft="mtp",
        draft_tokens=int(pair["draft_tokens"]),
        acceptance=float(pair["acceptance"]),
    )


def main() -> None:
    with PAIRS.open(encoding="utf-8") as file:
        pairs = list(csv.DictReader(file))
    estimates = list(map(estimated, pairs))
    tokens, acceptance, plain_tps, drafted_tps = (
        np.array([float(pair[name]) for pair in pairs])
        for name in ("draft_tokens", "acceptance", "plain_tps", "drafted_tps")
    )
    measured, length = drafted_tps / plain_tps, 1 + acceptance * tokens
    shipped = np.array([one.payoff.gain for one in estimates if one.payoff])
    devices = np.array([one.deployment.device.id for one in estimates])
    is_metal = np.array([plan_for(one.deployment).backend == "metal" for one in estimates])
    steps = length / shipped - tokens * np.where(is_metal, METAL_OVERHEAD_STEPS, OVERHEAD_STEPS)
    errors = np.abs(np.log(length / (steps + OVERHEADS[:, None] * tokens) / measured))

    def fitted(rows: np.ndarray) -> float:
        return float(OVERHEADS[errors[:, rows].sum(axis=1).argmin()])

    unseen = [
        fitted((devices != one) & (is_metal == metal)) for one, metal in zip(devices, is_metal, strict=True)
    ]
    print(f"{len(pairs)} pairs, {len(set(devices))} devices.")
    print(f"Overhead {fitted(~is_metal):.3f}, on Metal {fitted(is_metal):.3f}.")
    for name, gains in {
        "As shipped": shipped,
        "Each device left out": length / (steps + unseen * tokens),
        "No model, the other devices' median gain": [np.median(measured[devices != one]) for one in devices],
    }.items():
        shares = gains / measured
        width = np.quantile(np.abs(np.log(shares)), 0.8)
        print(f"{name}: median error {np.median(np.abs(shares - 1)):.1%}, 80% half-width {width:.2f}")


if __name__ == "__main__":
    main()
