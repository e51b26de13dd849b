"""A selection of runs: what needs somebody first, then findings, then how each set-up stands."""

from dataclasses import replace
from functools import partial
from typing import Any

from estimator.backends import backend_title
from roofwatch.diagnose.runs.run_set import PhaseName
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.diagnosis import diagnose, unjudged
from roofwatch.lab.queries.judgement import judgement_of
from roofwatch.lab.queries.overview import Overview, overview
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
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
from roofwatch.present.regressions.today import today_blocks
from roofwatch.present.runs.findings import diagnosis_blocks, unjudged_blocks
from roofwatch.present.runs.verdict import verdict_line
from roofwatch.wording import counted

MOST_SETUPS_CHARTED = 15
MOST_SETUPS_LISTED = 200
MOST_FINDINGS_REPORTED = 50


def overview_document(workspace: Workspace, selection: Selection) -> Document:
    summary = overview(workspace, selection)
    blocks: list[Block] = [
        Text(f"Shows {selection.description()}: {totals(summary)}.", muted=True),
        *today_blocks(history_of(Timeline(workspace, selection))),
        *finding_blocks(workspace, selection, MOST_FINDINGS_REPORTED),
    ]
    return Document("Overview", [*blocks, *setup_blocks(workspace, selection)])


def totals(summary: Overview) -> str:
    runs = f"{counted(summary.runs, 'run')} of {counted(summary.setups, 'set-up')}"
    others = {
        "kernel timing": summary.kernels,
        "load test": summary.loads,
        "server interval": summary.intervals,
    }
    parts = [counted(count, noun) for noun, count in others.items() if count]
    return "; ".join(
        [f"{runs}, {summary.flagged_runs:,} of them flagged", *parts] if summary.runs or not parts else parts
    )


def finding_blocks(workspace: Workspace, selection: Selection, most: int) -> list[Block]:
    """The verdict, then the findings. Each is one line until opened, which must say of what."""
    judgement, diagnosis = judgement_of(workspace, selection, most), diagnose(workspace, selection, most)
    judgement = replace(judgement, cases=judgement.alarm[:1] or judgement.cases)  # the rest follow it
    leads = [case.lead for case in judgement.alarm]
    others = [case for case in diagnosis.cases if case.lead not in leads]
    rest = replace(diagnosis, cases=others)
    blocks = [verdict_line(workspace, judgement), *diagnosis_blocks(workspace.store, rest, most - len(leads))]
    subjects = [lead.subject for lead in leads] or [""]
    for place, subject in enumerate(
        [*subjects, *(case.lead.subject for case in others[: most - len(leads)])]
    ):
        if subject and isinstance(card := blocks[place], Card):
            title = card.title if card.title.startswith(subject) else f"{subject}: {card.title}"
            blocks[place] = replace(card, title=title, is_folded=True)
    return [Heading("Findings"), *blocks]


def setup_blocks(workspace: Workspace, selection: Selection) -> list[Block]:
    blocks: list[Block] = []
    for phase, runs in overview(workspace, selection).typical_runs.items():
        if runs:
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
    return [*heading, *blocks, *unjudged_blocks(unjudged(workspace, selection))]


def _named(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Set-ups that share a title get the settings in which they differ."""
    named = []
    for run in runs:
        namesakes = [_setting_words(other) for other in runs if other["title"] == run["title"]]
        own = " ".join(word for word in _setting_words(run) if not all(word in words for words in namesakes))
        named.append(run | {"name": f"{run['title']} ({own})" if own else run["title"]})
    return named


def _setting_words(run: dict[str, Any]) -> list[str]:
    return [*filter(None, [run["runtime"], backend_title(run["backend"])]), *run["settings"].split()]


def _setup_table(phase: PhaseName, runs: list[dict[str, Any]]) -> Table:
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
                run["title"],
                Link("", "run", {"run": run["id"]}),
                *(run[key] for key in ("tps", "expected_tps", "ceiling_tps", "share", "runs", "flagged")),
                " ".join(_setting_words(run)),
            ]
            for run in runs[:MOST_SETUPS_LISTED]
        ],
    )
