"""The first answer about logs that have just come in."""

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.diagnosis import diagnose, unjudged
from dashboard.analysis.queries.overview import overview
from dashboard.analysis.queries.run_detail import run_detail, runs_near
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.regressions.sides import two_folders
from dashboard.reports.document import Block, Heading, Link
from dashboard.reports.logs.stored import measurement_tables
from dashboard.reports.runs.findings import diagnosis_blocks, unjudged_blocks
from dashboard.reports.runs.verdict import verdict_card

MOST_VERDICTS = 4
MOST_FINDINGS = 10


def arrival_blocks(workspace: Workspace, selection: Selection) -> list[Block]:
    blocks: list[Block] = []
    summary = overview(workspace, selection)
    if sides := two_folders(workspace, selection.log):
        blocks.append(Link("Compare the two folders", "compare", sides))
    if summary.runs <= MOST_VERDICTS:
        details = (run_detail(workspace, run["id"], selection) for run in runs_near(workspace, selection)[0])
        # Without a prediction, a verdict would only push the findings down.
        blocks += [verdict_card(one, with_link=True) for one in details if one and one.identity.deployment]
    diagnosis = diagnose(workspace, selection, MOST_FINDINGS)
    blocks += [Heading("Findings"), *diagnosis_blocks(workspace.store, diagnosis, MOST_FINDINGS)]
    blocks += unjudged_blocks(unjudged(workspace, selection))
    blocks += [Heading("What was read"), *measurement_tables(workspace, selection)]
    for count, title, page in (
        (summary.runs, "Overview", "overview"),
        (summary.kernels, "Kernels", "kernels"),
    ):
        if count:
            blocks.append(Link(f"{title} of these logs", page, selection.parameters()))
    return blocks
