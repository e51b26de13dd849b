"""A selection of stored logs: what needs somebody first, then findings, then how each set-up stands."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from estimator.workload import PHASES, Phase
from ingest.records.arrays import Row
from ingest.records.kinds import INTERVALS, KERNELS, LOADS, RUNS
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.diagnose.findings import Case
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.runs.summary import TypicalRun
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.sides import two_folders
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import diagnosis_of
from roofwatch.present.charts.overview import speeds_chart
from roofwatch.present.document import (
    Block,
    Card,
    Chart,
    Column,
    Document,
    Folded,
    Heading,
    Link,
    Table,
    Text,
)
from roofwatch.present.findings import case_cards, unjudged_blocks
from roofwatch.present.kernels.benchmarks import kernel_blocks
from roofwatch.present.records import differing_settings, setting_words
from roofwatch.present.regressions.history import history_charts
from roofwatch.present.regressions.today import today_blocks
from roofwatch.present.serving.details import serving_blocks
from roofwatch.present.verdict import verdict_line
from roofwatch.wording import counted, percent

MOST_GAPS = 6
MOST_SETUPS_CHARTED = 15
MOST_SETUPS_LISTED = 200


def overview_document(workspace: Workspace, selection: Selection) -> Document:
    diagnosis = diagnosis_of(workspace, selection)
    blocks: list[Block] = [
        Text(f"Shows {selection.description()}: {totals(diagnosis)}.", muted=True),
        *today_blocks(history_of(Timeline(workspace, selection)), gap_blocks(diagnosis)),
        *finding_blocks(diagnosis),
    ]
    return Document("Overview", [*blocks, *setup_blocks(diagnosis)])


def totals(diagnosis: Diagnosis) -> str:
    counts, flagged = diagnosis.counts, sum(tally.runs for tally in diagnosis.tallies if tally.flagged)
    runs = f"{counted(counts[RUNS], 'run')} of {counted(len(diagnosis.summaries), 'set-up')}"
    nouns = {KERNELS: "kernel timing", LOADS: "load test", INTERVALS: "server interval"}
    parts = [counted(counts[kind], noun) for kind, noun in nouns.items() if counts[kind]]
    return "; ".join([f"{runs}, {flagged:,} of them flagged", *parts] if counts[RUNS] or not parts else parts)


def finding_blocks(diagnosis: Diagnosis) -> list[Block]:
    """Gives the verdict, then the findings. Each is one line until it is opened, and says what it is about."""
    judgement = diagnosis.judgement
    first = judgement.alarm[:1]
    others = [case for case in judgement.cases if case not in first]
    shown = others[: diagnosis.most_setups and diagnosis.most_setups - len(first)]
    verdict = verdict_line(diagnosis, replace(judgement, cases=first or judgement.cases))
    cards = [
        _about(first[0], verdict) if first else verdict,
        *map(_about, shown, case_cards(diagnosis.measured, shown)),
    ]
    left_out = {"more finding": len(others) - len(shown), "more flagged set-up": diagnosis.setups_left_out}
    unshown = " and ".join(counted(own, noun) for noun, own in left_out.items() if own)
    note = Text(f"Not shown: {unshown}, which cost less time. Filter to see them.", muted=True)
    return [Heading("Findings"), *cards, *([note] if unshown else [])]


def _about(case: Case, card: Card) -> Card:
    subject = case.lead.subject
    return replace(
        card,
        title=card.title if card.title.startswith(subject) else f"{subject}: {card.title}",
        is_folded=True,
    )


def gap_blocks(diagnosis: Diagnosis) -> list[Block]:
    """Draws the set-ups that lie furthest under their expected speed, in either phase."""
    identities = diagnosis.measured.identities
    predicted = [(run, phase) for phase in PHASES for run in diagnosis.typical_runs(phase) if run.share]
    if not predicted:
        return []
    predicted.sort(key=lambda pair: pair[0].share or 0)
    lowest: dict[str, Row] = {}  # one row for all of a sweep's settings
    for run, phase in predicted:
        name = f"{phase.capitalize()} of {identities[run.identity_id].title}"
        lowest.setdefault(name, {**run.speeds, "name": f"{percent(run.share)} · {name}"})
    low = {
        run.identity_id
        for run, _ in predicted
        if (run.speeds["tps"] or 0) < (run.speeds["expected_low_tps"] or 0)
    }
    total = counted(len({run.identity_id for run, _ in predicted}), "predicted set-up")
    lead = f"{len(low):,} of {total} {'is' if len(low) == 1 else 'are'}" if low else f"None of {total} is"
    return [
        Text("The lowest, as a share of the expected speed:", lead=f"{lead} under the expected range."),
        Chart(
            "The largest gaps to the roofline", partial(speeds_chart, list(lowest.values())[:MOST_GAPS], "")
        ),
    ]


def setup_blocks(diagnosis: Diagnosis) -> list[Block]:
    blocks: list[Block] = []
    identities = diagnosis.measured.identities
    for phase in PHASES:
        if runs := [(run, identities[run.identity_id]) for run in diagnosis.typical_runs(phase)]:
            title = phase.capitalize()
            charted = _named(runs[:MOST_SETUPS_CHARTED])
            blocks.append(Chart(f"{title} beside its prediction", partial(speeds_chart, charted, title)))
            blocks.append(Folded(f"{title}: the figures of each set-up", [_setup_table(phase, runs)]))
    note = (
        "Each set-up shows its typical run, the one with the median share of its expected speed. The lowest "
        f"come first: up to {MOST_SETUPS_CHARTED} in a chart and {MOST_SETUPS_LISTED} in a table."
    )
    heading: list[Block] = (
        [Heading("Measured, expected and ceiling"), Text(note, muted=True)] if blocks else []
    )
    return [*heading, *blocks, *unjudged_blocks(diagnosis.judgement.gaps)]


def _named(runs: Sequence[tuple[TypicalRun, Identity]]) -> list[Row]:
    """Set-ups that share a title get the settings in which they differ."""
    named = []
    for run, identity in runs:
        own, *_ = differing_settings(
            [identity, *(other for _, other in runs if other.title == identity.title)]
        )
        named.append({**run.speeds, "name": f"{identity.title} ({own})" if own else identity.title})
    return named


def _setup_table(phase: Phase, runs: Sequence[tuple[TypicalRun, Identity]]) -> Table:
    return Table(
        phase,
        [
            Column("Set-up"),
            Column("Run", "link"),
            Column("Measured (tokens/s)", "figure"),
            Column("Expected (tokens/s)", "figure"),
            Column("Ceiling (tokens/s)", "figure"),
            Column("Of expected", "percent"),
            Column("Runs", "count"),
            Column("Flagged", "count"),
            Column("Settings"),
        ],
        [
            [
                identity.title,
                Link("", "run", {"run": run.id}),
                *(run.speeds[key] for key in ("tps", "expected_tps", "ceiling_tps")),
                *(run.share, run.runs, run.flagged, " ".join(setting_words(identity))),
            ]
            for run, identity in runs[:MOST_SETUPS_LISTED]
        ],
    )


def snapshot_document(workspace: Workspace, selection: Selection) -> Document:
    overview, diagnosis = overview_document(workspace, selection).blocks, diagnosis_of(workspace, selection)
    history = history_of(Timeline(workspace, selection))
    charts = [Heading("History"), *history_charts(history)] if history.searched else []
    return Document(
        "Snapshot",
        [*overview, *charts, *serving_blocks(diagnosis), *kernel_blocks(diagnosis)],
    )


def onward_links(workspace: Workspace, selection: Selection) -> list[Link]:
    counts, sides = diagnosis_of(workspace, selection).counts, two_folders(workspace, selection.log)
    pages = (
        (counts[RUNS], "Overview", "overview"),
        (counts[KERNELS], "Kernels", "kernels"),
        (counts[LOADS] + counts[INTERVALS], "Serving", "serving"),
    )
    return [
        *([Link("Compare the two folders", "compare", sides)] if sides else []),
        *(
            Link(f"{title} of these logs", page, selection.parameters())
            for count, title, page in pages
            if count
        ),
    ]
