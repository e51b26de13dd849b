"""The one verdict on a judgement. Every medium shows this object, and `check`'s gate reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from roofwatch.diagnose.identity.identify import guess_sentence
from roofwatch.diagnose.runs.run_set import PHASES
from roofwatch.lab.queries.judgement import DOUBTING_RULES, Judgement
from roofwatch.wording import counted, sentence

Status = Literal["slow", "low", "normal", "not-judged"]

NOTHING_READ = (
    "No speed was found. Paste the timing lines that end a run, a llama-bench table or a load test."
)
PARTLY = "Partly judged"


@dataclass(frozen=True)
class Verdict:
    status: Status
    label: str  # the words before the headline, with how much was judged
    headline: str
    assumes: Sequence[str]  # the guesses that the status depends on
    missing: Sequence[str]  # the evidence that an all-clear would need


def verdict_of(judgement: Judgement) -> Verdict:
    status, label, headline = _outcome(judgement)
    if judgement.alarm:
        assumes = [caveat for finding in judgement.alarm[0].findings for caveat in finding.caveats]
    else:
        doubts = (doubt for identity in judgement.identities for doubt in identity.doubts)
        assumes = [guess_sentence(judgement.identities), *doubts]
    return Verdict(status, label, headline, list(dict.fromkeys(filter(None, assumes))), _missing(judgement))


def _outcome(judgement: Judgement) -> tuple[Status, str, str]:
    judged, total, noun = judgement.judged, judgement.total, judgement.noun
    if judgement.alarm:
        return _alarm_outcome(judgement)
    is_mostly_judged = 2 * judged > total or (judged and not _missing(judgement))
    if suspects := [gap for gap in judgement.gaps if gap.kind == "suspect"]:
        is_some_sound = judged > sum(gap.count for gap in suspects)
        return "not-judged", PARTLY if is_some_sound else _not_judged(total, total, noun), suspects[0].needs
    left_out = _left_out(judgement)
    if judgement.lows:
        label = f"Below the usual range ({judged:,} of {counted(total, noun)} judged)"
        return "low", label, " ".join([_lowest(judgement), *left_out])
    if not is_mostly_judged:
        if judgement.rankings and noun == "timing":
            return "not-judged", f"Compared ({counted(total, noun)})", judgement.rankings[0]
        return "not-judged", _not_judged(total - judged, total, noun), judgement.need or _nothing(judgement)
    if left_out:
        return "normal", PARTLY, " ".join([*left_out, f"Otherwise, {_as_expected(judgement)}."])
    return (
        "normal",
        f"Normal ({judged:,} of {counted(total, noun)} judged)",
        sentence(_as_expected(judgement)),
    )


def _alarm_outcome(judgement: Judgement) -> tuple[Status, str, str]:
    lead, total, noun = judgement.alarm[0].lead, judgement.total, judgement.noun
    judged = judgement.judged + judgement.flagged_only
    if lead.rule in DOUBTING_RULES:
        return "not-judged", _not_judged(total, total, noun), lead.message
    if lead.rule == "kernel-crossover":
        return "slow", f"Compared ({counted(total, noun)})", lead.message
    count = f"{judged:,} of {counted(total, noun)} judged" if judged else "the log says so; no speed judged"
    return "slow", f"Slow ({count})", lead.message


def _not_judged(left: int, total: int, noun: str) -> str:
    return "Not judged" + f" ({f'{left:,} of ' * (left < total)}{counted(total, noun)})" * bool(total)


def _nothing(judgement: Judgement) -> str:
    return "Too little of it could be judged." if judgement.total else NOTHING_READ


def _lowest(judgement: Judgement) -> str:
    lowest = max(judgement.lows, key=lambda low: low.shortfall)
    is_one_of_several = len({identity.title for identity in judgement.identities}) > 1
    return f"{lowest.subject}: " * is_one_of_several + lowest.message


def _left_out(judgement: Judgement) -> list[str]:
    """In sentences that name no file, as a headline is posted in public."""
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
    if judgement.skipped:
        said.append(f"{counted(len(judgement.skipped), 'file')} gave no measurement.")
    if judgement.warnings:
        said.append(f"Reading gave {counted(sum(count for _, count in judgement.warnings), 'warning')}.")
    return said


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
    ]
    return missing or ([] if judgement.judged else [_nothing(judgement)])
