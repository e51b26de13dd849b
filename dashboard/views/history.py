"""History: each series over time, commit or build, and its steps to triage."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import streamlit as st

from dashboard.analysis.regressions.history import Change, History, history_of
from dashboard.analysis.regressions.series import Series, distinct_subjects
from dashboard.analysis.regressions.sides import Side
from dashboard.analysis.regressions.timeline import ORDERS, Order, Timeline
from dashboard.analysis.regressions.trace import Point, Trace, lead_run, series_with, trace_of
from dashboard.analysis.wording import counted
from dashboard.reports import document as doc
from dashboard.reports.charts.history import PICK, history_chart
from dashboard.reports.regressions.history import headline, history_document, item_card, later_items, run_text
from dashboard.views import actions, blocks, links, sharing, state
from dashboard.views.filters import filters
from dashboard.views.triage import triage_menu
from dashboard.views.welcome import offer_a_start
from ingest.store.edits import Edit, edit

SEARCH_BEFORE_DRAWING_S = 0.7
CARDS_AT_A_TIME = 8
MOST_OFFERED_SERIES = 5_000


def show() -> None:
    top = st.container()
    selection = filters()
    controls = st.container(horizontal=True)
    with controls, st.container(width=140):
        order = links.choice("Order by", "order", {order: order.capitalize() for order in ORDERS})
    timeline = Timeline(state.workspace(), selection, cast(Order, order or "time"))
    history = history_of(timeline, SEARCH_BEFORE_DRAWING_S)
    series = _linked_series(history)
    with top:
        sharing.header("History", lambda: history_document(history_of(timeline), series))
    if series:
        with controls:
            _series_choice(history, series)
        _series_view(trace_of(history, series, st.query_params["run"]))
    st.subheader("Steps", anchor=False)
    progress = st.container()
    blocks.draw([headline(history)])
    if not history.series:
        offer_a_start("Add the logs of several commits or days.")
    most = st.session_state.get("most cards", CARDS_AT_A_TIME)
    for item in history.items[:most]:
        with st.container(gap="xxsmall"):
            blocks.draw([item_card(item, history)])
            _actions(item)
    if (unshown := len(history.items) - most) > 0:
        st.button(
            f"Show {min(unshown, CARDS_AT_A_TIME)} more of {unshown:,}",
            on_click=lambda: st.session_state.update({"most cards": most + CARDS_AT_A_TIME}),
        )
    blocks.draw(later_items(history, most))
    if history.pending:
        with progress, st.spinner(f"Searching {history.pending:,} more series"):
            history_of(timeline)
        st.rerun()


def _linked_series(history: History) -> Series | None:
    """The link's, else that of the worst step, which then goes into the link."""
    if run_id := st.query_params.get("run"):
        if series := series_with(history, run_id, st.query_params.get("metric")):
            return series
        if not Side.of("run", [run_id]).titles(state.workspace(), links.pin()):
            links.say_gone("Run", [run_id])
            st.button("Show another series", on_click=links.set_parameter, args=("run", []))
            return None
        st.caption("The chosen run has no history in this view.")
    series = history.changes[0].series if history.changes else history.longest
    if series:
        _choose(history, series)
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


def _series_view(trace: Trace) -> None:
    point = trace.point(st.query_params["run"])
    chart = doc.Chart(trace.series.title, partial(history_chart, trace, st.query_params["run"]))
    st.vega_lite_chart(
        spec=blocks.specification(chart),
        width="stretch",
        alt=chart.description,
        key="history-chart",
        on_select=_keep_click,
    )
    thinned = f"Showing {len(trace.points):,} of {trace.run_count:,} runs. " * (
        len(trace.points) < trace.run_count
    )
    blocks.draw(
        [doc.Text(f"{thinned}Click a run to open or exclude it. {trace.series.settings}", muted=True)]
    )
    if point:
        _run_view(trace.series, point)


def _keep_click() -> None:
    clicked: list[dict[str, Any]] = st.session_state["history-chart"]["selection"][PICK]
    if clicked:
        st.query_params["run"] = clicked[0]["id"]


def _run_view(series: Series, point: Point) -> None:
    run = point.run
    source = f"{state.workspace().log_name(run.log_id)}:{run.line}"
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
        actions.button(f"{verb} this run", "exclude", lambda: write, disabled=not state.is_trusted())


def _actions(item: Sequence[Change]) -> None:
    worst = item[0]
    with st.container(horizontal=True, vertical_alignment="center"):
        triage_menu(item, worst.occasion)
        if sides := worst.shift.sides:
            links.show_link(doc.Link("Compare across this step", "compare", sides))
