"""One variant at one choice of parameters, and whether two of them differ by more than noise."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Any

from ingest.parsers.kernels.params import Params, Value
from ingest.parsers.kernels.vocabulary import precision_in
from ingest.records import Kernel
from roofwatch.diagnose.kernels.timings import Timing, Unit
from roofwatch.stats.difference import is_clearly_above
from roofwatch.wording import duration, figure

LEAST_RATIO = 1.10  # two benchmarks of one kernel differ by more than either's own spread shows
QUARTILE_IN_STDDEVS = 0.675


@dataclass(frozen=True, eq=False)
class Point:
    name: str
    variant: str
    params: Params
    timings: tuple[Timing, ...]  # several where the log repeats it
    ceilings: dict[str | None, Any] = field(default_factory=dict, init=False)  # by device; each rule asks

    @property
    def kernel(self) -> Kernel:
        return self.timings[0].kernel

    @property
    def ids(self) -> list[str]:
        return [timing.id for timing in self.timings]

    @property
    def lines(self) -> str:
        first, last = self.timings[0].line, self.timings[-1].line
        return f"line {first:,}" if first == last else f"lines {first:,} to {last:,}"

    @property
    def cited(self) -> str:
        return f"{self.spelled} ({self.lines})"

    @property
    def unit(self) -> Unit:
        return self.timings[0].unit

    @property
    def is_rate(self) -> bool:
        return self.unit != "ms"

    @cached_property
    def figure(self) -> float:
        return median(timing.figure for timing in self.timings)

    @property
    def spelled(self) -> str:
        return f"{figure(self.figure)} {self.unit}" if self.is_rate else spell_time(self.figure)

    @property
    def time_ms(self) -> float:
        assert not self.is_rate, "A rate has no time. Compare its cost."
        return self.figure

    @property
    def cost(self) -> float:
        """For the same work in the same unit, the ratio of two costs is that of their times."""
        return 1 / self.figure if self.is_rate else self.figure

    @property
    def unit_caveats(self) -> tuple[str, ...]:
        is_assumed = self.kernel.is_unit_assumed
        return (f"The table prints no unit, so {self.unit} is assumed.",) if is_assumed else ()

    @cached_property
    def margin_ms(self) -> float:
        """Half the width of its noise: of its quartiles, its repeats or its last printed digit."""
        return max(
            median(abs(timing.figure - self.time_ms) for timing in self.timings),
            median(_margin_ms(timing.kernel) for timing in self.timings),
        )

    @cached_property
    def precision(self) -> str | None:
        """The variant's own outweighs a parameter's, which may be that of the inputs alone."""
        in_params = " ".join(str(value) for value in self.params.values())
        setup, in_caption = self.kernel.setup, self.kernel.caption_precision or ""
        # What the user gave outweighs the sentence above the table, and that a guess from further off.
        outside = (in_caption, setup.quant or "")[:: 1 if setup.origins.quant == "guess" else -1]
        return next(filter(None, map(precision_in, (self.variant, in_params, self.name, *outside))), None)

    def repeats(self) -> list["Point"]:
        return [Point(self.name, self.variant, self.params, (timing,)) for timing in self.timings]

    def is_slower_than(self, other: "Point") -> bool:
        """Beyond noise: by a tenth at least, and with the two spreads apart."""
        if self.is_rate:
            margin = sum(
                median(abs(one.figure - each.figure) for one in each.timings) for each in (self, other)
            )
            return is_clearly_above(other.figure, self.figure, margin, LEAST_RATIO)
        return is_clearly_above(self.time_ms, other.time_ms, self.margin_ms + other.margin_ms, LEAST_RATIO)


def _margin_ms(kernel: Kernel) -> float:
    by_stddev = (kernel.stddev_ms or 0) * QUARTILE_IN_STDDEVS
    return max(kernel.iqr_ms / 2 if kernel.iqr_ms else by_stddev, (kernel.resolution_ms or 0) / 2)


def spell_time(time_ms: float) -> str:
    return duration(time_ms / 1000)


def spell_ratio(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}×" if ratio >= 0.1 else f"{ratio:.2g}×"


def spell_span(ratios: list[float]) -> str:
    return " to ".join(dict.fromkeys(map(spell_ratio, (min(ratios), max(ratios)))))


def spell_value(value: Value) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value)


def spell_params(params: Params) -> str:
    return ", ".join(f"{key} = {spell_value(value)}" for key, value in params.items())
