"""The noise of a comparison with few runs, from the stored history of its series."""

from bisect import bisect_left
from collections.abc import Callable, Set
from dataclasses import replace
from itertools import pairwise

import numpy as np

from roofwatch.lab.cache.series_parts import series_sql
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.matching import Pair
from roofwatch.lab.regressions.search import TAIL_RUNS, Search, Tail, points_of
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.summaries import summaries_of
from roofwatch.lab.regressions.timeline import EARLIEST, Timeline
from roofwatch.lab.selection import Selection
from roofwatch.stats.difference import FEWEST_HISTORY_RUNS
from roofwatch.stats.noise import NEIGHBOURHOOD, Floats, local_residuals
from roofwatch.stats.steps import OVERLAP, first_needed

FEW_RUNS = NEIGHBOURHOOD // 2  # on a side; so few cannot show how the machine wanders
HISTORY_RUNS = TAIL_RUNS - 2 * FEW_RUNS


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
    own = {
        handle
        for pair in needy
        for group in (pair.base, pair.new)
        if group.series.count <= FEW_RUNS
        for handle in group.handles
    }
    tails = _tails(Timeline(workspace, selection), {pair.base.series.key for pair in needy})
    scatters = {key: _scatter(tail, own) for key, tail in tails.items()}
    return {key: scatter for key, scatter in scatters.items() if len(scatter) >= FEWEST_HISTORY_RUNS}


def _tails(timeline: Timeline, keys: Set[int]) -> dict[int, Tail]:
    if timeline.selection == Selection():
        return {
            one.key: summary.tail for one, summary in summaries_of(timeline) if summary and one.key in keys
        }
    # A pinned view is not worth a search of every run.
    workspace, (parts, parameters) = timeline.workspace, timeline.parts()
    shards = {shard["key"]: shard for shard in workspace.rows(series_sql(parts), parameters)}
    tails = {}
    for key, points in points_of(timeline, dict.fromkeys(keys & shards.keys(), EARLIEST)):
        series = replace(Series.of(shards[key], workspace), count=len(points["value"]))
        search = Search.from_run(first_needed(series.count - OVERLAP), series, points)
        tails[key] = Tail.of(search, search.steps()[1])
    return tails


def _scatter(tail: Tail, left_out: Set[int]) -> Floats:
    """Around each level, so that a real step in a short history does not pass for noise."""
    places = [place for place, handle in enumerate(tail.handles) if handle not in left_out][-HISTORY_RUNS:]
    values = np.log(tail.values)[places]
    edges = [0, *(bisect_left(places, start) for start in tail.level_starts), len(places)]
    levels = [local_residuals(values[start:end]) for start, end in pairwise(edges) if start < end]
    return np.concatenate(levels) if levels else values
