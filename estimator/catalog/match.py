"""The answer of a look-up."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Generic, Protocol, TypeVar

from estimator.errors import EstimateError

T = TypeVar("T")

LONGEST_NAME = 300
NEAREST_COUNT = 3
SHORTEST_RESPELT = 4


@dataclass(frozen=True)
class Match(Generic[T]):
    """One thing `found`, or several `choices`, or neither. Unless it is found, `reason` says why."""

    found: T | None = None
    choices: tuple[T, ...] = ()
    reason: str | None = None
    product: str | None = None  # the phone or computer that a device was named by
    count: int | None = None  # of devices, where the name gives it
    others: tuple[T, ...] = ()  # unlike devices beside it, one entry each
    conflict: str | None = None  # what the name also says that cannot be true of the device
    suggest: Callable[[], tuple[str, ...]] = field(default=tuple, repr=False, compare=False)
    # Describes a device that the catalog lacks, given its logical CPUs.
    of_family: Callable[[int | None], T | None] | None = field(default=None, repr=False, compare=False)

    @property
    def candidates(self) -> tuple[T, ...]:
        """Gives all that the name may stand for, the likeliest first."""
        return self.choices if self.found is None else (self.found,)

    @cached_property
    def nearest(self) -> tuple[str, ...]:
        """Catalog names that resemble the one asked for. Worked out on first use."""
        return self.suggest()

    @property
    def explanation(self) -> str:
        """The reason, with the nearest names."""
        is_news = any(name not in (self.reason or "") for name in self.nearest)
        hint = f" The nearest are: {', '.join(self.nearest)}." if is_news else ""
        return f"{self.reason}{hint}"

    def or_family(self, logical_cpus: int | None = None) -> "Match[T]":
        """Only for a caller that shows the device's caveat. The reason stays."""
        return replace(self, found=self.of_family(logical_cpus)) if self.of_family else self

    def require(self) -> T:
        if self.found is None:
            raise EstimateError(self.explanation)
        return self.found


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Found = TypeVar("Found", bound=_Named)


def ambiguous(name: str, choices: Sequence[Found]) -> Match[Found]:
    names = tuple(choice.name for choice in choices)
    reason = f"{name!r} may be any of: {', '.join(names)}."
    return Match(choices=tuple(choices), reason=reason, suggest=lambda: names)


def nearest_names(key: str, names_by_key: Mapping[str, str]) -> tuple[str, ...]:
    from rapidfuzz import fuzz, process  # which only an unknown name needs

    newest_first = sorted(names_by_key, reverse=True)  # which settles ties, as 4090 before 4060
    close = process.extract(key, newest_first, scorer=fuzz.ratio, limit=12, score_cutoff=50)
    return tuple(dict.fromkeys(names_by_key[other] for other, _, _ in close))[:NEAREST_COUNT]


@lru_cache(maxsize=4096)
def respelt(word: str, known: tuple[str, ...]) -> str:
    """Gives the known word that it is one slip away from: a letter that is left out, added, changed or swapped."""
    if len(word) < SHORTEST_RESPELT or word in known or not word.isalpha():
        return word

    def shortened(whole: str) -> set[str]:
        return {whole, *(whole[:at] + whole[at + 1 :] for at in range(1, len(whole)))}

    alike = (one for one in known if one[0] == word[0] and len(one) >= SHORTEST_RESPELT)
    return next((one for one in alike if shortened(one) & shortened(word)), word)
