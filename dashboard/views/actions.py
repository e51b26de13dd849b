"""Every write from a page: it touches only what it showed, happens once, and keeps what was typed if it fails."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import streamlit as st

from dashboard.views import state
from ingest.store.database import Store
from roofwatch.errors import USER_ERRORS
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.healthy import renew_marks
from roofwatch.present.render.markdown import inert

T = TypeVar("T")

MOST_EFFECTS_LISTED = 12
POLL_S = 0.2
OUTDATED = "Nothing was saved, as the page had changed since it was drawn. This is how it is now."


@dataclass(frozen=True)
class Write:
    run: Callable[[Store], Any]  # in another thread, which no click interrupts, so it must not use Streamlit
    done: str  # the notice afterwards
    question: str = "Are you sure?"
    effects: Sequence[str] = ()  # what it replaces, removes or relabels; with any, the visitor is asked first
    verb: str = "Replace"  # on the button that says yes
    # It gets the result of `run` and may use Streamlit. If it returns a Write, that is asked about next.
    then: Callable[[Any], object] = lambda _: None
    is_stored: bool = True  # False for work in memory, which any visitor may ask for
    share_done: Callable[[], float] | None = None  # for a progress bar


PlannedWrite = Callable[
    [], Write
]  # called on a press; a user error that it raises is shown beside the button


@dataclass
class _Visit:
    """A plain object, because a click can end a script at any use of `st.session_state`."""

    # Keys hold this count, so a second press of a button whose write is done finds no such button.
    writes_done: Counter[str] = field(default_factory=Counter)
    asking: tuple[str, Write] | None = None
    running: tuple[str, Write, Future[Any]] | None = None
    notice: str = ""
    shown: dict[str, Any] = field(default_factory=dict)  # by the key of a form
    address: object = None  # at which that was shown
    is_press_unanswered: bool = False


def button(label: str, key: str, plan: PlannedWrite, **options: Any) -> None:
    """`key` names what it acts on, so that a press cannot reach something that has taken its place."""
    if st.button(label, key=until_done(key), on_click=_noting_press(key), **options):
        _press(key, plan)


@contextmanager
def form(key: str, **options: Any) -> Iterator[Callable[..., None]]:
    """Gives `submit(label, plan, **button_options)`. Widgets with no key are emptied by a write that succeeds."""

    def submit(label: str, plan: PlannedWrite, **button_options: Any) -> None:
        if st.form_submit_button(label, on_click=_noting_press(key), **button_options):
            with errors:
                _press(key, plan)

    with st.form(until_done(key), **options):
        fields, errors = st.container(), st.container()
        with fields:
            yield submit


@contextmanager
def menu(label: str, key: str, **options: Any) -> Iterator[bool]:
    """A popover for the form with that key. It gives whether it is open, and closes when the write is done."""
    popover = st.popover(label, key=f"menu:{until_done(key)}", on_change="rerun", **options)
    if not popover.open:
        _visit().shown.pop(key, None)
    with popover:
        yield bool(popover.open)


def as_shown(key: str, look_up: Callable[[], T]) -> T:
    """What the form with that key is about. A press draws the page anew, from a store that may have moved on.

    It holds until the visitor writes, goes to another address, or closes the form's menu.
    """
    shown: dict[str, T] = _visit().shown
    if key not in shown:
        shown[key] = look_up()
    return shown[key]


def until_done(key: str) -> str:
    """A key for a widget that is made anew, so empty or closed, after each write with that key."""
    return f"{key}:{_visit().writes_done[key]}"


def before_page(is_another_page: bool) -> None:
    visit = _visit()
    if is_another_page or visit.address != str(st.query_params):
        visit.shown.clear()
    if is_another_page:
        visit.asking = None
    with errors_in_place():
        _await_write()
    if visit.notice:
        st.toast(inert(visit.notice), icon=":material/check:")
        visit.notice = ""


def after_page() -> None:
    visit = _visit()
    visit.address = str(st.query_params)
    if visit.is_press_unanswered:
        visit.is_press_unanswered = False
        st.toast(OUTDATED, icon=":material/warning:", duration="long")
    if asking := visit.asking:
        st.dialog(inert(asking[1].question), dismissible=False)(_ask)(*asking)


def _noting_press(key: str) -> Callable[[], None]:
    """Streamlit calls it even if the button is then not drawn again. A second press of a done write is no loss."""
    drawn_as = until_done(key)

    def note() -> None:
        _visit().is_press_unanswered = until_done(key) == drawn_as

    return note


def _press(key: str, plan: PlannedWrite) -> None:
    _visit().is_press_unanswered = False
    with errors_in_place():
        write = plan()
        if write.effects:
            _visit().asking = key, write
            if st.session_state.page_is_drawn:  # only a fragment is running
                st.rerun()
        else:
            _start(key, write)


def _ask(key: str, write: Write) -> None:
    visit, effects = _visit(), list(write.effects[:MOST_EFFECTS_LISTED])
    if unlisted := len(write.effects) - len(effects):
        effects.append(f"And {unlisted:,} more.")
    st.markdown("\n".join(f"- {inert(effect)}" for effect in effects))
    with st.container(horizontal=True):
        is_agreed, is_refused = st.button(write.verb, type="primary"), st.button("Cancel")
    if is_agreed and visit.asking:
        with errors_in_place():
            _start(key, write)
    elif is_agreed or is_refused:
        visit.asking = None
        st.rerun()


def _start(key: str, write: Write) -> None:
    visit, store = _visit(), state.writable_store() if write.is_stored else state.workspace().store
    if visit.running is None:
        worker = ThreadPoolExecutor(1)
        visit.running = key, write, worker.submit(_run, write, store, state.workspace())
        worker.shutdown(wait=False)
    _await_write()
    st.rerun()


def _run(write: Write, store: Store, workspace: Workspace) -> Any:
    result = write.run(store)
    if write.is_stored:
        renew_marks(workspace)
    return result


def _await_write() -> None:
    """If a click ends this script meanwhile, the next one waits in its place."""
    visit = _visit()
    if visit.running is None:
        return
    key, write, future = visit.running
    place = st.empty()
    while not wait([future], POLL_S).done:
        place.progress(min(write.share_done(), 1.0) if write.share_done else 0.0, "Working")
    place.empty()
    if error := future.exception():
        visit.running = None
        raise error
    if isinstance(further := write.then(future.result()), Write):
        visit.running, visit.asking = None, (key, further)
    else:
        visit.writes_done[key] += 1
        visit.shown.clear()
        visit.is_press_unanswered = False  # a second press, while the first was at work
        visit.running, visit.asking, visit.notice = None, None, write.done


@contextmanager
def errors_in_place() -> Iterator[None]:
    try:
        yield
    except USER_ERRORS as error:
        st.error(inert(str(error)), icon=":material/error:")


def _visit() -> _Visit:
    visit: _Visit = st.session_state.setdefault("visit", _Visit())
    return visit
