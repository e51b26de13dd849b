"""Tells a slope from a staircase, so that a slow drift is one change and no commit is blamed for it."""

from itertools import groupby, pairwise, product

import numpy as np

from roofwatch.stats.noise import median
from roofwatch.stats.partition import Partition

Span = tuple[int, int]  # the last run before a change and the first after it


def spans_of_change(partition: Partition, cuts: list[int], stair_cost: float) -> list[Span]:
    if not cuts:
        return []
    edges = [0, *cuts, len(partition.bins)]
    heights = [median(partition.bins[start:end]) for start, end in pairwise(edges)]
    spans = []
    for _, flight in groupby(range(len(cuts)), key=lambda index: heights[index + 1] > heights[index]):
        stairs = list(flight)
        first, last = stairs[0], stairs[-1]
        slope = _slope(partition, edges[first : last + 3], heights[first : last + 2], stair_cost)
        spans += [slope] if slope else [(cuts[index] - 1, cuts[index]) for index in stairs]
    return spans


def _slope(partition: Partition, edges: list[int], heights: list[float], stair_cost: float) -> Span | None:
    """Where a slope runs, if one explains these stairs, all up or all down, clearly better than they do."""
    start, end, stair_count = edges[0], edges[-1], len(edges) - 2
    feet, tops = [start], [end]
    if stair_count > 1:  # the slope may also lie between two flats
        half_tread = (edges[-2] - edges[1]) // (2 * (stair_count - 1))
        feet.append(max(edges[1] - half_tread, start))
        tops.append(min(edges[-2] + half_tread, end))
    staircase = np.repeat(heights, np.diff(edges))
    fits = []
    for foot, top in product(feet, tops):
        shape = np.arange(start, end).clip(foot, top).astype(float)
        shape -= shape.mean()
        flattened = partition.bins[start:end] - shape * (shape @ staircase) / (shape @ shape)
        residuals = np.rint(flattened - median(flattened)).astype(np.intp)
        cost = partition.surprise.of(residuals + np.arange(-1, 2)[:, None]).sum(axis=1).min()
        fits.append((float(cost), foot, top))
    cost, foot, top = min(fits)
    stairs = sum(partition.cost(*stretch) for stretch in pairwise(edges))
    if cost >= stairs + stair_cost * (stair_count - 2):
        return None
    # Some runs stay outside at each end, to give the levels before and after.
    return max(foot, start + (edges[1] - start) // 4), min(top, end - 1 - (end - edges[-2]) // 4)
