"""What a rule is and what it finds. Runs, load tests and kernels share all of this."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Literal, TypeVar, get_args

from estimator.runtime import find_runtime
from estimator.workload import PHASES
from ingest.causes import known_causes
from ingest.records.base import Kind
from roofwatch.wording import counted

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
# What no ordinary log lets anybody judge; evidence that is lacking; and figures that put the rest in doubt.
UnjudgedKind = Literal["by-design", "missing", "suspect"]
SETTING = re.compile(r"\{([a-z-]+)\}")
ONLY_THE_NEWEST = "Only the newest logs are judged in one view. Filter by log or date to see these."


@dataclass(frozen=True, kw_only=True)
class Finding:
    """All text is plain and may quote a log, so it is never rendered as markup."""

    rule: str
    severity: Severity = "warning"
    subject: str  # the set-up or the benchmark
    message: str  # one sentence, with its figures: what the log proves
    next_step: str
    evidence: tuple[str, ...] = ()  # the arithmetic
    likely_cause: str | None = None  # what is only likely
    caveats: tuple[str, ...] = ()  # guesses and unverified figures that it rests on
    caused_by: str | None = None
    lost_s: float | None = None  # measured time beyond the expected, over all its runs
    ids: Mapping[Kind, Sequence[str]] = field(
        default_factory=dict
    )  # what it is about, the most telling first

    def ids_of(self, kind: Kind) -> Sequence[str]:
        return self.ids.get(kind, ())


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


@dataclass(frozen=True)
class Case:
    """A cause with its symptoms folded under it."""

    lead: Finding
    symptoms: tuple[Finding, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (self.lead, *self.symptoms)

    @property
    def severity(self) -> Severity:
        return max((finding.severity for finding in self.findings), key=SEVERITIES.index)

    @property
    def lost_s(self) -> float:
        """The largest, not the sum: a cause and its symptom count the same seconds."""
        return max(finding.lost_s or 0 for finding in self.findings)


Examined_contra = TypeVar("Examined_contra", contravariant=True)
Examined = TypeVar("Examined")


class Rule(ABC, Generic[Examined_contra]):
    """One diagnosis. It examines a set of runs, the load on one server, or kernel timings."""

    name: str
    causes: tuple[str, ...] = ()  # rules that can explain this one, the likeliest first

    @abstractmethod
    def findings(self, examined: Examined_contra, /) -> Iterable[Finding]: ...

    def unjudged(self, examined: Examined_contra, /) -> Iterable[Unjudged]:
        """Lists what it would have judged, had the log said more."""
        return ()

    def explains(self, examined: Examined_contra, /, own: Finding, symptom: "Rule[Any]") -> bool:
        """Says whether its own finding is the cause of that rule's."""
        return own.severity != "info"


def findings_of(rules: Iterable[Rule[Examined]], examined: Examined) -> list[Finding]:
    return [finding for rule in rules for finding in rule.findings(examined)]


def cases_of(findings: Sequence[Finding], rules: Sequence[Rule[Examined]], examined: Examined) -> list[Case]:
    """Folds each finding under the first of its causes that explains it. A rule has one finding for a subject."""
    by_name = {rule.name: rule for rule in reversed(rules)}
    found = {(finding.rule, finding.subject): finding for finding in findings}

    def cause_of(finding: Finding) -> Finding | None:
        symptom = by_name[finding.rule]
        present = filter(None, (found.get((name, finding.subject)) for name in symptom.causes))
        return next((one for one in present if by_name[one.rule].explains(examined, one, symptom)), None)

    causes = {id(finding): cause_of(finding) for finding in findings}
    symptoms: dict[int, list[Finding]] = defaultdict(list)
    for finding in findings:
        if cause := causes[id(finding)]:
            lead = cause
            while deeper := causes[id(lead)]:
                lead = deeper
            # Its own suspicion yields to what was shown.
            symptoms[id(lead)].append(
                replace(finding, caused_by=cause.rule, likely_cause=None, next_step=lead.next_step)
            )
    return [Case(lead, tuple(symptoms[id(lead)])) for lead in findings if not causes[id(lead)]]


def merged(findings: Sequence[Finding]) -> Finding:
    """Makes one finding of several like ones, in the words of the most severe, or else of the first."""
    lead, *others = ordered = sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity))
    if not others:
        return lead
    kinds = dict.fromkeys(kind for finding in ordered for kind in finding.ids)
    return replace(
        lead,
        ids={kind: list(dict.fromkeys(id_ for one in ordered for id_ in one.ids_of(kind))) for kind in kinds},
        lost_s=lead.lost_s and sum(finding.lost_s or 0 for finding in ordered),
        caveats=tuple(dict.fromkeys(caveat for finding in ordered for caveat in finding.caveats)),
    )


def by_rule_and_subject(findings: Iterable[Finding]) -> list[list[Finding]]:
    like: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        like[finding.rule, finding.subject].append(finding)
    return list(like.values())


def ranked(cases: Sequence[Case]) -> list[Case]:
    """A cause that a line shows often has no time put to it, yet goes before what is inferred of its set-up."""
    most_lost_s: dict[str, float] = defaultdict(float)
    for case in cases:
        most_lost_s[case.lead.subject] = max(most_lost_s[case.lead.subject], case.lost_s)
    shown = {cause.rule for cause in known_causes().values() if any(map(cause.explains, PHASES))}

    def rank(case: Case) -> tuple[float, ...]:
        is_shown = case.lead.rule in shown
        stake_s = most_lost_s[case.lead.subject] if is_shown else case.lost_s
        return case.severity == "info", -stake_s, not is_shown, -case.lost_s, -SEVERITIES.index(case.severity)

    return sorted(cases, key=rank)


def advise(
    runtime: str | None, key: str, usual: str, backend: str | None = None, in_use: Collection[str] = ()
) -> str:
    """The runtime's own advice under `key`, else the usual. In either, `{name}` is how it spells that setting.

    What it has under `name backend` goes before what it has under `name`. A clause in square brackets is
    left out if its setting is `in_use` already.
    """
    advice = find_runtime(runtime).advice

    def own(name: str) -> str | None:
        return advice.get(f"{name} {backend}") or advice.get(name)

    text = own(key) or re.sub(
        r"\[(.+?)\]", lambda clause: "" if set(SETTING.findall(clause[1])) & set(in_use) else clause[1], usual
    )
    return SETTING.sub(lambda found: f" ({flags})" if (flags := own(found[1])) else "", text)
