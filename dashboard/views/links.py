"""Widgets whose choice lives in the page's address, as a stable id, so that a link restores it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from ingest.store.database import Store
from ingest.store.rereading import current_setup_ids
from roofwatch.lab.selection import LINK_PARAMETERS, Selection
from roofwatch.present.document import Link
from roofwatch.present.render.markdown import inert
from roofwatch.present.render.text import printable

HOME = "overview"
FILTERED_PAGES = (HOME, "history", "compare", "sweeps", "serving", "kernels")
UNFILTERED: dict[str, list[str]] = {name: [] for name in LINK_PARAMETERS}


def parameters() -> dict[str, list[str]]:
    """Gives the link's parameters, with the choices that were left at their default, which may be another once more
    logs arrive.
    """
    given = {name: st.query_params.get_all(name) for name in st.query_params}
    return {**st.session_state.default_choices, **given}


def selection() -> Selection:
    """The filters in the address, `as_of` among them."""
    return Selection.from_parameters({name: st.query_params.get_all(name) for name in LINK_PARAMETERS})


def pin() -> Selection:
    """Gives only the `as_of` in the address."""
    return Selection(as_of=selection().as_of)


def is_filtered() -> bool:
    return st.session_state.page in FILTERED_PAGES and selection() != pin()


def clear_filters() -> None:
    for name in selection().parameters().keys() - pin().parameters().keys():
        set_parameter(name, [])


def set_parameter(name: str, values: Iterable[str]) -> None:
    if values := list(values):
        st.query_params[name] = values
    else:
        st.query_params.pop(name, None)


def follow_renewed_setups(store: Store) -> None:
    """An upgrade can give a set-up a new id, and a link from before holds the old one."""
    setups, (series, *log) = st.query_params.get_all("setup"), st.query_params.get("series", "").split(":")
    if not (setups or series) or not (renewed := current_setup_ids(store, [*setups, series])):
        return
    set_parameter("setup", [current for id_ in setups for current in renewed.get(id_, [id_])])
    if renewed.get(series):
        set_parameter("series", [":".join([renewed[series][0], *log])])


def choice(
    label: str,
    parameter: str,
    titles_by_id: Mapping[str, str],
    default: str | None = None,
    optional: bool = False,
) -> str | None:
    """One id. If the link names one that has gone, it says so and gives None.

    One that this visitor has seen was left out by their own filter, so the usual choice takes its place.
    """
    linked = st.query_params.get(parameter)
    seen: set[tuple[str, str | None]] = st.session_state.setdefault("seen_choices", set())
    if linked not in titles_by_id and (parameter, linked) in seen:
        linked = None
        set_parameter(parameter, [])
    if linked is None:
        chosen = default if default in titles_by_id or optional else next(iter(titles_by_id), None)
        st.session_state.default_choices[parameter] = [chosen] if chosen else []
    else:
        chosen = linked if linked in titles_by_id else None
    seen.add((parameter, chosen))
    key = f"link:{parameter}"
    st.session_state[key] = chosen
    titles = distinct(titles_by_id)
    st.selectbox(
        label,
        list(titles),
        index=None if optional or chosen is None else 0,
        format_func=titles.__getitem__,
        key=key,
        on_change=lambda: set_parameter(parameter, filter(None, [st.session_state[key]])),
    )
    if linked is not None and chosen is None:
        say_gone(label, [linked])
    return chosen


def choices(
    label: str, parameter: str, titles_by_id: Mapping[str, str], placeholder: str = "All"
) -> list[str]:
    """Several ids. One that has gone stays chosen, so that a link never widens in silence."""
    linked = list(dict.fromkeys(filter(None, st.query_params.get_all(parameter))))
    gone = [id_ for id_ in linked if id_ not in titles_by_id]
    key = f"link:{parameter}"
    st.session_state[key] = linked
    titles = distinct({**titles_by_id, **{id_: id_ for id_ in gone}})
    st.multiselect(
        label,
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        placeholder=placeholder,
        on_change=lambda: set_parameter(parameter, st.session_state[key]),
    )
    if gone:
        say_gone(label, gone)
    return linked


def number(label: str, parameter: str, usual: int | None, most: int, least: int = 1, **options: Any) -> Any:
    """A whole number. If the link has anything else, it is the usual one."""
    linked, key = st.query_params.get(parameter, ""), f"link:{parameter}"
    is_valid = linked.isdecimal() and len(linked) <= len(str(most)) and least <= int(linked) <= most
    st.session_state[key] = int(linked) if is_valid else usual
    return st.number_input(
        label,
        least,
        most,
        None if usual is None else "min",
        key=key,
        on_change=lambda: set_parameter(parameter, map(str, {st.session_state[key]} - {None})),
        **options,
    )


def text(label: str, parameter: str, **options: Any) -> str:
    key = f"link:{parameter}"
    st.session_state[key] = st.query_params.get(parameter, "")
    typed: str = st.text_input(
        label,
        key=key,
        on_change=lambda: set_parameter(parameter, filter(None, [st.session_state[key]])),
        **options,
    )
    return typed


def say_gone(what: str, ids: Sequence[str]) -> None:
    st.warning(
        inert(f"{what}: the link names {', '.join(ids)}, which is not stored. It was deleted or renamed."),
        icon=":material/link_off:",
    )


def addresses(links: Iterable[Link | None]) -> list[str | None]:
    root, held = _root(), _held()  # both are slow to ask Streamlit for

    def address(link: Link) -> str:
        query = urlencode(_within(link, held), doseq=True)
        return root + ("" if link.page == HOME else link.page) + (query and f"?{query}")

    return [address(link) if link else None for link in links]


def show_link(link: Link) -> None:
    if page := st.session_state.pages.get(link.page):
        st.page_link(
            page, label=inert(link.text), icon=":material/arrow_forward:", query_params=_within(link, _held())
        )


def go_to(link: Link) -> None:
    st.switch_page(st.session_state.pages[link.page], query_params=_within(link, _held()))


def _held() -> Selection:
    """On other pages, a parameter such as `model` is no filter."""
    return selection() if st.session_state.page in FILTERED_PAGES else pin()


def _within(link: Link, held: Selection) -> dict[str, list[str]]:
    """From a pinned view links stay pinned, and from a filtered one they stay filtered."""
    if link.page not in FILTERED_PAGES:
        held = Selection(as_of=held.as_of)
    given = {
        name: [value] if isinstance(value, str) else list(value) for name, value in link.parameters.items()
    }
    return {name: values for name, values in (held.parameters() | given).items() if values}


def _root() -> str:
    return (st.context.url or "").removesuffix(f"/{st.session_state.page}").rstrip("/") + "/"


def distinct(titles_by_id: Mapping[str, str]) -> dict[str, str]:
    """Streamlit tells options apart by their titles."""
    seen: Counter[str] = Counter()
    distinct = {}
    for id_, title in titles_by_id.items():
        seen[title] += 1
        distinct[id_] = printable(f"{title} ({seen[title]})" if seen[title] > 1 else title)
    return distinct
