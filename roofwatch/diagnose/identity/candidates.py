"""One prediction for a name that fits several devices."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from estimator.serving.load import PredictedLoad
from estimator.speeds import Speeds

Predicted = TypeVar("Predicted", Speeds, PredictedLoad)


def covering(speeds: Sequence[Predicted]) -> Predicted:
    """The first one's expected speed, in a range that holds for all: only what is slow for each is flagged."""
    if len(speeds) == 1:
        return speeds[0]
    return replace(
        speeds[0],
        ceiling_tps=np.max([one.ceiling_tps for one in speeds], axis=0),
        expected_low_tps=np.min([one.expected_low_tps for one in speeds], axis=0),
        expected_high_tps=np.max([one.expected_high_tps for one in speeds], axis=0),
        alarm_tps=np.min([one.alarm_tps for one in speeds], axis=0),
    )
