"""Joins what a server's log says, what its lines add up to and what load tests measured."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ingest.records.base import log_id_of
from ingest.records.kinds import INTERVALS, LOADS
from roofwatch.diagnose.findings import (
    ONLY_THE_NEWEST,
    Case,
    Unjudged,
    UnjudgedKind,
    by_rule_and_subject,
    cases_of,
    findings_of,
    merged,
    ranked,
)
from roofwatch.diagnose.notices import QuotedNotice
from roofwatch.diagnose.serving.expected import why_it_cannot_fit
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.results import ServingResults
from roofwatch.diagnose.serving.rules import SERVING_RULES, EagerMode, ServerLoad, ThroughputBelowRoofline
from roofwatch.diagnose.serving.servers import ServerLog
from roofwatch.diagnose.spelling import misspelt_names
from roofwatch.diagnose.verdict import Judgement

MINOR_CAUSES = ("untuned-experts", "fallback-kernel", "emulated-format")


def judgement_of_serving(serving: ServingResults) -> Judgement:
    cases = ranked([case for server in _by_setup(serving) for case in _cases(server)])
    alarms = [case.lead for case in cases if case.severity != "info"]
    load_ids = {id_ for alarm in alarms for id_ in alarm.ids_of(LOADS)}
    log_ids = {log_id_of(id_) for alarm in alarms for id_ in alarm.ids_of(INTERVALS)}
    judged = [one for one in serving.counted if one.is_judged]
    return Judgement(
        totals={
            "load test": len(serving.loads),
            "server log": len(serving.untested_servers),
            "measurement": serving.older,
        },
        judged=len(judged),
        flagged_only=sum(not load.is_judged and load.row["id"] in load_ids for load in serving.loads)
        + sum(not one.is_judged and one.row["log_id"] in log_ids for one in serving.untested_servers),
        cases=cases,
        gaps=_unjudged(serving),
        lows=[low for one in serving.all if (low := one.low)],
        identities=[one.identity for one in judged],
    )


def _by_setup(serving: ServingResults) -> Iterator[ServerLoad]:
    """Like set-ups share their findings if their logs show the same causes."""
    members: dict[object, list[LoadTest | ServerLog]] = defaultdict(list)
    notices: dict[object, Sequence[QuotedNotice]] = {}
    for one in serving.all:
        row = one.row
        own = [
            notice
            for notice in serving.notices.get(row["log_id"], ())
            if notice.first_line <= row.get("last_line", row["line"])
            and row["line"] <= (notice.last_line or row["line"])
        ]
        key = (
            one.identity.canonical_setup,
            one.identity.setup.options,
            *sorted({notice.cause for notice in own}),
        )
        members[key].append(one)
        notices.setdefault(key, own)
    for shared, like in members.items():
        loads = [one for one in like if isinstance(one, LoadTest)]
        logs = [one for one in like if isinstance(one, ServerLog)]
        ids = {LOADS: [one.row["id"] for one in loads], INTERVALS: [one.row["id"] for one in logs]}
        yield ServerLoad(like[0].identity.title, notices[shared], ids, like[0].identity.setup, loads, logs)


def _cases(server: ServerLoad) -> list[Case]:
    found = {}
    for like in by_rule_and_subject(findings_of(SERVING_RULES, server)):
        # The figures and the log's own line back each other up.
        joined = merged(like)
        evidence = dict.fromkeys(line for finding in (joined, *like) for line in finding.evidence)
        found[joined.rule] = replace(joined, evidence=tuple(evidence))
    slow = found.get(ThroughputBelowRoofline.name)
    is_judged = all(one.is_judged for one in server.loads or server.logs)
    # Launching kernels one by one does not make any GPU slower than the slowest.
    is_beyond_it = slow and not (server.loads or server.logs)[0].identity.deployments
    if EagerMode.name in found and (is_beyond_it or (is_judged and not slow)):
        found[EagerMode.name] = replace(found[EagerMode.name], severity="info")
    if slow and (minor := next((found[rule] for rule in MINOR_CAUSES if rule in found), None)):
        found[slow.rule] = replace(slow, likely_cause=minor.message)
    return cases_of(list(found.values()), SERVING_RULES, server)


def _unjudged(serving: ServingResults) -> list[Unjudged]:
    counts: Counter[tuple[str, str, UnjudgedKind]] = Counter()
    is_tested = any(load.is_judged for load in serving.loads)
    for one in serving.counted:
        title = one.identity.title
        if one.suspicion and not one.identity.gaps:
            counts[title, one.suspicion, "suspect"] += 1
        elif not one.is_judged:
            needs = one.skip_reason or one.identity.what_is_missing or why_it_cannot_fit(one.identity)
            is_covered = isinstance(one, ServerLog) and one.skip_reason and (is_tested or one.row["watched"])
            counts[title, needs, "by-design" if is_covered else "missing"] += 1
    if serving.older:
        counts["Older logs", ONLY_THE_NEWEST, "missing"] = serving.older
    return misspelt_names(one.identity for one in serving.counted) + [
        Unjudged(subject, "speed under load", needs, count, kind)
        for (subject, needs, kind), count in counts.most_common()
    ]
