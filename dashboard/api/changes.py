"""GET /api/changes, and what a push says of the regressions and alerts that it caused."""

import json
from collections.abc import Collection
from http import HTTPStatus
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse

from dashboard.api.refusals import check_parameters, refusal, refusal_for
from ingest.errors import StoreError, UnusableInput
from roofwatch.lab.addresses import page_address
from roofwatch.lab.metrics import metrics_named
from roofwatch.lab.queries.filter_flags import selection_of
from roofwatch.lab.regressions.events import Alert, Change, Event
from roofwatch.lab.regressions.history import History, history_of
from roofwatch.lab.regressions.items import items_of
from roofwatch.lab.regressions.timeline import DEFAULT_ORDER, ORDERS, Timeline
from roofwatch.lab.regressions.triage import new_among
from roofwatch.present import document as doc
from roofwatch.present.lab_reports import HistoryReport
from roofwatch.present.regressions.history import history_document
from roofwatch.present.regressions.items import item_title
from roofwatch.present.render.markdown import as_markdown
from roofwatch.server.live import live_workspace

FILTERS = ("model", "quant", "device", "machine", "backend", "runtime", "label", "since")
PARAMETERS = (*FILTERS, "by", "metric", "with")
CAUSED_KEYS = ("regressions", "alerts", "headlines")
FORMS = ("markdown", "html")


def changes(request: Request) -> JSONResponse:
    """Anybody who can read the pages may ask."""
    if request.method != "GET":
        return refusal(HTTPStatus.METHOD_NOT_ALLOWED, "Ask with GET.", {"Allow": "GET"})
    try:
        return JSONResponse(_changes(request))
    except (UnusableInput, StoreError) as error:
        return refusal_for(error)


def _changes(request: Request) -> dict[str, Any]:
    check_parameters(request, PARAMETERS)
    given = request.query_params
    order = next((order for order in ORDERS if order == given.get("by", DEFAULT_ORDER)), None)
    if order is None or not set(forms := given.getlist("with")) <= set(FORMS):
        raise UnusableInput(f"`by` is one of {', '.join(ORDERS)}, and `with` one of {', '.join(FORMS)}.")
    workspace = live_workspace()
    workspace.refresh()
    selection = selection_of(workspace, **{name: given.get(name) for name in FILTERS})
    history = history_of(
        Timeline(workspace, selection, order), metrics=metrics_named(given.getlist("metric"))
    )
    link = page_address("history", {**selection.parameters(), "order": order}, str(request.base_url))
    answer: dict[str, Any] = json.loads(HistoryReport(history).to_json()) | {"link": link}
    if forms:
        document = history_document(history)
        document = doc.Document(document.title, [doc.WebLink("Open in Roofwatch", link), *document.blocks])
    if "markdown" in forms:
        answer["markdown"] = as_markdown(document)
    if "html" in forms:
        from roofwatch.present.render.html_report import as_html

        answer["html"] = as_html(document)
    return answer


def caused(open_before: set[str], after: History, log_ids: Collection[str]) -> dict[str, Any]:
    """What needs attention because of these logs. Sent again, they still answer for their own runs."""
    new_ids = {event.id for event in new_among(after.events, open_before)}
    touched = {series.key for series, summary in after.summaries if summary.newest.log_id in log_ids}

    def is_caused(event: Event) -> bool:
        if isinstance(event, Alert) and event.kind == "silent":
            return event.id in new_ids
        is_own = event.run.log_id in log_ids or (event.id in new_ids and event.series.key in touched)
        return event.needs_attention and is_own

    steps: list[Change] = list(filter(is_caused, after.changes))
    alerts: list[Alert] = list(filter(is_caused, after.alerts))
    return {
        "regressions": [step.json() for step in steps],
        "alerts": [alert.json() for alert in alerts],
        "headlines": [item_title(item, after) for item in items_of(steps, alerts)],
    }
