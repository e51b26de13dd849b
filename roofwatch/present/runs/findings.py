"""Findings, and what could not be judged."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from ingest.store.database import Store, StoreBusy
from ingest.store.texts import SourceLine, source_lines
from roofwatch.diagnose.findings import Finding, Unjudged
from roofwatch.lab.queries.diagnosis import Case, Diagnosis
from roofwatch.present.document import Block, Bullets, Card, Code, Deferred, Folded, Heading, Link, Text
from roofwatch.wording import counted, duration

MEASUREMENTS_QUOTED = 4
MOST_UNJUDGED_SHOWN = 12
MOST_LIKE_CASES_NAMED = 3
QUOTE_WAIT_S = 0.5


def finding_json(finding: Finding) -> dict[str, Any]:
    keys = (
        "rule",
        "severity",
        "subject",
        "message",
        "next_step",
        "caused_by",
        "likely_cause",
        "evidence",
        "caveats",
    )
    return {key: getattr(finding, key) for key in keys}


def diagnosis_blocks(store: Store, diagnosis: Diagnosis, most_cases: int | None = None) -> list[Block]:
    shown = diagnosis.cases[:most_cases]
    blocks: list[Block] = [*case_cards(store, shown)]
    unshown = [
        counted(count, noun)
        for count, noun in (
            (len(diagnosis.cases) - len(shown), "more finding"),
            (diagnosis.setups_left_out, "more flagged set-up"),
        )
        if count
    ]
    if unshown:
        blocks.append(
            Text(f"Not shown: {' and '.join(unshown)}, which cost less time. Filter to see them.", muted=True)
        )
    return blocks


def case_cards(store: Store, cases: Sequence[Case], with_link: bool = True) -> list[Card]:
    return like_cards(store, [[case] for case in cases], with_link)


def like_cards(store: Store, like_cases: Sequence[Sequence[Case]], with_link: bool = True) -> list[Card]:
    """One for each group, in the words of its first case."""
    quotes = cache(lambda: quoted_lines(store, [_quoted_ids(cases[0].lead) for cases in like_cases]))

    def quote(place: int) -> list[Block]:
        return quotes()[place]

    return [_card(cases, partial(quote, place), with_link) for place, cases in enumerate(like_cases)]


def unjudged_blocks(unjudged: Sequence[Unjudged]) -> list[Block]:
    items = list(map(str, unjudged[:MOST_UNJUDGED_SHOWN]))
    if unshown := len(unjudged) - len(items):
        items.append(f"And {unshown:,} more.")
    return [Heading("Not judged"), Bullets(items)] if items else []


def quoted_lines(store: Store, groups_of_ids: Sequence[Sequence[str]]) -> list[list[Block]]:
    """For each group, the lines that its runs or kernels were read from."""
    try:
        lines = source_lines(store, [id_ for ids in groups_of_ids for id_ in ids], QUOTE_WAIT_S)
    except StoreBusy:
        return [
            [Text("The source lines are not shown while the store is busy.", muted=True)]
            for _ in groups_of_ids
        ]
    return [_quote(sorted({line for id_ in ids for line in lines.get(id_, ())})) for ids in groups_of_ids]


def _quote(lines: Sequence[SourceLine]) -> list[Block]:
    by_log: dict[str, list[str]] = {}
    for line in lines:
        by_log.setdefault(line.log_id, [line.log_name]).append(f"{line.number:>6}  {line.text}")
    return [Code(text) for text in by_log.values()]


def _quoted_ids(finding: Finding) -> Sequence[str]:
    return finding.run_ids[:1] or finding.kernel_ids[:MEASUREMENTS_QUOTED] or _served_ids(finding)[:1]


def _served_ids(finding: Finding) -> list[str]:
    return [*finding.interval_ids, *finding.load_ids]


def _card(cases: Sequence[Case], quote: Callable[[], list[Block]], with_link: bool) -> Card:
    case, lead = cases[0], cases[0].lead
    counts = [
        counted(len(ids), noun)
        for ids, noun in ((lead.run_ids, "run"), (lead.kernel_ids, "timing"), (lead.load_ids, "load test"))
        if ids
    ]
    lost = [f"{duration(case.lost_s)} longer than expected"] if case.lost_s else []
    caveats = " ".join(dict.fromkeys(caveat for finding in case.findings for caveat in finding.caveats))
    evidence = dict.fromkeys(line for finding in case.findings for line in finding.evidence)
    assumed = [Text(caveats, lead="Assumptions:", muted=True)] if caveats else []
    rules = Text(", ".join(finding.rule for finding in case.findings), lead="Rules:", muted=True)
    blocks: list[Block] = [
        Text(" · ".join(filter(None, [lead.subject, *counts, *lost])), muted=True),
        *(Text(symptom.message, lead="Effect:") for symptom in case.symptoms),
        *([Text(lead.likely_cause, lead="Likely cause:")] if lead.likely_cause else []),
        Text(lead.next_step, lead="Next step:"),
        *_like_cases([other.lead for other in cases[1:]]),
        # A run's guesses stand under its verdict. A kernel has no such place.
        *(assumed if lead.kernel_ids else []),
        Folded(
            "Evidence",
            Deferred(
                lambda: [
                    *([Bullets(list(evidence))] if evidence else []),
                    *quote(),
                    *([] if lead.kernel_ids else assumed),
                    rules,
                ]
            ),
        ),
    ]
    if with_link and lead.kernel_ids:
        blocks.append(Link("Open the benchmark", "kernels", {"kernel": lead.kernel_ids[0]}))
    elif with_link and lead.run_ids:
        blocks.append(Link("Open the run", "run", {"run": lead.run_ids[0]}))
    elif with_link and (ids := _served_ids(lead)):
        blocks.append(Link("Open it in Serving", "serving", {"series": ids[0]}))
    return Card(case.severity, lead.message, blocks)


def _like_cases(findings: Sequence[Finding]) -> list[Block]:
    items = [f"{finding.subject}: {finding.message}" for finding in findings[:MOST_LIKE_CASES_NAMED]]
    if unnamed := len(findings) - len(items):
        items.append(f"And {unnamed:,} more.")
    return [Text("", lead="Likewise:"), Bullets(items)] if items else []
