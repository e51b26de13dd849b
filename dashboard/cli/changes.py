"""roofwatch changes and roofwatch triage"""

from typing import Annotated

from typer import Argument, Option

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.filter_flags import selection_of
from dashboard.analysis.regressions.history import history_of
from dashboard.analysis.regressions.timeline import Order, Timeline
from dashboard.analysis.wording import counted
from dashboard.cli import options
from dashboard.cli.output import answer, show
from dashboard.reports import document as doc
from dashboard.reports.regressions.history import history_document
from dashboard.user_data.marks import Status, save_marks

By = Annotated[Order, Option("--by", help="How runs are lined up.")]


@options.with_flag_groups
def changes(
    order: By = "time",
    *,
    filters: options.FilterFlags,
    as_json: options.Json = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """List the steps in the stored history, worst first."""
    workspace = Workspace.of(options.existing_store(db))
    selection = selection_of(workspace, **vars(filters))
    history = history_of(Timeline(workspace, selection, order))
    answer(lambda: history_document(history), history.json, as_json, as_markdown, html_file)


def triage(
    status: Annotated[Status, Argument(help="open takes an earlier mark back.")],
    steps: Annotated[
        list[str],
        Argument(metavar="STEP...", help="An id from `roofwatch changes`, or a commit for all its steps."),
    ],
    note: Annotated[str | None, Option(help="Why, or where the fix is. Without it, notes stay.")] = None,
    order: By = "time",
    label: options.Label = None,
    db: options.Db = None,
) -> None:
    """Mark steps as accepted, fixed or noise. To drop one bad run, use `roofwatch edit RUN --exclude`."""
    workspace = Workspace.of(options.existing_store(db))
    named = history_of(Timeline(workspace, selection_of(workspace, label=label), order)).named(steps)
    save_marks(workspace.store, [change.mark for change in named], status, note)
    marked = [
        f"{change.id} {change.series.title}, {change.relative_change:+.1%}"
        + f"; was {change.mark.text}" * change.mark.is_replaced_by(status, note)
        for change in named
    ]
    show(doc.Text(f"Marked {counted(len(named), 'step')} as {status}."), doc.Bullets(marked))
