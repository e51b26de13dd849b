"""What a diagnosis says, about runs and kernels alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from roofwatch.wording import counted

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
# What no ordinary log lets anybody judge; evidence that is lacking; and figures that put the rest in doubt.
UnjudgedKind = Literal["by-design", "missing", "suspect"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """All text is plain and may quote a log, so it is never rendered as markup."""

    rule: str
    severity: Severity
    subject: str  # the set-up or the benchmark
    message: str  # one sentence, with its figures: what the log proves
    next_step: str
    evidence: tuple[str, ...] = ()  # the arithmetic
    likely_cause: str | None = None  # what is only likely
    caveats: tuple[str, ...] = ()  # guesses and unverified figures that it rests on
    caused_by: str | None = None
    lost_s: float | None = None  # measured time beyond the expected, over all its runs
    run_ids: Sequence[str] = ()  # the most typical first
    kernel_ids: Sequence[str] = ()  # the most telling first
    load_ids: Sequence[str] = ()  # the worst first
    interval_ids: Sequence[str] = ()  # one of each server's log


@dataclass(frozen=True)
class Unjudged:
    """Something that no rule could judge, so that silence is not read as health."""

    subject: str
    what: str  # such as "prefill against the roofline"
    needs: str  # a sentence: what is missing and how to give it
    count: int
    kind: UnjudgedKind = "missing"

    def __str__(self) -> str:
        return f"{self.subject}: {self.what} ({counted(self.count, 'measurement')}). {self.needs}"


@dataclass(frozen=True)
class Low:
    """A speed under its 80% range. Only one under the alarm threshold is a finding."""

    subject: str
    message: str
    shortfall: float  # as a share of the range's lower end
