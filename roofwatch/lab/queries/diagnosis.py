"""The findings of a view, and what in it could not be judged."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ingest.store.record_ids import log_id_of
from roofwatch.diagnose.findings import SEVERITIES, Finding, Severity, Unjudged, UnjudgedKind
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.identity.spelling import misspelt_names
from roofwatch.diagnose.kernels import diagnose_kernels, unjudged_kernels
from roofwatch.diagnose.kernels.study import study_of
from roofwatch.diagnose.runs.rules import RULES, SHOWN_CAUSES
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.rules.known_cause import findings_without_runs
from roofwatch.diagnose.runs.run_set import SKIP_REASONS, Mask, RowIndexes, RunSet, SkipReason
from roofwatch.diagnose.serving.diagnosis import serving_findings
from roofwatch.diagnose.serving.expected import why_it_cannot_fit
from roofwatch.diagnose.serving.served import ServingResults, served_in
from roofwatch.diagnose.serving.servers import ServerLog
from roofwatch.diagnose.sweeps.swept import swept_settings
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.counts import run_counts
from roofwatch.lab.queries.coverage import Tally, tallies_in
from roofwatch.lab.queries.records import notices_without_runs
from roofwatch.lab.regressions.peers import slower_machines
from roofwatch.lab.selection import Selection
from roofwatch.wording import FIELD_TITLES, sentence

NO_RATE = "It has neither a prefill nor a decode rate. Time each phase separately, over several tokens."
NO_PREDICTION = "Nothing could be predicted for its counts of tokens. Check them in the log."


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


@dataclass(frozen=True)
class Diagnosis:
    cases: Sequence[Case]  # alarms first, then by the time that they cost
    setups_left_out: int = 0

    @property
    def findings(self) -> list[Finding]:
        return [finding for case in self.cases for finding in case.findings]


def diagnose(workspace: Workspace, selection: Selection, most_setups: int | None = None) -> Diagnosis:
    return workspace.remembered(
        ("diagnosis", selection, most_setups), lambda: _diagnose(workspace, selection, most_setups)
    )


def cases_of(identity_id: RunSet, in_view: Mask) -> list[Case]:
    """Of a identity_id from the workspace."""
    fired: dict[str, Mask] = defaultdict(identity_id.no_runs)
    for names in set(identity_id.columns["rules"][in_view].tolist()):
        for name in names.split():
            fired[name] |= in_view & (identity_id.columns["rules"] == names)
    lead_of: dict[str, str] = {}
    families: dict[str, list[Finding]] = defaultdict(list)
    for rule in [rule for rule in RULES if rule.name in fired]:
        rows = np.flatnonzero(fired[rule.name])
        alarms = rows[rule.alarms(identity_id, fired[rule.name])[rows]]
        rows = alarms if alarms.size else rows
        claim = rule.explain(identity_id, rows)
        cause = _cause_of(rule, identity_id, fired, rows)
        lead_of[rule.name] = lead_of[cause] if cause else rule.name
        ids = identity_id.columns["id"][[claim.row, *rows[rows != claim.row]]].tolist()
        fields = {name: value for name, value in vars(claim).items() if name != "row"}
        fields["severity"] = claim.severity if alarms.size else "info"
        if cause:  # its own suspicion yields to what was shown
            fields |= {"likely_cause": None, "next_step": families[lead_of[cause]][0].next_step}
        finding = Finding(
            rule=rule.name, subject=identity_id.identity.title, caused_by=cause, run_ids=ids, **fields
        )
        families[lead_of[rule.name]].append(finding)
    return ranked([Case(lead, tuple(symptoms)) for lead, *symptoms in families.values()])


def _cause_of(
    symptom: RunRule, identity_id: RunSet, fired: Mapping[str, Mask], rows: RowIndexes
) -> str | None:
    """The likeliest rule that accounts for most of these runs."""
    rules = {rule.name: rule for rule in RULES}
    for name in filter(fired.__contains__, symptom.causes):
        if rules[name].accounts_for(identity_id, fired[name], symptom.phase_name)[rows].mean() > 0.5:
            return name
    return None


def served_cases(served: ServingResults) -> list[Case]:
    return ranked([Case(lead, tuple(symptoms)) for lead, *symptoms in serving_findings(served)])


def ranked(cases: list[Case]) -> list[Case]:
    """A cause that a line shows often has no time put to it, yet goes before what is inferred of its set-up."""
    most_lost_s: dict[str, float] = defaultdict(float)
    for case in cases:
        most_lost_s[case.lead.subject] = max(most_lost_s[case.lead.subject], case.lost_s)

    def rank(case: Case) -> tuple[float, ...]:
        is_shown = case.lead.rule in SHOWN_CAUSES
        stake_s = most_lost_s[case.lead.subject] if is_shown else case.lost_s
        return case.severity == "info", -stake_s, not is_shown, -case.lost_s, -SEVERITIES.index(case.severity)

    return sorted(cases, key=rank)


def unjudged(workspace: Workspace, selection: Selection, newest_only: bool = True) -> list[Unjudged]:
    """What concerns the most runs comes first. `newest_only` bounds the kernel timings that are looked at."""
    return workspace.remembered(
        ("unjudged", selection, newest_only), lambda: _unjudged(workspace, selection, newest_only)
    )


def _unjudged(workspace: Workspace, selection: Selection, newest_only: bool) -> list[Unjudged]:
    return [
        *unjudged_runs(workspace, tallies_in(workspace, selection)),
        *unjudged_served(served_in(workspace, selection, newest_only)),
        *unjudged_kernels(study_of(workspace, selection, newest_only)),
    ]


def unjudged_runs(workspace: Workspace, tallies: Sequence[Tally]) -> list[Unjudged]:
    counts: Counter[tuple[str, str, str, UnjudgedKind]] = Counter()
    for tally in tallies:
        identity = workspace.identities[tally.identity_id]
        if not tally.has_rate:
            counts[identity.title, "speed", NO_RATE, tally.kind_of(SkipReason.NONE)] += tally.runs
        elif identity.gaps:
            needs = what_is_missing(identity)
            counts[identity.title, "speed against the roofline", needs, "missing"] += tally.runs
        elif not (tally.judged_phases or tally.doubts):
            counts[identity.title, "speed", NO_PREDICTION, "missing"] += tally.runs
        for phase, doubt in reversed(tally.doubts.items()):  # decode matters more
            reason, next_step = SKIP_REASONS[doubt]
            # Until the names are known, they are all that is lacking.
            kind = "by-design" if identity.gaps else tally.kind_of(doubt)
            counts[identity.title, phase, f"{sentence(reason)} {next_step}", kind] += tally.runs
    gaps = [
        Unjudged(subject, what, needs, count, kind) for (subject, what, needs, kind), count in counts.items()
    ]
    return gaps + misspelt_names(
        workspace.identities[identity_id] for identity_id in dict.fromkeys(one.identity_id for one in tallies)
    )


def unjudged_served(served: ServingResults) -> list[Unjudged]:
    counts: Counter[tuple[str, str, UnjudgedKind]] = Counter()
    is_tested = any(load.is_judged for load in served.loads)
    for one in served.counted:
        title = one.identity.title
        if one.suspicion and not one.identity.gaps:
            counts[title, one.suspicion, "suspect"] += 1
        elif not one.is_judged:
            needs = one.skip_reason or what_is_missing(one.identity) or why_it_cannot_fit(one.identity)
            is_covered = is_tested and isinstance(one, ServerLog) and one.skip_reason
            counts[title, needs, "by-design" if is_covered else "missing"] += 1
    if served.older:
        needs = "Only the newest logs are judged in one view. Filter by log or date to see these."
        counts["Older logs", needs, "missing"] = served.older
    return misspelt_names(one.identity for one in served.counted) + [
        Unjudged(subject, "speed under load", needs, count, kind)
        for (subject, needs, kind), count in counts.most_common()
    ]


def what_is_missing(identity: Identity) -> str:
    unnamed = [
        gap.field
        for gap in identity.gaps
        if gap.field and (not gap.reason or (gap.match and gap.match.choices))
    ]
    reasons = [gap.reason_with_nearest for gap in identity.gaps if gap.reason]
    if unnamed:
        names = ", ".join(FIELD_TITLES[field].lower() for field in unnamed)
        reasons.insert(0, f"Which {' and '.join(names.rsplit(', ', 1))} was it?")
    return " ".join(reasons)


def _diagnose(workspace: Workspace, selection: Selection, most_setups: int | None) -> Diagnosis:
    counted, values = run_counts(selection)
    flagged = workspace.rows(
        f"""SELECT identity_id, list(DISTINCT log_id) AS log_ids FROM {counted} WHERE has_fired GROUP BY identity_id
            ORDER BY NOT bool_or(flagged), round(sum(lost_s), 3) DESC, sum(runs) DESC, identity_id""",
        values,
    )
    keys = [row["identity_id"] for row in flagged[:most_setups]]
    log_ids = {log_id for row in flagged[:most_setups] for log_id in row["log_ids"]}
    of_runs = partial(_cases_of_runs, workspace, selection, keys, log_ids)
    if selection == Selection():  # worth holding across a push
        cases = [*workspace.versioned(("cases", most_setups), (keys, workspace.version_of(log_ids)), of_runs)]
    else:
        cases = of_runs()
    cases += map(Case, _findings_without_runs(workspace, selection))
    cases += map(Case, diagnose_kernels(study_of(workspace, selection, newest_only=most_setups is not None)))
    served = served_in(workspace, selection, newest_only=most_setups is not None)
    cases += served_cases(served)
    cases += map(Case, slower_machines(workspace, selection))
    return Diagnosis(ranked(cases), len(flagged) - len(keys))


def _cases_of_runs(
    workspace: Workspace, selection: Selection, keys: list[int], log_ids: set[str]
) -> list[Case]:
    condition, parameters = selection.sql()
    extra_sql = f"canonical_setup, coalesce({condition}, false) AS in_view"
    swept = swept_settings(workspace, log_ids) if log_ids else {}
    like_cases: dict[tuple[object, ...], list[Case]] = defaultdict(list)
    for identity_id in workspace.run_sets(keys, log_ids, extra_sql, parameters):
        for case in cases_of(identity_id, identity_id.columns["in_view"]):
            if own := swept.get((log_id_of(case.lead.run_ids[0]), identity_id.columns["identity_id"][0])):
                case = Case(own.applied_to(case.lead), tuple(map(own.applied_to, case.symptoms)))
            # A claim about settings is the same claim only if its words are.
            claims = [
                (found.rule, found.severity, found.lost_s is None and found.message)
                for found in case.findings
            ]
            like_cases[identity_id.columns["canonical_setup"][0], *claims].append(case)
    return [_merged(ranked(canonical_setup)) for canonical_setup in like_cases.values()]


def _findings_without_runs(workspace: Workspace, selection: Selection) -> list[Finding]:
    by_log = notices_without_runs(workspace, selection)
    subject = workspace.log_name(next(iter(by_log))) if len(by_log) == 1 else f"{len(by_log):,} logs"
    return findings_without_runs([notice for notices in by_log.values() for notice in notices], subject)


def _merged(cases: list[Case]) -> Case:
    """One case, in the first one's words, for the same findings on similar runs of several logs."""
    lead, *symptoms = (
        replace(
            same[0],
            run_ids=[run_id for finding in same for run_id in finding.run_ids],
            lost_s=same[0].lost_s and sum(finding.lost_s or 0 for finding in same),
            caveats=tuple(dict.fromkeys(caveat for finding in same for caveat in finding.caveats)),
        )
        for same in zip(*(case.findings for case in cases), strict=True)
    )
    return Case(lead, tuple(symptoms))
