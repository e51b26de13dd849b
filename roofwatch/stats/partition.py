"""Cuts a series into level stretches in the cheapest way, found exactly on a grid of levels.

A staircase that a slope explains better is one change, so that no commit is blamed for a slow drift.
"""

from itertools import groupby, pairwise, product

import numpy as np

from roofwatch.stats.noise import Floats, Indexes, NoiseModel, median

SHORTEST_STRETCH = 2  # one run is never a level
MOST_LEVELS = 96


def candidate_levels(bins: Indexes) -> Indexes:
    """Finds where the series dwells: the medians of three runs in a row, and the bins next to them."""
    low, high = np.minimum(bins[:-2], bins[1:-1]), np.maximum(bins[:-2], bins[1:-1])
    medians = np.sort(np.maximum(low, np.minimum(high, bins[2:])))
    levels = medians[np.concatenate(([True], medians[1:] != medians[:-1]))]
    if len(levels) > MOST_LEVELS:
        return levels[np.linspace(0, len(levels) - 1, MOST_LEVELS).astype(np.intp)]
    return levels


class Partition:
    """`totals[level, end]` is the negative log-likelihood of the runs before `end`, were they all at that level."""

    def __init__(self, bins: Indexes, levels: Indexes, noise_model: NoiseModel) -> None:
        self.bins, self.levels, self.noise_model = bins, levels, noise_model
        self.totals = np.zeros((len(levels), len(bins) + 1), np.float32)
        np.cumsum(noise_model.of(bins - levels[:, None]), axis=1, out=self.totals[:, 1:])

    def cuts(self, penalties: Floats) -> list[int]:
        """Starts of all stretches but the first. Starting one at run i costs `penalties[i]`."""
        totals, gap = self.totals, SHORTEST_STRETCH
        charges = penalties.astype(np.float32)
        cheapest = totals.min(axis=0)  # for each prefix; every round allows it one more cut
        cheapest[:gap] = np.inf
        openings = []
        while True:
            opening = (cheapest + charges) - totals
            closing = np.minimum.accumulate(opening, axis=1)[:, :-gap]
            closing += totals[:, gap:]
            with_cut = closing.min(axis=0)
            improved = np.zeros(len(cheapest), bool)
            improved[gap:] = with_cut < cheapest[gap:] - 0.01
            if not improved.any():
                break
            openings.append((cheapest + charges, improved))
            cheapest[improved] = with_cut[improved[gap:]]
        cuts, end = [], len(self.bins)
        for entry, improved in reversed(openings):
            if improved[end]:
                starts = slice(0, end - gap + 1)
                end = int((entry[starts] + (totals[:, end, None] - totals[:, starts]).min(axis=0)).argmin())
                cuts.append(end)
        return cuts[::-1]

    def cost(self, start: int, end: int) -> float:
        return float((self.totals[:, end] - self.totals[:, start]).min())

    def residuals(self, cuts: list[int]) -> Indexes:
        residuals = self.bins.copy()
        for start, end in pairwise([0, *cuts, len(self.bins)]):
            residuals[start:end] -= self.levels[(self.totals[:, end] - self.totals[:, start]).argmin()]
        return residuals

    def centred(self, cuts: list[int], penalties: Floats) -> list[int]:
        """Moves each cut to the median of where it may be, which misses by less than the likeliest place."""
        edges = [0, *cuts, len(self.bins)]
        for index in range(1, len(edges) - 1):
            start, end = edges[index - 1], edges[index + 1]
            places = slice(start + SHORTEST_STRETCH, end - SHORTEST_STRETCH + 1)
            before = (self.totals[:, places] - self.totals[:, start, None]).min(axis=0)
            after = (self.totals[:, end, None] - self.totals[:, places]).min(axis=0)
            costs = before + after + penalties[places]
            belief = np.cumsum(np.exp(costs.min() - costs))
            edges[index] = places.start + int(np.searchsorted(belief, belief[-1] / 2))
        return edges[1:-1]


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
    """Finds where a slope runs, if one explains these stairs, all up or all down, clearly better than they do."""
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
        cost = partition.noise_model.of(residuals + np.arange(-1, 2)[:, None]).sum(axis=1).min()
        fits.append((float(cost), foot, top))
    cost, foot, top = min(fits)
    stairs = sum(partition.cost(*stretch) for stretch in pairwise(edges))
    if cost >= stairs + stair_cost * (stair_count - 2):
        return None
    # Some runs stay outside at each end, to give the levels before and after.
    return max(foot, start + (edges[1] - start) // 4), min(top, end - 1 - (end - edges[-2]) // 4)
