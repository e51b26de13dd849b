"""How a series scatters. Values are logarithms of speed, so a width of 0.02 is about 2%."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]

LEAST_WIDTH = 0.003  # a constant series is no proof of a noiseless machine
BETWEEN_JOBS = 0.025  # usual, and not shown by runs made one after another
NEIGHBOURHOOD = 21
BINS_PER_WIDTH = 3
REACH = 24 * BINS_PER_WIDTH  # residuals beyond it are all equally surprising
_WIDTHS = np.arange(-REACH, REACH + 1) / BINS_PER_WIDTH

# Before a series has shown its own habits: a heavy-tailed bell, and stray runs that are mostly slow.
_BELL = (1 + _WIDTHS**2 / 6) ** -3.5
_PRIOR = _BELL / _BELL.sum() + np.where(_WIDTHS < 0, 0.002, 0.0002) / BINS_PER_WIDTH
_PRIOR_RUNS = 20
_SMOOTHING = np.exp(-0.5 * (np.arange(-5, 6) / 1.3) ** 2)
_SMOOTHING /= _SMOOTHING.sum()


def median(values: Floats | Indexes) -> float:
    """It does as np.median, which is several times slower on the short arrays that abound here."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def width_from_differences(values: Floats) -> float:
    """A standard deviation that steps and stray runs hardly move."""
    gaps = np.sort(np.abs(np.diff(values)))
    width = gaps[(len(gaps) - 1) // 2] / 0.954  # the median gap between two unit normals
    if width == 0:  # rounded figures mostly repeat
        width = gaps[int(0.85 * (len(gaps) - 1))] / 2.04
    few_runs_allowance = 1 + 2 / len(gaps) + 40 / len(gaps) ** 2
    return max(float(width) * few_runs_allowance, LEAST_WIDTH)


def between_jobs(jobs: list[Floats], within: float) -> float:
    """How far the level of a commit's runs strays from the next commit's, beyond what `within` explains."""
    gaps = np.sort(np.abs(np.diff([median(runs) for runs in jobs])))
    # The widest gaps may be steps. The usual figure counts as two gaps, and stands in for too few.
    ordinary = gaps[gaps <= 3.5 * gaps[(len(gaps) - 1) // 2]] if len(gaps) >= 3 else gaps[:0]
    explained = within**2 * len(jobs) / sum(map(len, jobs))
    excess = max(float(ordinary @ ordinary) / 2 - len(ordinary) * explained, 0)
    variance = (excess + 2 * BETWEEN_JOBS**2) / (len(ordinary) + 2)
    return math.sqrt(variance * (1 + 2 / len(gaps)))


def local_residuals(values: Floats) -> Floats:
    """How far each run lies from the median of its neighbours, which follows a step and ignores a stray."""
    size = min(NEIGHBOURHOOD, len(values) - 1 + len(values) % 2)
    starts = (np.arange(len(values)) - size // 2).clip(0, len(values) - size)
    residuals: Floats = values - np.sort(values[starts[:, None] + np.arange(size)])[:, size // 2]
    return residuals


@dataclass(frozen=True)
class NoiseModel:
    """The negative log-likelihood of a residual, looked up by its bin."""

    table: NDArray[np.float32]

    @classmethod
    def usual(cls) -> Self:
        return cls(-np.log(_PRIOR, dtype=np.float32))

    @classmethod
    def learnt(cls, residual_bins: Indexes) -> Self:
        """Learns it from a series' own residuals, so that habitual throttling or a second level is no news."""
        near = residual_bins[np.abs(residual_bins) < REACH]
        counts = np.convolve(np.bincount(near + REACH, minlength=len(_PRIOR)), _SMOOTHING, "same")
        density = (counts + _PRIOR_RUNS * _PRIOR) / (len(near) + _PRIOR_RUNS)
        strays = np.minimum(_PRIOR, _PRIOR[np.where(_WIDTHS < 0, 0, -1)])
        return cls(-np.log(np.maximum(density, strays), dtype=np.float32))

    def of(self, residual_bins: Indexes) -> NDArray[np.float32]:
        return self.table.take(residual_bins + REACH, mode="clip")


def autocorrelation_factor(residual_bins: Indexes) -> float:
    """How many times less a stretch of runs says than as many independent ones would."""
    clipped = np.minimum(np.maximum(residual_bins, -2.0 * BINS_PER_WIDTH), 2.0 * BINS_PER_WIDTH)
    clipped -= clipped.sum() / len(clipped)
    # A few runs cannot show their correlation, so it leans towards a mild one.
    leaning = 30 * BINS_PER_WIDTH**2
    correlation = (clipped[1:] @ clipped[:-1] + 0.2 * leaning) / (clipped @ clipped + leaning)
    correlation = min(max(float(correlation), 0.0), 0.8)
    return (1 + correlation) / (1 - correlation)
