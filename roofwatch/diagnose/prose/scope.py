"""Scores how strongly each claim of a text speaks for one run. The weights are set by judgement."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ingest.prose.stance import Stance
from ingest.records.kinds import Role
from roofwatch.diagnose.prose.claims import Claim, Subject

MOST_ON_EACH_SIDE = 20  # of one subject, so that a long thread takes time in proportion to its runs
NEAR_TIE = 1.25

OWN_WORDS = 12.0
BEFORE = {
    "label": 6.0,
    "command": 6.0,
    "config": 6.0,
    "field": 6.0,
    "heading": 5.5,
    "title": 5.0,
    "sentence": 4.0,
}
AFTER = {
    "field": 4.5,
    "config": 4.0,
    "label": 3.5,
    "command": 3.5,
    "heading": 2.5,
    "title": 2.5,
    "sentence": 2.5,
}
POINTS_AT_IT = 2.0  # a heading over the run, or a label or command with no other run in between
POINTED = 7.0  # the least score of such a claim
ON_ITS_LINE = 3.0
SUPERSEDED = 2.0  # for each later claim with runs or other text in between
STANCES: dict[Stance, float] = {"claimed": 1.5, "plain": 0, "old": -1.5, "foreign": -3.0}
OF_ANOTHER_AUTHOR = 2.0  # a thread's first post names the model for all who reply, but not their devices
POINTING: tuple[Role, ...] = ("label", "command")


class Place(NamedTuple):
    """Where a passage stands."""

    line: int
    role: Role | Literal["own words"]
    edges: tuple[int, ...] = (1,)
    section_end: int | None = None

    def holds_at(self, line: int) -> bool:
        return bisect_right(self.edges, line) % 2 == 1

    def heads(self, line: int) -> bool:
        return self.role == "heading" and self.line < line <= (self.section_end or line)


class Placed(NamedTuple):
    claim: Claim
    place: Place


class Scored(NamedTuple):
    claim: Claim
    place: Place
    score: float


@dataclass(frozen=True)
class Scope:
    """What one run can see of the text."""

    line: int
    run_lines: Sequence[int]  # of all the log's runs, ascending
    claims: dict[Subject, list[Placed]]  # in the text's order
    commands: Sequence[Place]  # that start a runtime
    own: Sequence[Claim] = ()  # in a typed speed's own words
    rivals: Sequence[Claim] = ()  # in those of other typed runs, and about them alone

    def scored(self, subject: Subject) -> list[Scored]:
        """The strongest comes first. Those that speak for other runs are left out."""
        if subject not in self._scored:
            self._scored[subject] = self._score_all(subject)
        return self._scored[subject]

    @cached_property
    def _scored(self) -> dict[Subject, list[Scored]]:
        return {}

    def visible(self, subject: Subject) -> list[Placed]:
        held = [one for one in self.claims.get(subject, ()) if one.place.holds_at(self.line)]
        here = bisect_right(held, self.line, key=lambda one: one.place.line)
        most = MOST_ON_EACH_SIDE * (5 if subject == "setting" else 1)
        return held[max(here - most, 0) : here + most]

    def runs_before(self, line: int) -> int:
        return bisect_left(self.run_lines, line)

    def is_fresh(self, place: Place) -> bool:
        """Says whether it stands before the run, with no other in between."""
        return place.line <= self.line and self.runs_before(place.line) == self.runs_before(self.line)

    def _score_all(self, subject: Subject) -> list[Scored]:
        own = [claim for claim in self.own if claim.subject == subject]
        taken = {claim.name for claim in self.rivals if claim.subject == subject}
        # Somebody else's device is none of the writer's, though their model often is.
        is_barred = subject in ("device", "backend", "runtime")
        visible = [one for one in self.visible(subject) if not (is_barred and one.claim.stance == "foreign")]
        are_captions = self._are_captions(visible)
        scored = [
            Scored(*one, self._score(one, visible, are_captions))
            for one in visible
            if one.claim.name not in taken
        ]
        if subject == "device" and own and all(claim.stance == "foreign" for claim in own):
            scored = [one for one in scored if one.place.line != self.line]
        here = Place(self.line, "own words")
        scored += [
            Scored(claim, here, OWN_WORDS + STANCES[claim.stance])
            for claim in own
            if not (is_barred and claim.stance == "foreign")
        ]
        if not scored and subject in ("model", "runtime"):
            opening = [one for one in self.claims.get(subject, ()) if one.place.holds_at(1)]
            own_first = [one for one in opening if one.claim.stance != "foreign"] or opening * (
                subject == "model"
            )
            scored = [Scored(*one, OF_ANOTHER_AUTHOR) for one in own_first]
        return sorted((one for one in scored if one.score > 0), key=lambda one: -one.score)

    def _score(self, placed: Placed, visible: Sequence[Placed], are_captions: bool) -> float:
        claim, place = placed
        assert place.role != "own words"
        # A label need not be the writer's claim to be about the figures under it.
        stance = STANCES[claim.stance] * (
            place.role in ("sentence", "title") or claim.stance == "foreign" or claim.subject == "quant"
        )
        later_runs = self.runs_before(place.line) - bisect_right(self.run_lines, self.line)
        if place.line > self.line:
            introduces = place.role in (*POINTING, "heading") and self.runs_before(place.line) < len(
                self.run_lines
            )
            if are_captions:
                return OWN_WORDS - POINTS_AT_IT if not later_runs else 0
            return 0 if introduces else AFTER[place.role] + stance / 2 - 0.5 * bool(later_runs)
        if are_captions:
            return 0
        points = place.heads(self.line) or (place.role in POINTING and self.is_fresh(place))
        later = {
            self.runs_before(one.place.line)
            for one in visible
            if place.line < one.place.line <= self.line and self._supersedes(one.place, place)
        }
        score = BEFORE[place.role] + POINTS_AT_IT * points + ON_ITS_LINE * (place.line == self.line)
        return score + stance - SUPERSEDED * len(later)

    def _supersedes(self, later: Place, earlier: Place) -> bool:
        if earlier.role == "title" and not earlier.section_end:
            return False
        if earlier.heads(self.line):
            return later.heads(self.line) or (later.role in POINTING and self.is_fresh(later))
        if self.runs_before(later.line) > self.runs_before(earlier.line):
            return True
        # Labels on lines that follow each other go together.
        return earlier.role in POINTING and later.role in POINTING and later.line - earlier.line > 1

    def _are_captions(self, visible: Sequence[Placed]) -> bool:
        """Some people put a caption under each block of figures."""
        lines = [one.place.line for one in visible if one.place.role == "label"]
        if not len(lines) == len(visible) > 1:
            return False
        runs = [line for line in self.run_lines if visible[0].place.holds_at(line)]
        return len(runs) > 1 and runs[0] < lines[0] < runs[-1] < lines[-1]
