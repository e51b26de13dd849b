"""A fact about a set-up that is missing, or that the catalog cannot settle."""

from dataclasses import dataclass
from typing import Any

from estimator.catalog import Match
from ingest.setups import Setup
from roofwatch.wording import FIELD_TITLES


@dataclass(frozen=True)
class Gap:
    """Why there is no prediction. With no reason, nobody has named the field."""

    field: str | None  # the identity field that would close it
    match: Match[Any] | None = None
    fixed_reason: str = ""

    @property
    def reason(self) -> str:
        return self.fixed_reason if self.match is None else self.match.reason or ""

    @property
    def reason_with_nearest(self) -> str:
        """Slow, so only for what is shown."""
        return self.fixed_reason if self.match is None else self.match.explanation

    @property
    def kinds_of_choices(self) -> set[str]:
        """Gives the kinds of device, as a phone's name can stand for its CPU, GPU or NPU."""
        return {choice.kind for choice in self.match.choices} if self.match else set()

    @property
    def suggestions(self) -> tuple[str, ...]:
        if self.match is None:
            return ()
        return tuple(choice.name for choice in self.match.choices) or self.match.nearest


def as_the_text_leaves_it(gap: Gap, setup: Setup) -> Gap:
    """Says why a field is open although the text has names for it."""
    if gap.reason or not gap.field:
        return gap
    title = FIELD_TITLES[gap.field].lower()
    if names := tuple(name for field, name in setup.possible if field == gap.field):
        reason = f"The text names {' and '.join(names)}, and does not show which {title} this run had."
        return Gap(gap.field, Match(reason=reason, suggest=lambda: names))
    if words := dict(setup.ruled_out).get(gap.field):
        reason = f"The text names {words}, but no such run can be this fast, or fit. Which {title} was it?"
        return Gap(gap.field, Match(reason=reason))
    return gap
