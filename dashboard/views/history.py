"""History: each series over time, commit or build, and its steps to triage."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import streamlit as st

from dashboard.views import actions, blocks, links, sharing, state
from dashboard.views.filters import filters
from dashboard.views.triage import draw_item
from dashboard.views.welcome import offer_a_start
from ingest.edits import Edit
from ingest.store.edits import edit
from roofwatch.lab.comparing.sides import Side
from roofwatch.lab.regressions.history import History, history_of
from roofwatch.lab.regressions.series import Series, distinct_subjects
from roofwatch.lab.regressions.timeline import DEFAULT_ORDER, ORDERS, Order, Timeline
from roofwatch.lab.regressions.trace import TracePoint, lead_run, on_other_machines, series_with, trace_of
from roofwatch.present import document as doc
from roofwatch.present.charts.history import PICK, history_chart, machines_chart
from roofwatch.present.charts.style import SERIES_COLOURS
from roofwatch.present.regressions.history import headline, history_document, later_items
from roofwatch.present.regressions.items import run_text
from roofwatch.wording import counted

SEARCH_BEFORE_DRAWING_S = 0.7
CARDS_AT_A_TIME = 8
MOST_OTHER_MACHINES = len(SERIES_COLOURS) - 1
MOST_OFFERED_SERIES = 5_000


def show() -> None:
    top, summary = st.container(), st.container()
    selection = filters()
    controls = st.container(horizontal=True)
    with controls, st.container(width=140):
        order = links.choice("Order by", "order", {order: order.capitalize() for order in ORDERS})
    timeline = Timeline(state.workspace(), selection, cast(Order, order or DEFAULT_ORDER))
    history = history_of(timeline, SEARCH_BEFORE_DRAWING_S)
    series = _linked_series(history)
    further_charts = []
    if series:
        with controls:
            _series_choice(history, series)
        further_charts = _series_view(history, series)

    def document() -> doc.Document:
        whole = history_document(history_of(timeline), series)
        return replace(whole, blocks=[*whole.blocks, *further_charts])

    with top:
        sharing.header("History", document)
    if history.items:
        st.subheader("Steps and alerts", anchor=False)
    if history.series or not links.is_filtered():
        with summary:
            blocks.draw([headline(history)])
    progress = st.container()
    if not history.series:
        offer_a_start("Add the logs of several commits or days.")
    most = st.session_state.get("most cards", CARDS_AT_A_TIME)
    for item in history.items[:most]:
        draw_item(item, history)
    if (unshown := len(history.items) - most) > 0:
        st.button(
            f"Show {min(unshown, CARDS_AT_A_TIME)} more of {unshown:,}",
            on_click=lambda: st.session_state.update({"most cards": most + CARDS_AT_A_TIME}),
        )
    blocks.draw(later_items(history, most))
    if history.pending and not timeline.workspace.pending:
        with progress, st.spinner(f"Searching {history.pending:,} more series"):
            history_of(timeline)
        st.rerun()


def _linked_series(history: History) -> Series | None:
    """The link's, else that of the worst step, which then goes into the link."""
    run_id = st.query_params.get("run")
    if run_id and run_id != st.session_state.pop("provisional run", None):
        if series := series_with(history, run_id, st.query_params.get("metric")):
            return series
        if not Side.of("run", [run_id]).titles(state.workspace(), links.pin()):
            links.say_gone("Run", [run_id])
            st.button("Show another series", on_click=links.set_parameter, args=("run", []))
            return None
        st.caption("The chosen run has no history in this view.")
    series = history.events[0].series if history.events else history.longest
    if series:
        _choose(history, series)
        if history.pending:  # the search may yet find a worse step
            st.session_state["provisional run"] = st.query_params["run"]
    return series


def _choose(history: History, series: Series) -> None:
    st.query_params.update(metric=series.metric.name, run=lead_run(history, series))


def _series_choice(history: History, chosen: Series) -> None:
    offered = list({chosen.key: chosen, **history.series}.values())[:MOST_OFFERED_SERIES]
    by_title = {
        f"{subject} · {series.measure} · {counted(series.count, 'run')}": series
        for subject, series in zip(distinct_subjects(offered), offered, strict=True)
    }
    st.session_state.series = next(iter(by_title))
    st.selectbox(
        "Series",
        sorted(by_title),
        key="series",
        on_change=lambda: _choose(history, by_title[st.session_state.series]),
    )
    if len(offered) < len(history.series):
        st.caption(
            f"The list has the newest {len(offered):,} of {len(history.series):,}. Filter for the others."
        )


def _series_view(history: History, series: Series) -> list[doc.Chart]:
    """Returns the chart of several machines, if it drew one, as the history's report has none."""
    trace = trace_of(history, series, st.query_params["run"])
    point = trace.point(st.query_params["run"])
    chart = doc.Chart(trace.series.title, partial(history_chart, trace, st.query_params["run"]))
    further_charts = []
    if (others := on_other_machines(history, series)) and _wants_other_machines(len(others)):
        drawn = [trace, *(trace_of(history, other) for other in others[:MOST_OTHER_MACHINES])]
        traces = {one.series.place or "Unknown device": one for one in drawn}
        chart = doc.Chart(f"{series.title}, and on other machines", partial(machines_chart, traces))
        further_charts.append(chart)
    st.vega_lite_chart(
        spec=blocks.specification(chart),
        width="stretch",
        alt=chart.description,
        key="history-chart",
        on_select=_keep_click,
    )
    settings = f"Settings: {trace.series.settings}. " * bool(trace.series.settings)
    thinned = f"Showing {len(trace.points):,} of {trace.run_count:,} runs. " * (
        len(trace.points) < trace.run_count
    )
    blocks.draw([doc.Text(f"{settings}{thinned}Click a run to open or exclude it.", muted=True)])
    if point:
        _run_view(trace.series, point)
    return further_charts


def _wants_other_machines(count: int) -> bool:
    st.session_state.machines = st.query_params.get("machines") == "all"
    which = (
        counted(count, "other machine")
        if count <= MOST_OTHER_MACHINES
        else f"{MOST_OTHER_MACHINES} of {count:,} other machines"
    )
    return st.toggle(
        f"Draw {which} too",
        key="machines",
        on_change=lambda: links.set_parameter("machines", ["all"] * st.session_state.machines),
    )


def _keep_click() -> None:
    clicked: list[dict[str, Any]] = st.session_state["history-chart"]["selection"][PICK]
    if clicked:
        st.query_params["run"] = clicked[0]["id"]


def _run_view(series: Series, point: TracePoint) -> None:
    run = point.run
    source = f"line {run.line:,} of {state.workspace().log_name(run.log_id)}"
    figure = series.metric.text(run.value) + (", excluded" if point.excluded else "")
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        blocks.draw([doc.Text(f"{run_text(run)}, from {source}", lead=f"{figure}.")])
        if series.name is None:
            links.show_link(doc.Link("Open the run", "run", {"run": run.id}))
        else:
            links.show_link(doc.Link("Open the benchmark", "kernels", {"kernel": run.id}))
        verb = "Include" if point.excluded else "Exclude"
        write = actions.Write(
            run=lambda store: edit(store, [run.id], Edit(excluded=not point.excluded)),
            done=f"{verb}d the run.",
        )
        actions.button(f"{verb} this run", f"{verb}:{run.id}", lambda: write, disabled=not state.is_trusted())
