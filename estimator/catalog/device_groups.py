"""Names of several devices that work together: `2x RTX 3090`, and `RTX 3090 + Tesla P40`."""

from collections.abc import Callable
from dataclasses import replace

from estimator.catalog.match import Match
from estimator.device import Device
from estimator.errors import EstimateError

BESIDE = " + "  # between GPUs that work together
MOST_PARTS = 16


def find_group(name: str, find: Callable[[str], Match[Device]]) -> Match[Device]:
    """The first part's match, with the count of all and any unlike devices beside it."""
    whole = find(name)
    if whole.candidates or BESIDE not in name:
        return whole
    matches = list(map(find, name.split(BESIDE, MOST_PARTS)))
    if unknown := [match for match in matches if not match.candidates]:
        return replace(unknown[0], count=None, of_family=None)
    # A CPU beside a GPU is its host, and holds none of the layers.
    matches = [match for match in matches if match.candidates[0].kind != "cpu"] or matches
    first, *rest = [device for match in matches for device in _units(match)]
    return replace(
        matches[0],
        count=1 + len(rest) if rest else None,
        others=tuple(rest) if set(rest) != {first} else (),
        conflict=next((match.conflict for match in matches if match.conflict), None),
    )


def count_conflict(name: str, match: Match[Device], count: int | None) -> str | None:
    if None in (count, match.count) or count == match.count:
        return None
    return f"{name!r} names {match.count} of them, but the device count is {count}. Give only one of the two."


def likeliest_device(match: Match[Device]) -> Device:
    """A phone has no likeliest engine, so it needs its back end."""
    if match.conflict:
        raise EstimateError(match.conflict)
    kinds = [device.kind for device in match.choices]
    return match.choices[0] if kinds and (kinds[0] != "cpu" or len(set(kinds)) == 1) else match.require()


def _units(match: Match[Device]) -> tuple[Device, ...]:
    first = match.candidates[0]
    return (first, *match.others) if match.others else (first,) * (match.count or 1)
