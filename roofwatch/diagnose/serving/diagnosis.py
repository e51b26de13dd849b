"""Joins what a server's log says, what its lines add up to and what load tests measured."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from roofwatch.diagnose.findings import SEVERITIES, Finding
from roofwatch.diagnose.notices import QuotedNotice
from roofwatch.diagnose.runs.rules.known_cause import findings_without_runs
from roofwatch.diagnose.serving.load_findings import load_findings
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.served import ServingResults
from roofwatch.diagnose.serving.server_findings import server_findings
from roofwatch.diagnose.serving.servers import ServerLog

SLOW = "throughput-below-roofline"
# What can explain each symptom, the likeliest first.
CAUSES = {
    "queueing": ("kv-cache-full",),
    SLOW: ("weights-offloaded", "eager-mode", "kv-cache-full"),
    "falls-behind": ("kv-cache-full", "queueing", "weights-offloaded", "eager-mode", SLOW),
}
MINOR_CAUSES = ("untuned-experts", "fallback-kernel", "emulated-format")


def serving_findings(served: ServingResults) -> list[list[Finding]]:
    """Each cause with its symptoms after it. Like set-ups share them if their logs show the same causes."""
    groups: dict[object, list[LoadTest | ServerLog]] = defaultdict(list)
    notices: dict[object, Sequence[QuotedNotice]] = {}
    for one in served.all:
        row = one.row
        own = [
            notice
            for notice in served.notices.get(row["log_id"], ())
            if notice.first_line <= row.get("last_line", row["line"])
            and row["line"] <= (notice.last_line or row["line"])
        ]
        key = (row["canonical_setup"], *sorted({notice.cause for notice in own}))
        groups[key].append(one)
        notices.setdefault(key, own)
    return [family for key, group in groups.items() for family in _families(_by_rule(group, notices[key]))]


def _by_rule(group: Sequence[LoadTest | ServerLog], notices: Sequence[QuotedNotice]) -> dict[str, Finding]:
    loads = [one for one in group if isinstance(one, LoadTest)]
    servers = [one for one in group if isinstance(one, ServerLog)]
    load_ids, interval_ids = [one.row["id"] for one in loads], [one.row["id"] for one in servers]
    noticed = findings_without_runs(notices, group[0].identity.title)
    found: dict[str, Finding] = {}
    for finding in (
        *load_findings(loads),
        *(finding for server in servers for finding in server_findings(server)),
        *(replace(finding, load_ids=load_ids, interval_ids=interval_ids) for finding in noticed),
    ):
        found[finding.rule] = _joined(found[finding.rule], finding) if finding.rule in found else finding
    is_healthy = SLOW not in found and all(one.is_judged for one in loads or servers)
    if is_healthy and "eager-mode" in found:
        found["eager-mode"] = replace(found["eager-mode"], severity="info")
    if SLOW in found and (minor := next((found[rule] for rule in MINOR_CAUSES if rule in found), None)):
        found[SLOW] = replace(found[SLOW], likely_cause=minor.message)
    return found


def _joined(one: Finding, other: Finding) -> Finding:
    """In the words of the more severe, else of the first."""
    lead, rest = sorted((one, other), key=lambda finding: -SEVERITIES.index(finding.severity))
    return replace(
        lead,
        evidence=tuple(dict.fromkeys((*lead.evidence, *rest.evidence))),
        load_ids=list(dict.fromkeys((*lead.load_ids, *rest.load_ids))),
        interval_ids=list(dict.fromkeys((*lead.interval_ids, *rest.interval_ids))),
    )


def _families(found: dict[str, Finding]) -> list[list[Finding]]:
    families = {rule: [finding] for rule, finding in found.items()}
    for rule, causes in CAUSES.items():
        cause = next((one for one in causes if one in found and found[one].severity != "info"), None)
        if cause and rule in found:
            families[cause].append(replace(families.pop(rule)[0], caused_by=cause))
    return list(families.values())
