"""The year of a llama.cpp build, from its number or from the way it prints."""

from bisect import bisect_right
from typing import NamedTuple

FIRST_YEAR = 2023
# About the first build of each later year.
FIRST_BUILDS = (1740, 4400, 7600)
LATEST_YEAR = FIRST_YEAR + len(FIRST_BUILDS)


class Era(NamedTuple):
    first: int = FIRST_YEAR
    last: int = LATEST_YEAR

    def within(self, other: "Era") -> "Era":
        return Era(max(self.first, other.first), min(self.last, other.last))


def year_of(era: Era, build: int | None) -> int | None:
    if era.first == era.last:
        return era.first
    # Shallow clones and forks count their own commits, so a low number proves nothing.
    if build and (build >= FIRST_BUILDS[0] or era.last < LATEST_YEAR):
        year = FIRST_YEAR + bisect_right(FIRST_BUILDS, build)
        return year if era.first <= year <= era.last else None
    return None
