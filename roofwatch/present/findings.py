"""Findings, and what could not be judged."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from ingest.errors import StoreBusy
from ingest.lines import SourceLine
from ingest.records.kinds import INTERVALS, KERNELS, LOADS, RUNS
from roofwatch.diagnose.findings import Case, Finding, Unjudged
from roofwatch.diagnose.measurements import Measurements
from roofwatch.present.document import Block, Bullets, Card, Code, Deferred, Folded, Heading, Link, Text
from roofwatch.wording import counted, duration

MEASUREMENTS_QUOTED = 4
MOST_UNJUDGED_SHOWN = 12
MOST_LIKE_CASES_NAMED = 3
# For each kind: the words of a link to it, its page, and that page's parameter for an id.
PAGES = {
    RUNS: ("Open the run", "run", "run"),
    KERNELS: ("Open the benchmark", "kernels", "kernel"),
    **dict.fromkeys((INTERVALS, LOADS), ("Open it in Serving", "serving", "series")),
}


def case_cards(measured: Measurements, cases: Sequence[Case], with_link: bool = True) -> list[Card]:
    return like_cards(measured, [[case] for case in cases], with_link)


def like_cards(
    measured: Measurements, like_cases: Sequence[Sequence[Case]], with_link: bool = True
) -> list[Card]:
    """One for each group, in the words of its first case."""
    quotes = cache(lambda: quoted_lines(measured, [_quoted_ids(cases[0].lead) for cases in like_cases]))

    def quote(place: int) -> list[Block]:
        return quotes()[place]

    return [_card(cases, partial(quote, place), with_link) for place, cases in enumerate(like_cases)]


def unjudged_blocks(unjudged: Sequence[Unjudged]) -> list[Block]:
    items = list(map(str, unjudged[:MOST_UNJUDGED_SHOWN]))
    if unshown := len(unjudged) - len(items):
        items.append(f"And {unshown:,} more.")
    return [Heading("Not judged"), Bullets(items)] if items else []


def quoted_lines(measured: Measurements, groups_of_ids: Sequence[Sequence[str]]) -> list[list[Block]]:
    """Gives, for each group, the lines that its runs or kernels were read from."""
    try:
        lines = measured.source_lines([id_ for ids in groups_of_ids for id_ in ids])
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
    quotable = (finding.ids_of(kind)[: MEASUREMENTS_QUOTED if kind is KERNELS else 1] for kind in PAGES)
    return next(filter(None, quotable), ())


def _card(cases: Sequence[Case], quote: Callable[[], list[Block]], with_link: bool) -> Card:
    case, lead = cases[0], cases[0].lead
    nouns = {RUNS: "run", KERNELS: "timing", LOADS: "load test"}
    counts = [counted(len(ids), noun) for kind, noun in nouns.items() if (ids := lead.ids_of(kind))]
    # The expected speed allows for a split, so the time beyond it is not what the split costs.
    is_costed = lead.rule != "incomplete-offload"
    lost = [f"{duration(case.lost_s)} longer than expected"] if case.lost_s and is_costed else []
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
        *(assumed if lead.ids_of(KERNELS) else []),
        Folded(
            "Evidence",
            Deferred(
                lambda: [
                    *([Bullets(list(evidence))] if evidence else []),
                    *quote(),
                    *([] if lead.ids_of(KERNELS) else assumed),
                    rules,
                ]
            ),
        ),
    ]
    if with_link and (kind := next(filter(lead.ids_of, PAGES), None)):
        words, page, parameter = PAGES[kind]
        blocks.append(Link(words, page, {parameter: lead.ids[kind][0]}))
    return Card(case.severity, lead.message, blocks)


def _like_cases(findings: Sequence[Finding]) -> list[Block]:
    items = [f"{finding.subject}: {finding.message}" for finding in findings[:MOST_LIKE_CASES_NAMED]]
    if unnamed := len(findings) - len(items):
        items.append(f"And {unnamed:,} more.")
    return [Text("", lead="Likewise:"), Bullets(items)] if items else []
