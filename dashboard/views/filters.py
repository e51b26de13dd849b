"""The filters above a view."""

from collections.abc import Sequence

import streamlit as st

from dashboard.views import links, state
from roofwatch.lab.queries.facets import facet_titles
from roofwatch.lab.selection import FACET_TITLES, Selection

USUAL_FACETS = ("model", "machine", "device", "quant", "runtime", "backend", "label")


def filters(
    facets: Sequence[str] = USUAL_FACETS, tables: Sequence[str] = ("runs", "loads", "intervals")
) -> Selection:
    """Any other facet that the link sets is shown too, so that nothing filters unseen."""
    selection = links.selection()
    shown = [*facets, *(facet for facet in FACET_TITLES if getattr(selection, facet) and facet not in facets)]
    is_narrowed, key = links.is_filtered(), f"filters:{st.session_state.page}"
    is_new = key not in st.session_state or selection != st.session_state.get("filtered by")
    if (
        is_narrowed and is_new
    ):  # `expanded` would do, but a change of it rebuilds the panel and loses the focus
        st.session_state[key] = True
    st.session_state["filtered by"] = selection
    panel = st.expander("Filters", key=key, icon=":material/filter_list:", on_change="rerun")
    if not panel.open:
        return selection
    with panel, st.container(horizontal=True):
        for facet in shown:
            with st.container(width=250):
                each = (facet_titles(state.workspace(), table, facet) for table in tables)
                links.choices(
                    FACET_TITLES[facet], facet, {id_: title for own in each for id_, title in own.items()}
                )
        for parameter, title in (("since", "From (UTC)"), ("until", "To (UTC)")):
            st.session_state[f"link:{parameter}"] = getattr(selection, parameter)
            st.date_input(
                title,
                None,
                key=f"link:{parameter}",
                format="YYYY-MM-DD",
                width=150,
                on_change=_keep_date,
                args=(parameter,),
            )
    return selection


def _keep_date(parameter: str) -> None:
    day = st.session_state[f"link:{parameter}"]
    links.set_parameter(parameter, [day.isoformat()] if day else [])
