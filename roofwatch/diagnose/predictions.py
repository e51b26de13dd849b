"""The speeds that a measurement is held against."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from estimator.serving.load import PredictedLoad
from estimator.speeds import Speeds

Predicted = TypeVar("Predicted", Speeds, PredictedLoad)
CEILING_TOLERANCE = 1.1  # covers boost clocks, and servers that divide N tokens by the time of N - 1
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
