"""roofwatch changes and roofwatch triage"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, echo

from ingest.files import write_whole
from roofwatch import api
from roofwatch.cli import options
from roofwatch.cli.commits import store_with_commits
from roofwatch.cli.output import GATE_TRIPPED, UNUSABLE, answer, complain, print_json, show
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.metrics import metrics_named
from roofwatch.lab.queries.filter_flags import selection_of
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import DEFAULT_ORDER, Order, Timeline
from roofwatch.lab.user_data.marks import TriageStatus, save_marks
from roofwatch.present import document as doc
from roofwatch.present.render.text import printable
from roofwatch.stats.steps import FEWEST_RUNS

By = Annotated[
    Order, Option("--by", help="The order of the runs. With `commit`, those that name none go by their time.")
]


@options.with_flag_groups
def changes(
    order: By = DEFAULT_ORDER,
    fail_on_regression: Annotated[
        bool,
        Option(
            "--fail-on-regression",
            help="Exit 1 if a confirmed slowdown or an alert is open, and 2 if the newest runs have no history.",
        ),
    ] = False,
    metric: options.Metrics = None,
    server: Annotated[
        str | None, Option(metavar="URL", help="Ask this dashboard instead of a store.")
    ] = None,
    *,
    filters: options.FilterFlags,
    as_json: options.JsonFlag = False,
    as_markdown: options.Markdown = False,
    html_file: options.HtmlFile = None,
    repo: options.Repo = None,
    db: options.Db = None,
) -> None:
    """List the steps and alerts in the stored history, worst first."""
    metrics = metrics_named(metric or ())
    if server:
        said = _ask(server, vars(filters) | {"by": order, "metric": metrics}, as_json, html_file)
    else:
        store_with_commits(db, repo)
        report = api.history(by=order, metrics=metrics, db=db, **vars(filters))
        answer(report.document, report.to_dict, as_json, as_markdown, html_file)
        said = {"regressed": report.regressed, "judged": report.judged}
    if fail_on_regression and said["regressed"]:
        raise Exit(GATE_TRIPPED)
    if fail_on_regression and not said["judged"]:
        complain(f"The gate cannot pass: the newest runs are in no series of {FEWEST_RUNS} runs.")
        raise Exit(UNUSABLE)


def _ask(server: str, parameters: dict[str, Any], as_json: bool, html_file: Path | None) -> dict[str, Any]:
    """Prints the server's answer, as Markdown unless it is JSON, and returns it."""
    from roofwatch.cli.push import ask

    forms = ["html"] * bool(html_file) + ["markdown"] * (not as_json)
    said = ask(server, "changes", parameters | {"with": forms})
    if html_file:
        write_whole(html_file, said.pop("html"))
        complain(f"Wrote {html_file}.")
    if as_json:
        print_json(said)
    else:
        echo(printable(said["markdown"]).encode(), nl=False)
    return said


def triage(
    status: Annotated[TriageStatus, Argument(help="`open` removes an earlier mark.")],
    steps: Annotated[
        list[str],
        Argument(metavar="STEP...", help="An id from `roofwatch changes`, or a commit for all its steps."),
    ],
    note: Annotated[str | None, Option(help="Why, or where the fix is. Without it, notes stay.")] = None,
    order: By = DEFAULT_ORDER,
    label: options.Label = None,
    db: options.Db = None,
) -> None:
    """Mark steps or alerts as accepted, fixed or noise. To drop one bad run, use `roofwatch edit RUN --exclude`."""
    workspace = Workspace.of(store_with_commits(db, None))
    named = history_of(Timeline(workspace, selection_of(workspace, label=label), order)).named(steps)
    save_marks(workspace.store, [event.mark for event in named], status, note)
    marked = [
        f"{event.id} {event.series.title}"
        + (f", {event.relative_change:+.1%}" if event.previous else ", silent")
        + (f"; was {event.mark.text}" if event.mark.is_replaced_by(status, note) else "")
        for event in named
    ]
    show(doc.Text(f"Marked {len(named):,} as {status}."), doc.Bullets(marked))
