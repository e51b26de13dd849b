"""The speeds that a measurement is held against."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from estimator.serving.load import PredictedLoad
from estimator.speeds import Speeds
from estimator.workload import Floats

Predicted = TypeVar("Predicted", Speeds, PredictedLoad)
CEILING_TOLERANCE = 1.1  # covers boost clocks, and servers that divide N tokens by the time of N - 1
FAR = 100  # more than the logarithm of any ratio of speeds
PREDICTED_SPEEDS = ("ceiling_tps", "expected_tps", "expected_low_tps", "expected_high_tps")
SPEEDS = (*PREDICTED_SPEEDS, "alarm_tps")


def covering(speeds: Sequence[Predicted]) -> Predicted:
    """For a name that fits several devices, gives the first one's expected speed in a range that holds for all."""
    if len(speeds) == 1:
        return speeds[0]
    return replace(
        speeds[0],
        ceiling_tps=np.max([one.ceiling_tps for one in speeds], axis=0),
        expected_low_tps=np.min([one.expected_low_tps for one in speeds], axis=0),
        expected_high_tps=np.max([one.expected_high_tps for one in speeds], axis=0),
        alarm_tps=np.min([one.alarm_tps for one in speeds], axis=0),
    )


def deciding(speeds: Sequence[Speeds], tps: Floats, are_all: bool) -> Speeds:
    """Gives a prediction only for the rates that are slow for every set-up, or else for none that can reach them.

    Its expected speed is that of the nearest set-up. Unless they `are_all`, no rate is known to be normal.
    """
    each = {name: np.array([getattr(one, name) for one in speeds]) for name in SPEEDS}
    can_reach = CEILING_TOLERANCE * each["ceiling_tps"] >= tps
    is_slow = tps < each["alarm_tps"]
    is_decided = is_slow.all(axis=0) | (are_all & can_reach.any(axis=0) & ~is_slow.any(axis=0))
    # A rate is under its usual range only if it is so for all of them.
    distance = np.abs(np.log(each["expected_tps"] / tps)) + FAR * (tps < each["expected_low_tps"])
    nearest = np.where(can_reach, distance, np.inf).argmin(axis=0)
    nearest = np.where(is_slow.all(axis=0), each["alarm_tps"].argmin(axis=0), nearest)
    own = {
        name: np.where(is_decided, values[nearest, np.arange(tps.size)], np.nan)
        for name, values in each.items()
    }
    return replace(speeds[0], **own)
