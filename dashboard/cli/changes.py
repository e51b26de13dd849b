"""roofwatch changes and roofwatch triage"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, echo

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.queries.filter_flags import selection_of
from dashboard.analysis.regressions.history import history_of
from dashboard.analysis.regressions.measurements import metrics_named
from dashboard.analysis.regressions.timeline import Order, Timeline
from dashboard.cli import options
from dashboard.cli.output import GATE_TRIPPED, answer, complain, print_json, show
from dashboard.reports import document as doc
from dashboard.reports.regressions.history import history_document
from dashboard.reports.render.printable import printable
from dashboard.user_data.marks import Status, save_marks

By = Annotated[Order, Option("--by", help="The order of the runs.")]


@options.with_flag_groups
def changes(
    order: By = "time",
    fail_on_regression: Annotated[
        bool, Option("--fail-on-regression", help="Exit 1 if a confirmed slowdown or an alert is open.")
    ] = False,
    metric: options.Metrics = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="Ask this dashboard instead of a store.")
    ] = None,
    *,
    filters: options.FilterFlags,
    as_json: options.Json = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    db: options.Db = None,
) -> None:
    """List the steps and alerts in the stored history, worst first."""
    metrics = metrics_named(metric or ())
    if server:
        regressed = _ask(server, vars(filters) | {"by": order, "metric": metrics}, as_json, html_file)
    else:
        workspace = Workspace.of(options.existing_store(db))
        history = history_of(
            Timeline(workspace, selection_of(workspace, **vars(filters)), order), metrics=metrics
        )
        answer(lambda: history_document(history), history.json, as_json, as_markdown, html_file)
        regressed = history.regressed
    if fail_on_regression and regressed:
        raise Exit(GATE_TRIPPED)


def _ask(server: str, parameters: dict[str, Any], as_json: bool, html_file: Path | None) -> bool:
    """Prints the server's answer, as Markdown unless it is JSON, and says whether it trips the gate."""
    from dashboard.cli.push import ask

    forms = ["html"] * bool(html_file) + ["markdown"] * (not as_json)
    said = ask(server, "changes", parameters | {"with": forms})
    if html_file:
        html_file.write_text(said.pop("html"), encoding="utf-8")
        complain(f"Wrote {html_file}.")
    if as_json:
        print_json(said)
    else:
        echo(printable(said["markdown"]).encode(), nl=False)
    return bool(said["regressed"])


def triage(
    status: Annotated[Status, Argument(help="`open` removes an earlier mark.")],
    steps: Annotated[
        list[str],
        Argument(metavar="STEP...", help="An id from `roofwatch changes`, or a commit for all its steps."),
    ],
    note: Annotated[str | None, Option(help="Why, or where the fix is. Without it, notes stay.")] = None,
    order: By = "time",
    label: options.Label = None,
    db: options.Db = None,
) -> None:
    """Mark steps or alerts as accepted, fixed or noise. To drop one bad run, use `roofwatch edit RUN --exclude`."""
    workspace = Workspace.of(options.existing_store(db))
    named = history_of(Timeline(workspace, selection_of(workspace, label=label), order)).named(steps)
    save_marks(workspace.store, [event.mark for event in named], status, note)
    marked = [
        f"{event.id} {event.series.title}"
        + (f", {event.relative_change:+.1%}" if event.previous else ", silent")
        + (f"; was {event.mark.text}" if event.mark.is_replaced_by(status, note) else "")
        for event in named
    ]
    show(doc.Text(f"Marked {len(named):,} as {status}."), doc.Bullets(marked))
