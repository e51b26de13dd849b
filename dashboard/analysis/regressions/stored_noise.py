"""The noise of a comparison with few runs, from the stored history of its series."""

from collections.abc import Callable

import numpy as np

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.matching import Pair
from dashboard.analysis.regressions.noise import (
    NEIGHBOURHOOD,
    Floats,
    local_residuals,
)
from dashboard.analysis.regressions.steps import find_steps
from dashboard.analysis.regressions.summaries import newest_columns
from dashboard.analysis.regressions.timeline import Timeline
from dashboard.analysis.regressions.verdicts import (
    FEWEST_HISTORY_RUNS,
)

HISTORY_RUNS = 60
FEW_RUNS = NEIGHBOURHOOD // 2  # on a side; so few cannot show how the machine wanders
QUIET_SCATTER = 0.025  # under this, a search for steps could change little


def stored_scatter(
    pairs: list[Pair], stored: Callable[[], Workspace | None], selection: Selection
) -> dict[int, Floats]:
    """How the newest other runs of each base series scatter."""
    needy = [
        pair
        for pair in pairs
        if pair.base.series.is_named and min(pair.base.series.count, pair.new.series.count) <= FEW_RUNS
    ]
    if not needy or (workspace := stored()) is None:
        return {}
    # The sides' own runs would make the change that is in question look like noise.
    own = [
        handle
        for pair in needy
        for group in (pair.base, pair.new)
        if group.series.count <= FEW_RUNS
        for handle in group.handles
    ]
    keys = {pair.base.series.key for pair in needy}
    found = newest_columns(Timeline(workspace, selection), keys)
    handles = np.array(own, np.uint64)
    others = {
        key: points["value"][~np.isin(points["handle"], handles)][-HISTORY_RUNS:] for key, points in found
    }
    return {key: _scatter(values) for key, values in others.items() if len(values) >= FEWEST_HISTORY_RUNS}


def _scatter(values: Floats) -> Floats:
    """Around each level, so that a real step in a short history does not pass for noise."""
    residuals = local_residuals(np.log(values))
    if residuals.std() < QUIET_SCATTER:
        return residuals
    stretches = np.split(np.log(values), [step.first_after for step in find_steps(values)])
    return np.concatenate(list(map(local_residuals, stretches)))
