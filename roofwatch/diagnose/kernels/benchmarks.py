"""Gathers the timings of one log that are variants and sizes of the same thing."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ingest.parsers.kernels.params import Params
from ingest.parsers.kernels.pytest_ids import BY_PARAMETER
from ingest.parsers.kernels.vocabulary import (
    BASELINE_WORDS,
    DEVICE_WORDS,
    IMPLEMENTATION_WORDS,
    PRECISION_OF_WORD,
    UNNAMED,
    VENDOR_WORDS,
    operator_in,
    words,
)
from roofwatch.diagnose.kernels.points import Point
from roofwatch.diagnose.kernels.sweeps import SizeSweep, sweeps_of
from roofwatch.diagnose.kernels.timings import Timing

_VARIANT_WORDS = IMPLEMENTATION_WORDS | DEVICE_WORDS | PRECISION_OF_WORD.keys()
_OWN_WORDS = frozenset(("triton", "custom", "mine", "my", "ours", "our"))
_FILLER_WORDS = frozenset(("test", "bench", "benchmark", "perf", "speed", "time"))
_SIZE_IN_NAME = re.compile(r"(.+)_([0-9]{1,12})")

_Parts = tuple[str, str, Params]  # of a test's name: its benchmark, variant and size


@dataclass(frozen=True, eq=False)
class Benchmark:
    name: str
    points: tuple[Point, ...]
    is_assumed: bool = False  # only their parameters suggest that its variants do the same work

    @property
    def first(self) -> Timing:
        return self.points[0].timings[0]

    @property
    def title(self) -> str:
        name = self.first.log_name if self.name == UNNAMED else self.name
        line = self.first.kernel.table_line
        return titled(f"{name} ({self.first.unit}, line {line:,})" if line else name, self.first)

    @property
    def timings(self) -> list[Timing]:
        return [timing for point in self.points for timing in point.timings]

    @cached_property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(point.variant for point in self.points))

    @cached_property
    def sweeps(self) -> list[SizeSweep]:
        return sweeps_of(self.points)

    @cached_property
    def varying(self) -> set[str]:
        """The parameters that are not the same throughout."""
        first = self.points[0].params
        return {key for point in self.points for key, _ in point.params.items() ^ first.items()}

    def telling_params(self, point: Point) -> Params:
        return {key: value for key, value in point.params.items() if key in self.varying}

    def beside(self, other: "Benchmark") -> "Benchmark":
        """Joins both as one, for two that nothing in their names marks as rivals."""
        names = [each.name if self.name != other.name else each.first.log_name for each in (self, other)]
        if names[0] == names[1]:
            names = [f"{each.title}, {each.points[0].lines}" for each in (self, other)]
        points = [
            replace(point, variant=name if len(each.variants) == 1 else f"{name}: {point.variant}")
            for name, each in zip(names, (self, other), strict=True)
            for point in each.points
        ]
        return Benchmark(" and ".join(dict.fromkeys((self.name, other.name))), tuple(points))


def titled(name: str, timing: Timing) -> str:
    device = timing.devices.name or timing.kernel.setup.device
    saved = f" (saved run {timing.kernel.saved_run})" if timing.kernel.saved_run else ""
    return f"{name}{f' on {device}' if device else ''}{saved}"


def usual_baseline(variants: Iterable[str]) -> str:
    """The one whose name says so, else fp32, else the vendor's library, else the first."""
    signs = (*BASELINE_WORDS, "fp32", "float32", *VENDOR_WORDS)

    def rank(variant: str) -> int:
        return min((signs.index(word) for word in words(variant) if word in signs), default=len(signs))

    return min(variants, key=rank)


def is_reference(variant: str) -> bool:
    """Says whether it is there to be compared with, as PyTorch's own or the vendor's kernel is."""
    return any(word in BASELINE_WORDS or word in VENDOR_WORDS for word in words(variant))


def is_own(variant: str) -> bool:
    """Says whether its name marks it as the one that the benchmark was written for."""
    return not is_reference(variant) and not _OWN_WORDS.isdisjoint(words(variant))


def benchmarks_in(timings: Sequence[Timing]) -> list[Benchmark]:
    jobs: dict[Hashable, list[Timing]] = defaultdict(list)
    for timing in timings:
        kernel = timing.kernel
        if kernel.profile_row is None:
            where = (kernel.setup.device, kernel.setup.hardware.cpu)
            version = (kernel.label, kernel.commit, kernel.saved_run)
            table = (kernel.table_line, timing.unit, kernel.caption_precision)
            jobs[timing.log_id, where, version, table].append(timing)
    return [benchmark for job in jobs.values() for benchmark in _gather(job)]


def _gather(timings: list[Timing]) -> list[Benchmark]:
    families = _families(timings)
    assumed = _alike_in_parameters(timings, families)
    families |= assumed
    assumed_families = {
        assumed[timing.kernel.name][0]
        for timing in timings
        if timing.kernel.name in assumed and timing.kernel.group != BY_PARAMETER
    }
    repeats: dict[str, dict[tuple[str, Hashable], list[Timing]]] = defaultdict(lambda: defaultdict(list))
    for timing in timings:
        kernel = timing.kernel
        family, prefix, size = families[kernel.name]
        variant = " ".join(filter(None, (prefix, kernel.variant))) or family
        repeats[family][variant, frozenset((kernel.params | size).items())].append(timing)
    return [
        Benchmark(
            family,
            tuple(
                Point(family, variant, same[0].kernel.params | families[same[0].kernel.name][2], tuple(same))
                for (variant, _), same in cases.items()
            ),
            is_assumed=family in assumed_families,
        )
        for family, cases in repeats.items()
    ]


def _families(timings: list[Timing]) -> dict[str, _Parts]:
    """Gives, for each test's name, its benchmark, and the variant and size that the name itself holds.

    `test_rope_custom` and `test_rope_naive` are one benchmark. So are `test_mm_128` and `test_mm_256`; the
    tests of one pytest-benchmark group; and `test_search_linear` and `test_search_binary`, if they have the
    same parameters. Tests that name different operators never are.
    """
    groups = {timing.kernel.name: timing.kernel.group for timing in timings}
    parts = {name: _split_name(name) for name in groups}
    parts |= _one_word_apart(timings, parts)
    of_stem: dict[str, list[str]] = defaultdict(list)
    of_group: dict[str, set[str]] = defaultdict(set)
    for name, (stem, _, _) in parts.items():
        of_stem[stem].append(name)
        if (group := groups[name]) and group != BY_PARAMETER:
            of_group[group].add(stem)
    rival_groups = {
        group
        for group, stems in of_group.items()
        if len(stems) > 1 and len({operator_in(stem) for stem in stems} - {None}) <= 1
    }
    families = {}
    for name, (stem, variant, size) in parts.items():
        if (group := groups[name]) and group in rival_groups:
            families[name] = (group, f"{stem.removeprefix('test_')} {variant}".strip(), size)
        else:
            families[name] = (stem, variant, size) if len(of_stem[stem]) > 1 else (name, "", {})
    return families


def _alike_in_parameters(timings: list[Timing], families: dict[str, _Parts]) -> dict[str, _Parts]:
    """pytest's tests that have no rival yet, such as `test_heap` and `test_sorted`, and share a table and cases."""
    members = Counter(family for family, _, _ in families.values())
    variants = Counter(name for name, _ in {(each.kernel.name, each.kernel.variant) for each in timings})
    tables: dict[Hashable, dict[str, set[Hashable]]] = defaultdict(lambda: defaultdict(set))
    for kernel in (timing.kernel for timing in timings):
        is_alone = members[families[kernel.name][0]] == variants[kernel.name] == 1
        if is_alone and kernel.format.startswith("pytest-benchmark"):
            table = tables[kernel.group, kernel.variant, frozenset(kernel.params)]
            table[kernel.name].add(frozenset(kernel.params.items()))
    found: dict[str, _Parts] = {}
    for swept in tables.values():
        widest = max(swept.values(), key=len)
        names = sorted(name for name, cases in swept.items() if len(cases & widest) >= min(len(widest), 2))
        if len(names) > 1 and len({operator_in(name) for name in names} - {None}) <= 1:
            family = f"{names[0]} and {names[1] if len(names) == 2 else f'{len(names) - 1:,} more'}"
            found |= {name: (family, name.removeprefix("test_"), {}) for name in names}
    return found


def _one_word_apart(timings: list[Timing], parts: dict[str, _Parts]) -> dict[str, _Parts]:
    """The tests that sweep the same values under names that differ in one word, which is then the variant."""
    swept: dict[str, set[Hashable]] = defaultdict(set)
    for timing in timings:
        swept[timing.kernel.name].add(frozenset(timing.kernel.params.items()))
    alike: dict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    for name, (stem, _, _) in parts.items():
        pieces = stem.split("_")
        for at, piece in enumerate(pieces):
            rest = pieces[:at] + pieces[at + 1 :]
            if len(swept[name]) > 1 and not _FILLER_WORDS.issuperset(rest):
                alike["_".join(rest), at][name] = piece
    found: dict[str, _Parts] = {}
    for (stem, _), word_of in alike.items():
        first, *others = word_of
        is_one_operator = len({operator_in(word) for word in word_of.values()} - {None}) <= 1
        is_swept_alike = all(len(swept[first] & swept[other]) > 1 for other in others)
        if (
            len(set(word_of.values())) > 1
            and is_one_operator
            and is_swept_alike
            and found.keys().isdisjoint(word_of)
        ):
            for name, word in word_of.items():
                found[name] = (stem, f"{word} {parts[name][1]}".strip(), parts[name][2])
    return found


def _split_name(name: str) -> _Parts:
    sized = _SIZE_IN_NAME.fullmatch(name)
    pieces = (sized[1] if sized else name).split("_")
    stem = "_".join(piece for piece in pieces if piece.lower() not in _VARIANT_WORDS)
    variant = " ".join(piece for piece in pieces if piece.lower() in _VARIANT_WORDS)
    return stem or name, variant, {"size": int(sized[2])} if sized else {}
