"""Pairs like with like, and says what differs within a pair."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from estimator.runtime import find_runtime
from estimator.vocabulary.quants import spell_quant
from estimator.vocabulary.settings import SETTINGS, SWITCHES, WHEN_OMITTED, spell_setting
from ingest.errors import UnusableInput
from ingest.setups import IDENTITY_FIELDS
from roofwatch.lab.comparing.groups import Group
from roofwatch.lab.regressions.series import PARAMETER, WORKLOAD, Facts, Series, differences, dimension_title

PairMember = tuple[Group, Facts]

# Never paired across unless the user asks. The identity counts only where both sides know it.
_IDENTITY = ("model", "quant", "device", "device_count", "machine")
# Another device is in another machine, and another machine may have another device.
_IMPLIED = {"device": "machine", "device_count": "machine", "machine": "device"}
_SUBJECT = ("metric", "name", "variant", "sequences")
_SPELLINGS = {setting.short.lower(): name for name, setting in SETTINGS.items()} | {
    "quantisation": "quant",
    "quantization": "quant",
    "flash_attn": "flash_attention",
}


@dataclass(frozen=True)
class Across:
    """A dimension in which the sides differ on purpose, and perhaps its values: the base's, then the new ones."""

    dimension: str
    values: tuple[str, ...] | None = None

    @classmethod
    def typed(cls, text: str) -> Self:
        dimension, equals, values = text.partition("=")
        named = tuple(value.strip() for value in values.split(","))
        if equals and not (len(named) > 1 and all(named)):
            raise UnusableInput(f"Write --across {dimension} or --across {dimension}=BASE_VALUE,NEW_VALUE.")
        return cls(dimension.strip(), (named[0], *dict.fromkeys(named[1:])) if equals else None)


@dataclass(frozen=True)
class Pair:
    base: Group
    new: Group
    differences: tuple[str, ...]


@dataclass(frozen=True)
class Matching:
    pairs: list[Pair]
    base_only: list[Group]
    new_only: list[Group]


def dimensions(base: Iterable[Group], new: Iterable[Group]) -> dict[str, list[str]]:
    """Those that take more than one value over both sides, with their values."""
    values: dict[str, dict[str, None]] = defaultdict(dict, runtime={})  # first, as it brings others with it
    for group in (*base, *new):
        for name, value in group.series.facts.items():
            values[name][value] = None
    return {
        name: list(seen)
        for name, seen in values.items()
        if len(seen) > 1 and name not in ("metric", WORKLOAD)
    }


def match(base: Sequence[Group], new: Sequence[Group], across: Across | None = None) -> Matching:
    sides = [[(group, group.series.facts) for group in side] for side in (base, new)]
    ignored = None
    if across:
        ignored = dimension_named(
            across.dimension, {name for side in sides for _, facts in side for name in facts}
        )
        if across.values:
            base_value, *new_values = across.values
            in_base = _having(sides[0], ignored, base_value)
            return _joined(
                [_match([in_base, _having(sides[1], ignored, value)], ignored) for value in new_values]
            )
    matched = _match(sides, ignored)
    placed = [group for group in (*base, *new) if "machine" in group.series.facts]
    if matched.pairs or not placed or any(group.series.identity.setup.machine for group in placed):
        return matched
    # Two names for one chip, where nobody said that they are two machines.
    return _match([list(map(_on_any_machine, side)) for side in sides], ignored)


def whole_machine(series: Series) -> str | None:
    """Whichever of its processors did the work."""
    device = series.identity.device
    return series.names["machine"] or (device and device.chip) or series.place


def _joined(matchings: list[Matching]) -> Matching:
    pairs = [pair for one in matchings for pair in one.pairs]
    paired = {id(pair.base) for pair in pairs}
    base_only = [group for group in matchings[0].base_only if id(group) not in paired]
    return Matching(pairs, base_only, [group for one in matchings for group in one.new_only])


def _on_any_machine(member: PairMember) -> PairMember:
    group, facts = member
    return group, {name: value for name, value in facts.items() if name != "machine"}


def _for_any_runtime(group: Group, facts: Facts) -> Facts:
    """Each runtime has formats of its own, and may use another processor of the machine."""
    quant, device = group.series.identity.quant, group.series.identity.device
    width = {"quant": str(int(quant.layer_bits))} if quant else {}
    return {**facts, **width} | ({"device": device.chip} if device and device.chip else {})


def _with_one_name_for_a_shape(sides: list[list[PairMember]]) -> list[list[PairMember]]:
    """Renames them where each side has one model of that shape. People and Ollama's tags often leave out "Instruct"."""
    names: list[dict[str | None, set[str]]] = [defaultdict(set), defaultdict(set)]
    for own, side in zip(names, sides, strict=True):
        for group, facts in side:
            if shape := group.series.identity.shape:
                own[shape].add(facts["model"])

    def renamed(member: PairMember) -> PairMember:
        group, facts = member
        in_base, in_new = (own[group.series.identity.shape] for own in names)
        return (group, {**facts, "model": min(in_base)}) if len(in_base) == len(in_new) == 1 else member

    return [sides[0], list(map(renamed, sides[1]))]


def _match(sides: list[list[PairMember]], ignored: str | None) -> Matching:
    sides = _with_one_name_for_a_shape(sides)
    known = [name for name in _IDENTITY if all(any(name in facts for _, facts in side) for side in sides)]
    free = {ignored, _IMPLIED.get(ignored or "")}
    if ignored == "runtime":
        sides = [[(group, _for_any_runtime(group, facts)) for group, facts in side] for side in sides]
        free |= {"quant", "device", "device_count"} if "machine" in known else {"quant"}
    buckets: dict[object, tuple[list[PairMember], list[PairMember]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate(sides):
        for group, facts in side:
            firm = {*_SUBJECT, *known, *(name for name in facts if name.startswith(PARAMETER))} - free
            buckets[frozenset((name, facts.get(name)) for name in firm)][index].append((group, facts))
    pairs = [pair for bucket in buckets.values() for pair in _pairs_in(*bucket, ignored)]
    paired = {id(group) for pair in pairs for group in (pair.base, pair.new)}
    base_only, new_only = ([group for group, _ in side if id(group) not in paired] for side in sides)
    return Matching(pairs, base_only, new_only)


def _pairs_in(base: list[PairMember], new: list[PairMember], ignored: str | None) -> list[Pair]:
    """What a side sweeps must agree. What it holds fixed may differ, and is then reported."""
    if len(base) == len(new) == 1:
        return [_pair(base[0], new[0])]
    swept_in_base, swept_in_new = _swept(base) - {ignored}, _swept(new) - {ignored}
    pairs = []
    for names in (swept_in_base | swept_in_new, swept_in_base & swept_in_new):
        slots: dict[object, tuple[list[PairMember], list[PairMember]]] = defaultdict(lambda: ([], []))
        for index, side in enumerate((base, new)):
            for member in side:
                slots[tuple(map(member[1].get, names))][index].append(member)
        base, new = [], []
        for in_base, in_new in slots.values():
            if len(in_base) == len(in_new) == 1:
                pairs.append(_pair(in_base[0], in_new[0]))
            else:
                base += in_base
                new += in_new
    return pairs


def _pair(base: PairMember, new: PairMember) -> Pair:
    return Pair(base[0], new[0], differences(base[0].series.facts, new[0].series.facts))


def _swept(side: list[PairMember]) -> set[str]:
    return {name for _, facts in side[1:] for name, _ in facts.items() ^ side[0][1].items()}


def dimension_named(typed: str, present: Collection[str]) -> str:
    folded = typed.casefold().replace("-", "_").replace(" ", "_")
    wanted = (PARAMETER + typed.casefold(), typed.casefold(), folded, _SPELLINGS.get(folded))
    offered = sorted({*present, *IDENTITY_FIELDS} - {"metric", WORKLOAD})
    for spelling in wanted:
        for name in offered:
            if name.casefold() == spelling:
                return name
    names = ", ".join(name.removeprefix(PARAMETER) for name in offered)
    raise UnusableInput(f"These sides have no dimension {typed!r}. They have {names}.")


def _having(side: list[PairMember], dimension: str, typed: str) -> list[PairMember]:
    spellings = {
        typed.casefold(),
        spell_setting(SWITCHES.get(typed.casefold(), typed)),
        spell_quant(typed).casefold(),
    }
    spellings |= {find_runtime(typed).name} if dimension == "runtime" else set()
    omitted = str(WHEN_OMITTED.get(dimension, ""))
    chosen = [member for member in side if member[1].get(dimension, omitted).casefold() in spellings]
    if side and not chosen:
        values = ", ".join(sorted({facts.get(dimension, "none given") for _, facts in side}))
        raise UnusableInput(f"That side has no {dimension_title(dimension)} {typed!r}. It has {values}.")
    return chosen
