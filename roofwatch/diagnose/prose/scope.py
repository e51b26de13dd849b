"""Which of a text's mentions belong to a run: the nearest heading or label, within its own comment."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ingest.records.kinds import Role, Subject

MOST_ON_EACH_SIDE = 20  # of one subject, so that a long thread takes time in proportion to its runs


class StoredMention(NamedTuple):
    line: int
    subject: Subject
    name: str
    role: Role
    values: dict[str, Any]
    edges: list[int]
    section_end: int | None
    quoted: bool

    def holds_at(self, line: int) -> bool:
        return bisect_right(self.edges, line) % 2 == 1

    def heads(self, line: int) -> bool:
        return self.role == "heading" and self.line < line <= (self.section_end or line)


@dataclass(frozen=True)
class MentionScope:
    """What one run can see of the text."""

    line: int
    run_lines: Sequence[int]  # of all the log's runs, ascending
    mentions: Sequence[StoredMention]  # in the text's order

    def about(self, *subjects: Subject) -> list[StoredMention]:
        held = [
            mention
            for mention in self.mentions
            if mention.subject in subjects and mention.role != "aside" and mention.holds_at(self.line)
        ]
        here = bisect_right(held, self.line, key=lambda mention: mention.line)
        return held[max(here - MOST_ON_EACH_SIDE, 0) : here + MOST_ON_EACH_SIDE]

    def nearest(self, mentions: Sequence[StoredMention]) -> list[StoredMention]:
        """Those of them that speak for the run. Where they disagree, the text does not settle it."""
        if not mentions:
            return []
        mentions = [mention for mention in mentions if mention.quoted] or mentions
        before = [mention for mention in mentions if mention.line <= self.line]
        if not before or self._come_after_their_runs(mentions):
            return [mention for mention in mentions if mention.role == "field" and not before] or list(
                mentions
            )
        pointed = [one for one in before if one.role in ("label", "field") or one.heads(self.line)]
        if not pointed:
            return before
        last = pointed[-1]
        if last.role == "heading":
            return [mention for mention in pointed if mention.line == last.line]
        # A sentence after other figures may be about those, or about these.
        doubts = [mention for mention in before if self._runs_before(mention) > self._runs_before(last)]
        return self._block_of(last, pointed) + doubts

    def _block_of(self, last: StoredMention, pointed: list[StoredMention]) -> list[StoredMention]:
        """A report's fields go together, and so do labels on consecutive lines."""
        block = [last]
        for mention in pointed[-2::-1]:
            is_near = last.role == "field" or block[0].line - mention.line <= 1
            if (
                mention.role != last.role
                or self._runs_before(mention) != self._runs_before(last)
                or not is_near
            ):
                break
            block.insert(0, mention)
        return block

    def _come_after_their_runs(self, mentions: Sequence[StoredMention]) -> bool:
        """Some people put a caption under each block of figures."""
        own_runs = [line for line in self.run_lines if mentions[0].holds_at(line)]
        return own_runs[0] < mentions[0].line and own_runs[-1] < mentions[-1].line

    def _runs_before(self, mention: StoredMention) -> int:
        return bisect_left(self.run_lines, mention.line)
