"""How many runs were judged, why the others were not, and which lie below their range."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from estimator.workload import PHASES, Phase
from roofwatch.diagnose.findings import Case, Low, Unjudged, UnjudgedKind
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.runs.run_set import SKIP_REASONS, SkipReason
from roofwatch.diagnose.runs.summary import SetupSummary, Tally
from roofwatch.diagnose.spelling import misspelt_names
from roofwatch.diagnose.verdict import Judgement
from roofwatch.wording import figure, percent, rate, sentence

HEALTHY_LOW_SHARE = 0.1  # so many healthy runs lie below a range that holds 80% of them
NO_RATE = "It has neither a prefill nor a decode rate. Time each phase separately, over several tokens."
NO_PREDICTION = "Nothing could be predicted for its counts of tokens. Check them in the log."


def low_runs(identities: Mapping[int, Identity], tallies: Iterable[Tally]) -> list[Low]:
    """Lists each phase of a set-up that is below its range more often than healthy runs are."""
    judged: dict[tuple[int, Phase], list[Tally]] = defaultdict(list)
    for tally in tallies:
        for phase in tally.judged_phases:
            judged[tally.canonical_setup, phase].append(tally)
    lows = []
    for (_, phase), own in judged.items():
        count, total = sum(one.low_runs[phase] for one in own), sum(one.runs for one in own)
        if count > HEALTHY_LOW_SHARE * total:
            tps, least, most = min((one.lowest[phase] for one in own), key=lambda rates: rates[0] / rates[1])
            shortfall, among = 1 - tps / least, f" in {count:,} of {total:,} runs" * (total > 1)
            message = (
                f"{phase.capitalize()} is {'up to ' * (count > 1)}{percent(shortfall)} below the usual range{among}: "
                f"{rate(tps)}, where {figure(least)} to {figure(most)} is expected."
            )
            lows.append(Low(identities[own[0].identity_id].title, message, shortfall))
    return lows


def unjudged_runs(identities: Mapping[int, Identity], tallies: Sequence[Tally]) -> list[Unjudged]:
    counts: Counter[tuple[str, str, str, UnjudgedKind]] = Counter()
    for tally in tallies:
        identity = identities[tally.identity_id]
        if not tally.has_rate:
            counts[identity.title, "speed", NO_RATE, tally.kind_of(SkipReason.NONE)] += tally.runs
        elif identity.gaps and not tally.judged_phases:
            needs = identity.what_is_missing
            counts[identity.title, "speed against the roofline", needs, "missing"] += tally.runs
        elif not (tally.judged_phases or tally.skip_reasons):
            counts[identity.title, "speed", NO_PREDICTION, "missing"] += tally.runs
        for phase, skip_reason in reversed(tally.skip_reasons.items()):  # decode matters more
            reason, next_step = SKIP_REASONS[skip_reason]
            # Until the names are known, they are all that is lacking.
            kind = "by-design" if identity.gaps else tally.kind_of(skip_reason)
            counts[identity.title, phase, f"{sentence(reason)} {next_step}", kind] += tally.runs
    gaps = [
        Unjudged(subject, what, needs, count, kind) for (subject, what, needs, kind), count in counts.items()
    ]
    return gaps + misspelt_names(
        identities[identity_id] for identity_id in dict.fromkeys(one.identity_id for one in tallies)
    )


def tallies_of(summaries: Iterable[SetupSummary]) -> list[Tally]:
    """The largest come first."""
    tallies = (tally for summary in summaries for tally in summary.tallies)
    return sorted(tallies, key=lambda tally: (-tally.runs, tally.line, tally.identity_id))


def judgement_of_runs(
    identities: Mapping[int, Identity], tallies: Sequence[Tally], cases: Sequence[Case]
) -> Judgement:
    judged = [tally for tally in tallies if tally.judged_phases]
    lacking = (
        identities[tally.identity_id]
        for tally in tallies
        if identities[tally.identity_id].gaps and not tally.judged_phases
    )
    return Judgement(
        totals={"run": sum(tally.runs for tally in tallies)},
        judged=sum(tally.runs for tally in judged),
        flagged_only=sum(tally.runs for tally in tallies if tally.flagged and not tally.judged_phases),
        cases=cases,
        gaps=unjudged_runs(identities, tallies),
        lows=low_runs(identities, judged),
        identities=[identities[one] for one in dict.fromkeys(tally.identity_id for tally in judged)],
        phases=[phase for phase in PHASES if any(phase in tally.judged_phases for tally in judged)],
        names_needed=next((identity.what_is_missing for identity in lacking), ""),
    )
