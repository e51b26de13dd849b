"""The same kernel in a narrower and a wider number format, and whether a warm-up closed the gap between them."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from ingest.parsers.kernels.vocabulary import PRECISION_OF_WORD, is_precision, words
from roofwatch.diagnose.kernels.benchmarks import Benchmark
from roofwatch.diagnose.kernels.points import Point, spell_ratio, spell_span

# Each is set against the first of these that the benchmark has.
_WIDER = {
    **dict.fromkeys(("fp16", "bf16"), ("fp32",)),
    **dict.fromkeys(("int8", "fp8"), ("fp32", "fp16", "bf16")),
}
_WARM_UP = re.compile(r"warm|cold|again|\b(?:first|second|third|1st|2nd|3rd) (?:run|time|try|attempt)", re.I)


class Pair(NamedTuple):
    low: Point
    full: Point

    @property
    def ratio(self) -> float:
        return self.low.cost / self.full.cost

    @property
    def is_slower(self) -> bool:
        return self.low.is_slower_than(self.full)


class Comparison(NamedTuple):
    low: str
    full: str
    pairs: list[Pair]  # those that stand
    cold: list[Pair]  # slower at first, but not when the log times them for the last time
    warm: Pair | None

    @property
    def closed_gap(self) -> str | None:
        if self.warm is None:
            return None
        return (
            f"{self.low} takes {spell_span([pair.ratio for pair in self.cold])} as long as {self.full} at first, "
            f"and {spell_ratio(self.warm.ratio)} when timed last, so the gap vanishes after a warm-up."
        )


def comparisons_in(benchmark: Benchmark) -> list[Comparison]:
    """Repeats are paired in order, since each pair of a script's lines may time a loop of another length."""
    alike: dict[Hashable, dict[str | None, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in benchmark.points:
        variant = tuple(word for word in words(point.variant) if word not in PRECISION_OF_WORD)
        params = frozenset(item for item in point.params.items() if _is_of_the_work(*item))
        alike[variant, params][point.precision].append(point)
    found: dict[tuple[str, str], Comparison] = {}
    for points in alike.values():
        for low, wider in _WIDER.items():
            if low in points and (full := next((one for one in wider if one in points), None)):
                pairs = list(map(Pair, _in_order(points[low]), _in_order(points[full])))
                so_far = found.setdefault((low, full), Comparison(low, full, [], [], None))
                if cold := _cold(pairs):
                    so_far.cold.extend(cold)
                    found[low, full] = so_far._replace(warm=pairs[-1])
                so_far.pairs.extend(pair for pair in pairs if pair not in cold)
    return list(found.values())


def _is_of_the_work(key: str, value: object) -> bool:
    """A heading such as `After a warm-up:` starts the same work again."""
    return not is_precision(str(value)) and not (key == "case" and _WARM_UP.search(str(value)))


def _in_order(points: list[Point]) -> list[Point]:
    return sorted((one for point in points for one in point.repeats()), key=lambda one: one.timings[0].line)


def _cold(pairs: list[Pair]) -> list[Pair]:
    """The gap must close because the narrow format got faster, not because the wide one got slower."""
    *earlier, last = pairs
    return [
        pair
        for pair in earlier
        if pair.is_slower and not last.is_slower and pair.low.is_slower_than(last.low)
    ]
