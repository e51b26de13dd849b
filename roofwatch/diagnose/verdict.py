"""The one verdict on runs, load tests and kernels. Every medium shows it, and `check`'s gate reads it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from estimator.runtime import runtimes
from estimator.vocabulary.backends import ENGINES
from estimator.workload import PHASES, Phase
from ingest.intake import Skipped
from roofwatch.diagnose.findings import SEVERITIES, Case, Finding, Low, Severity, Unjudged, ranked
from roofwatch.diagnose.identity.identify import GUESSED, Identity, guess_sentence
from roofwatch.wording import counted, sentence

Status = Literal["slow", "low", "normal", "not-judged"]

NOTHING_READ = (
    "No speed was found. Paste the timing lines that end a run, a llama-bench table or a load test."
)
PARTLY = "Partly judged"
LIKE_ITS_FAMILY = "No speed is low for such hardware, but that is no all-clear."
FOR_AN_ALL_CLEAR = (
    "Correct the name, add the device with `roofwatch devices --save`, or mark a run as healthy."
)
# These say that the run is not what it is taken for, so they settle nothing about its speed.
DOUBTING_RULES = ("above-ceiling", "kernel-above-ceiling", "conflicting-identity", "failed-requests")


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """Holds all that a verdict rests on: how much was judged, what was found, and what was left out."""

    totals: Mapping[str, int]  # by the noun of what is counted
    judged: int  # compared with a prediction
    flagged_only: int = 0  # without one
    cases: Sequence[Case]  # the most telling first
    gaps: Sequence[Unjudged]
    lows: Sequence[Low] = ()
    has_low_losers: bool = False  # settings that lost a sweep, and so are not among the lows
    identities: Sequence[Identity] = ()  # of what was judged, or flagged by its settings alone
    phases: Sequence[Phase] = ()  # that were judged in some run
    names_needed: str = ""  # by the most runs
    rankings: Sequence[str] = ()  # of kernels that have rivals
    comparison: Finding | None = None  # that the report itself makes; it is among the cases too
    skipped: Sequence[Skipped] = ()
    warnings: Sequence[tuple[str, int]] = ()  # a log's name, and how many it has

    @property
    def total(self) -> int:
        return sum(self.totals.values())

    @property
    def noun(self) -> str:
        nouns = [noun for noun, count in self.totals.items() if count]
        return nouns[0] if len(nouns) == 1 else "measurement"

    @property
    def alarm(self) -> Sequence[Case]:
        """The cases of the rule to lead with, if any is more than a note."""
        return self._like_cases[0] if self.reaches("warning") else ()

    @property
    def other_cases(self) -> Sequence[Sequence[Case]]:
        return self._like_cases[bool(self.alarm) :]

    @property
    def need(self) -> str:
        """What would let the most be judged. Without the names, mending anything else would settle nothing."""
        is_half_left = 2 * self.judged <= self.total
        lacking = (gap.needs for gap in self.gaps if is_half_left and gap.kind != "by-design")
        return self.names_needed or next(lacking, "")

    def reaches(self, severity: Severity) -> bool:
        return any(SEVERITIES.index(case.severity) >= SEVERITIES.index(severity) for case in self.cases)

    @cached_property
    def _like_cases(self) -> list[list[Case]]:
        """A doubt hides no other alarm, but for one that rests on the very names that are in doubt."""
        misnamed = {case.lead.subject for case in self.cases if case.lead.rule == "conflicting-identity"}

        def place(case: Case) -> tuple[bool, ...]:
            is_unfounded = case.lead.subject in misnamed and case.lead.rule.endswith("below-roofline")
            return (
                case.severity == "info",
                case.lead is self.comparison,
                is_unfounded,
                case.lead.rule in DOUBTING_RULES,
            )

        groups: dict[tuple[str, bool], list[Case]] = defaultdict(list)
        for case in sorted(self.cases, key=place):
            groups[case.lead.rule, case.severity == "info"].append(case)
        return list(groups.values())


@dataclass(frozen=True)
class Verdict:
    status: Status
    label: str  # the words before the headline, with how much was judged
    headline: str
    assumes: Sequence[str]  # the guesses that the status depends on
    missing: Sequence[str]  # the evidence that an all-clear would need


def combined(parts: Sequence[Judgement]) -> Judgement:
    def joined(name: str) -> list[Any]:
        return [one for part in parts for one in getattr(part, name)]

    return Judgement(
        totals=sum((Counter(part.totals) for part in parts), Counter()),
        judged=sum(part.judged for part in parts),
        flagged_only=sum(part.flagged_only for part in parts),
        cases=ranked(joined("cases")),
        has_low_losers=any(part.has_low_losers for part in parts),
        names_needed=next(filter(None, (part.names_needed for part in parts)), ""),
        gaps=joined("gaps"),
        lows=joined("lows"),
        identities=joined("identities"),
        phases=joined("phases"),
        rankings=joined("rankings"),
    )


def with_comparison(judgement: Judgement, comparison: Finding) -> Judgement:
    """It takes the place of the same change as it was found without its labels."""
    others = [
        Case(case.lead, tuple(one for one in case.symptoms if one.rule != comparison.rule))
        for case in judgement.cases
        if case.lead.rule != comparison.rule or case.lead.subject != comparison.subject
    ]
    return replace(judgement, cases=ranked([Case(comparison), *others]), comparison=comparison)


def verdict_of(judgement: Judgement) -> Verdict:
    status, label, headline = _outcome(judgement)
    if (comparison := judgement.comparison) and headline != comparison.message:
        label = (
            label
            if comparison.severity != "info"
            else f"Compared ({counted(judgement.total, judgement.noun)})"
        )
        headline = (
            comparison.message
            if status == "not-judged" and not judgement.alarm
            else f"{comparison.message} {headline}"
        )
    if judgement.alarm:
        assumes = [caveat for finding in judgement.alarm[0].findings for caveat in finding.caveats]
    else:
        doubts = (doubt for identity in judgement.identities for doubt in identity.doubts)
        units = (case.lead.message for case in judgement.cases if case.lead.rule == "assumed-unit")
        assumes = [guess_sentence(judgement.identities), *doubts, *units]
    return Verdict(status, label, headline, list(dict.fromkeys(filter(None, assumes))), _missing(judgement))


def _supposing(judgement: Judgement, message: str) -> str:
    """Puts the guessed names that it depends on first. A cause that a line shows depends on none."""
    identities = judgement.identities
    if judgement.alarm:
        lead = judgement.alarm[0].lead
        rests_on_a_guess = any(caveat.startswith(GUESSED) for caveat in lead.caveats)
        identities = [one for one in identities if rests_on_a_guess and lead.subject.startswith(one.title)]
    suppositions = list(dict.fromkeys(filter(None, (one.supposition for one in identities))))
    if not suppositions:
        return message
    supposition = (
        f"this is {suppositions[0]}" if len(suppositions) == 1 else "the names in the text are right"
    )
    first = message.partition(" ")[0]
    is_software = first.lower() in ENGINES or any(first == runtime.title for runtime in runtimes())
    is_a_word = first.isalpha() and first.istitle() and not is_software
    is_a_name = not is_a_word or message.startswith(tuple(one.title for one in identities))
    return f"If {supposition}, {message if is_a_name else message[0].lower() + message[1:]}"


def _outcome(judgement: Judgement) -> tuple[Status, str, str]:
    judged, total, noun = judgement.judged, judgement.total, judgement.noun
    if judgement.alarm:
        return _alarm_outcome(judgement)
    is_mostly_judged = 2 * judged > total or (judged and not _missing(judgement))
    if suspects := [gap for gap in judgement.gaps if gap.kind == "suspect"]:
        is_some_sound = judged > sum(gap.count for gap in suspects)
        return "not-judged", PARTLY if is_some_sound else _not_judged(total, total, noun), suspects[0].needs
    if misfit := _too_large_for_its_speed(judgement):
        return "not-judged", _not_judged(total, total, noun), misfit
    left_out = _left_out(judgement)
    if judgement.lows:
        label = f"Below the usual range ({judged:,} of {counted(total, noun)} judged)"
        return "low", label, " ".join([_supposing(judgement, _lowest(judgement)), *left_out])
    if not is_mostly_judged:
        if judgement.rankings and noun == "timing":
            return "not-judged", f"Compared ({counted(total, noun)})", judgement.rankings[0]
        return "not-judged", _not_judged(total - judged, total, noun), judgement.need or _nothing(judgement)
    if 2 * sum(one.is_rough for one in judgement.identities) > len(judgement.identities):
        label = f"Roughly judged ({judged:,} of {counted(total, noun)})"
        return "not-judged", label, " ".join([_supposing(judgement, LIKE_ITS_FAMILY), *left_out])
    normal = sentence(_as_expected(judgement))
    supposed = _supposing(judgement, normal)
    if not left_out:
        return "normal", f"Normal ({judged:,} of {counted(total, noun)} judged)", supposed
    parts = (
        [*left_out, f"Otherwise, {_as_expected(judgement)}."] if supposed == normal else [supposed, *left_out]
    )
    return "normal", PARTLY, " ".join(parts)


def _too_large_for_its_speed(judgement: Judgement) -> str | None:
    lead = next((case.lead for case in judgement.cases if case.lead.rule == "does-not-fit"), None)
    if lead and lead.severity == "info":
        return f"{lead.message} Yet it runs as if they fit, so check the names and the number of devices."
    return None


def _alarm_outcome(judgement: Judgement) -> tuple[Status, str, str]:
    lead, total, noun = judgement.alarm[0].lead, judgement.total, judgement.noun
    judged = judgement.judged + judgement.flagged_only
    if lead.rule in DOUBTING_RULES:
        return "not-judged", _not_judged(total, total, noun), lead.message
    if lead.rule == "kernel-crossover":
        return "slow", f"Compared ({counted(total, noun)})", lead.message
    count = f"{judged:,} of {counted(total, noun)} judged" if judged else "the log says so; no speed judged"
    return "slow", f"Slow ({count})", _supposing(judgement, lead.message)


def _not_judged(left: int, total: int, noun: str) -> str:
    return "Not judged" + f" ({f'{left:,} of ' * (left < total)}{counted(total, noun)})" * bool(total)


def _nothing(judgement: Judgement) -> str:
    return "Too little of it could be judged." if judgement.total else NOTHING_READ


def _lowest(judgement: Judgement) -> str:
    lowest = max(judgement.lows, key=lambda low: low.shortfall)
    is_one_of_several = len({identity.title for identity in judgement.identities}) > 1
    return f"{lowest.subject}: " * is_one_of_several + lowest.message


def _left_out(judgement: Judgement) -> list[str]:
    """Says it in sentences that name no file, as a headline is posted in public."""
    left, total = judgement.total - judgement.judged, judgement.total
    whats = {gap.what for gap in judgement.gaps}
    partly = [phase for phase in PHASES if phase in whats and phase in judgement.phases]
    parts: list[str] = [phase for phase in PHASES if phase in whats and phase not in judgement.phases]
    if left:
        parts.append(f"{left:,} of {counted(total, judgement.noun)}")
    elif partly:
        parts.append(f"some {' and '.join(partly)} rates")
    elif not parts:
        parts += sorted(whats)[:1]
    verb = "were" if parts[1:] or left > 1 or (partly and not left) else "was"
    said = [sentence(f"{' and '.join(parts)} {verb} not judged")] if parts else []
    if rough := _rough(judgement):
        whose = (
            f"{next(iter(rough))}, so it was" if len(rough) == 1 else f"{len(rough):,} devices, so each was"
        )
        said.append(f"The catalog lacks {whose} judged only by its family.")
    if judgement.skipped:
        said.append(f"{counted(len(judgement.skipped), 'file')} gave no measurement.")
    if judgement.warnings:
        said.append(f"Reading gave {counted(sum(count for _, count in judgement.warnings), 'warning')}.")
    return said


def _rough(judgement: Judgement) -> dict[str | None, Identity]:
    """Gives, by its device's name, a set-up for each device that is known only by its family."""
    return {one.devices.name: one for one in judgement.identities if one.is_rough}


def _as_expected(judgement: Judgement) -> str:
    if phases := judgement.phases:
        where = "with the best settings" if judgement.has_low_losers else "on this hardware"
        return f"{' and '.join(phases)} {'are' if phases[1:] else 'is'} as fast as expected {where}"
    if judgement.identities:
        return "the server is as fast as expected on this hardware"
    return "no kernel that was judged is far from its roofline, beyond the fixed cost of a call"


def _missing(judgement: Judgement) -> list[str]:
    conflicts = (case.lead for case in judgement.cases if case.lead.rule == "conflicting-identity")
    missing = [
        *(f"{skipped.name}: {skipped.reason}" for skipped in judgement.skipped),
        *(f"{name}: reading it gave {counted(count, 'warning')}." for name, count in judgement.warnings),
        *(str(gap) for gap in judgement.gaps if gap.kind != "by-design"),
        *(f"{finding.subject}: {finding.message}" for finding in conflicts),
        *(f"{one.devices.match.explanation} {FOR_AN_ALL_CLEAR}" for one in _rough(judgement).values()),
        *filter(None, [_too_large_for_its_speed(judgement)]),
    ]
    return missing or ([] if judgement.judged else [_nothing(judgement)])
