"""Finds the parameters that a benchmark sweeps, and cuts it into sweeps in which all else is fixed."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ingest.parsers.kernels.params import Params, Value, is_shape
from ingest.parsers.kernels.vocabulary import is_knob, is_precision, is_size
from roofwatch.diagnose.kernels.points import Point, spell_value

MOST_AXES = 8
ABOUT_CONSTANT = 1.1
_LABELS = ("case", "name")  # parameters that only name a size

Key = tuple[str, int | None]  # a parameter, and which dimension if it is a shape
Coordinates = dict[Key, Value]


@dataclass(frozen=True)
class SizeSweep:
    axis: "Axis"
    fixed: Params  # what tells it from the other sweeps along its axis
    lines: dict[str, dict[float, Point]]  # by variant, then by rising size


@dataclass(frozen=True)
class Axis:
    key: Key
    all_grow: bool  # False where another size shrinks to make up for this one
    is_only: bool = False  # no other number varies

    @property
    def parameter(self) -> str:
        return self.key[0]

    @property
    def title(self) -> str:
        return self.parameter if self.key[1] is None else f"{self.parameter}[{self.key[1]}]"

    @property
    def is_size(self) -> bool:
        """A test's one number is taken for its size under any name, as pytest's table must take it."""
        is_named = self.key[1] is not None or is_size(self.parameter)
        return is_named or (self.is_only and not is_knob(self.parameter))

    def value_at(self, point: Point) -> str:
        return spell_value(point.params[self.parameter])


def sweeps_of(points: Sequence[Point]) -> list[SizeSweep]:
    """Sizes first, and the axis with the most values first among them."""
    places = [_coordinates(point.params) for point in points]
    values: dict[Key, set[Value]] = defaultdict(set)
    for place in places:
        for key, value in place.items():
            values[key].add(value)
    numeric = [key for key, seen in values.items() if sum(map(_is_amount, seen)) > 1]
    numeric.sort(key=lambda key: (not Axis(key, True).is_size, -len(values[key]), key[1] is not None))
    sweeps: list[SizeSweep] = []
    covered: set[Key] = set()
    for key in numeric[:MOST_AXES]:
        if key not in covered:
            on_axis = [
                (point, at) for point, at in zip(points, places, strict=True) if _is_amount(at.get(key))
            ]
            followers = _followers(key, [at for _, at in on_axis])
            covered |= followers.keys()
            axis = Axis(key, all(followers.values()), is_only=len(numeric) == 1)
            sweeps += _cut(axis, on_axis, followers, values)
    return sweeps


def dimensions(shape: str) -> list[int]:
    return [int(size) for size in re.findall(r"[0-9]+", shape)]


def _is_amount(value: Value | None) -> bool:
    return isinstance(value, int | float) and value > 0


def _coordinates(params: Params) -> Coordinates:
    place: Coordinates = {}
    for name, value in params.items():
        if isinstance(value, str) and is_shape(value):
            place |= {(name, index): size for index, size in enumerate(dimensions(value))}
        else:
            place[name, None] = value
    return place


def _followers(axis: Key, places: list[Coordinates]) -> dict[Key, bool]:
    """What moves in step with the axis, as a tensor's shape does with its length, and whether it grows."""
    seen: dict[Key, set[tuple[Value, Value]]] = defaultdict(set)
    for place in places:
        for key, value in place.items():
            seen[key].add((place[axis], value))
    followers = {}
    for key, pairs in seen.items():
        at_size = dict(pairs)
        along = [at_size[size] for size in sorted(at_size)]
        if len(at_size) < len(pairs) or len(set(along)) == 1:
            continue
        amounts = [value for value in along if not isinstance(value, str)]
        if len(amounts) < len(along):
            if key[0] in _LABELS and not any(is_precision(str(value)) for value in along):
                followers[key] = True
        elif max(amounts) <= ABOUT_CONSTANT * min(amounts) or amounts == sorted(amounts):
            followers[key] = True
        elif amounts == sorted(amounts, reverse=True):
            followers[key] = False
        elif not Axis(key, True).is_size:  # such as a block size that was tuned for each length
            followers[key] = True
    return followers


def _cut(
    axis: Axis,
    on_axis: list[tuple[Point, Coordinates]],
    followers: dict[Key, bool],
    values: dict[Key, set[Value]],
) -> list[SizeSweep]:
    slices: dict[frozenset[tuple[Key, Value]], SizeSweep] = {}
    for point, place in on_axis:
        held = {key: value for key, value in place.items() if key not in followers}
        telling = {Axis(key, True).title: value for key, value in held.items() if len(values[key]) > 1}
        sweep = slices.setdefault(frozenset(held.items()), SizeSweep(axis, telling, {}))
        sweep.lines.setdefault(point.variant, {})[float(place[axis.key])] = point
    return [
        SizeSweep(
            axis, sweep.fixed, {variant: dict(sorted(line.items())) for variant, line in sweep.lines.items()}
        )
        for sweep in slices.values()
        if any(len(line) > 1 for line in sweep.lines.values())
    ]
