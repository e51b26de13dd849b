"""Compare: two sides, and what got faster or slower between them."""

from typing import Any

import pandas as pd
import streamlit as st

from dashboard.views import blocks, links, sharing, state
from dashboard.views.filters import filters
from dashboard.views.welcome import offer_a_start
from roofwatch.lab.comparing import sides
from roofwatch.lab.comparing.comparison import compare
from roofwatch.lab.comparing.groups import SideInput
from roofwatch.lab.comparing.matching import Across, dimensions
from roofwatch.lab.comparing.sides import Side
from roofwatch.lab.metrics import METRICS, read_min_change
from roofwatch.lab.regressions.series import dimension_title
from roofwatch.lab.selection import Selection
from roofwatch.present.regressions.comparison import comparison_blocks, comparison_document
from roofwatch.present.render.markdown import inert
from roofwatch.stats.difference import DEFAULT_MIN_CHANGE
from roofwatch.wording import MISSING

MOST_PICKED = 100  # each takes room in the link
_RUN_COLUMNS: dict[str, Any] = {
    "measured_at": st.column_config.DatetimeColumn("Time (UTC)", format="YYYY-MM-DD HH:mm:ss"),
    "subject": "Set-up",
    "prompt_tokens": "Prompt tokens",
    "prefill_tps": st.column_config.NumberColumn("Prefill (tokens/s)", format="%.1f"),
    "generated_tokens": "Generated tokens",
    "decode_tps": st.column_config.NumberColumn("Decode (tokens/s)", format="%.1f"),
    "output_tps": st.column_config.NumberColumn("Throughput (tokens/s)", format="%.1f"),
    "time_ms": st.column_config.NumberColumn("Kernel time (ms)", format="%.4g"),
    "label": "Label",
    "commit": "Commit",
    "source": "Source",
}


def show() -> None:
    workspace, top = state.workspace(), st.container()
    if not workspace.logs:
        sharing.header("Compare")
        offer_a_start("There is nothing to compare yet.")
        if ids := [*st.query_params.get_all("base"), *st.query_params.get_all("new")]:
            links.say_gone("Sides", ids)
        return
    selection = links.selection()
    base, new = _sides(selection)
    filters(("model", "machine", "device", "quant", "runtime", "backend"))
    answer, controls = st.container(), st.container(horizontal=True)
    _hand_picker(selection)
    if not (base.side.terms and new.side.terms):
        with top:
            sharing.header("Compare")
        with answer:
            _suggestions(selection)
        return
    with controls:
        choices = _across(base, new), _min_change(), _metrics()
    comparison = workspace.memo.get(
        ("comparison", base.side, new.side, selection, choices),
        lambda: compare(base, new, lambda: workspace, *choices),
    )
    with top:
        sharing.header("Compare", lambda: comparison_document(comparison))
    with answer:
        blocks.draw(comparison_blocks(comparison))


def _sides(selection: Selection) -> list[SideInput]:
    workspace, sources = state.workspace(), []
    offered = sides.offered(workspace, selection)
    base_column, middle, new_column = st.columns([7, 1, 7], vertical_alignment="bottom")
    for parameter, column in (("base", base_column), ("new", new_column)):
        side = Side.linked(st.query_params.get_all(parameter))
        with column:
            titles = offered | side.titles(workspace, links.pin())
            links.choices(parameter.capitalize(), parameter, titles, "A label, build, commit or log")
        sources.append(SideInput(side.name(workspace), workspace, side, selection))
    middle.button(":material/swap_horiz:", help="Swap the sides", width="stretch", on_click=_swap_sides)
    if cut := sides.kinds_cut(workspace, selection):
        st.caption(f"The lists offer the newest {sides.MOST_OFFERED:,} {cut}. Filter by date for older ones.")
    return sources


def _swap_sides() -> None:
    """Swaps them, with each side's value of what differs on purpose."""
    across = st.query_params.get("across")
    for suffix in ("", f"_{across}"):
        base, new = (st.query_params.get_all(f"{side}{suffix}") for side in ("base", "new"))
        links.set_parameter(f"base{suffix}", new)
        links.set_parameter(f"new{suffix}", base)


def _set_sides(base: list[str], new: list[str]) -> None:
    links.set_parameter("base", base)
    links.set_parameter("new", new)


def _suggestions(selection: Selection) -> None:
    st.info("Choose both sides. Runs are paired by model, quantisation, machine, settings and workload.")
    with st.container(horizontal=True):
        for kind in sides.OFFERED_KINDS:
            if len(values := sides.choices(state.workspace(), selection, kind)) > 1:
                newest = ([f"{kind}:{values[1]}"], [f"{kind}:{values[0]}"])
                st.button(f"Compare the newest two {kind}s", on_click=_set_sides, args=newest)


def _hand_picker(selection: Selection) -> None:
    picker = st.expander("Pick runs by hand", icon=":material/checklist:", key="picker", on_change="rerun")
    if not picker.open:
        return
    workspace = state.workspace()
    runs = sides.newest_runs(workspace, selection)
    table = pd.DataFrame(
        [run | {"source": f"{workspace.log_name(run['log_id'])}:{run['line']}"} for run in runs],
        columns=list(_RUN_COLUMNS),
    )
    with picker:
        which = "All" if len(runs) < sides.MOST_OFFERED else "The newest"
        st.caption(f"{which} {len(runs):,} that pass the filters. Tick up to {MOST_PICKED} for a side.")
        picked = st.dataframe(
            table.dropna(axis="columns", how="all"),
            column_config=_RUN_COLUMNS,
            hide_index=True,
            placeholder=MISSING,
            on_select="rerun",
            # Ticks are row numbers, so they must go when the rows move.
            key=f"picked:{hash((*(run['id'] for run in runs), *st.query_params.get_all('base')))}",
        )
        ids = [f"run:{runs[row]['id']}" for row in picked["selection"]["rows"]]
        if len(ids) > MOST_PICKED:
            st.warning(
                f"{len(ids):,} are ticked, and a link holds {MOST_PICKED}. Choose their logs or label instead."
            )
        with st.container(horizontal=True):
            for parameter in ("base", "new"):
                st.button(
                    f"Use as {parameter}",
                    disabled=not 0 < len(ids) <= MOST_PICKED,
                    on_click=links.set_parameter,
                    args=(parameter, ids),
                )


def _across(base: SideInput, new: SideInput) -> Across | None:
    found = state.workspace().memo.get(
        ("dimensions", base.side, new.side, base.selection),
        lambda: dimensions(base.groups(), new.groups()),
    )
    titles = {name: dimension_title(name).capitalize() for name in found}
    dimension = links.choice("Differs on purpose", "across", titles, optional=True)
    if dimension is None:
        return None
    values, title = {value: value for value in found[dimension]}, inert(dimension_title(dimension))
    in_base = links.choice(f"Base {title}", f"base_{dimension}", values, optional=True)
    in_new = links.choices(f"New {title}", f"new_{dimension}", values, "Any")
    return Across(dimension, (in_base, *in_new) if in_base and in_new else None)


def _min_change() -> float:
    linked = st.query_params.get("min_change")
    share = read_min_change(linked) if linked else DEFAULT_MIN_CHANGE
    st.session_state.min_change = 100 * share
    st.number_input(
        "Least change that matters (%)",
        0.0,
        99.0,
        step=1.0,
        format="%g",
        key="min_change",
        on_change=lambda: links.set_parameter("min_change", [f"{st.session_state.min_change:g}%"]),
    )
    return share


def _metrics() -> tuple[str, ...]:
    return tuple(links.choices("Metric", "metric", {name: metric.title for name, metric in METRICS.items()}))
