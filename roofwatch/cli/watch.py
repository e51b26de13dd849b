"""roofwatch watch"""

import hashlib
import io
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_state_path
from rich.console import Console
from rich.live import Live

from ingest.errors import UnusableInput
from ingest.machines import Machine
from ingest.sources import Source
from ingest.store.database import Store
from ingest.store.logs import take_in
from roofwatch.api import users_catalog
from roofwatch.cli import options, push
from roofwatch.cli.inputs import overrides_of_flags
from roofwatch.cli.output import UNUSABLE, complain, print_line, renderable, tell
from roofwatch.collect.computer import this_computer
from roofwatch.collect.probe import with_probe
from roofwatch.collect.programs import Interruption
from roofwatch.collect.watching.servers import PolledServer
from roofwatch.collect.watching.sources import Sources
from roofwatch.collect.watching.watcher import RECENT_POINTS, Log, News, Watcher
from roofwatch.diagnose.live.stretches import Point
from roofwatch.given import with_identity
from roofwatch.present.document import Block, Card, Text
from roofwatch.present.serving.live import is_worth_a_line, point_line, points_table

PUSH_WAIT_S = 30
MEMORY_LIMIT = "120MB"  # of DuckDB


@options.with_flag_groups
def watch(
    words: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="A file, a folder, - for a pipe, or a server's URL."),
    ],
    *,
    identity: options.IdentityFlags,
    every: Annotated[float, typer.Option(min=0.2, max=3600, help="Seconds between two polls of a URL.")] = 5,
    name: Annotated[str | None, typer.Option(help="What the pages and alerts call the source.")] = None,
    remote: Annotated[
        bool,
        typer.Option(
            "--remote", help="The server runs on another machine, so this one's device is not its own."
        ),
    ] = False,
    label: options.Label = None,
    server: options.ServerFlag = None,
    db: options.Db = None,
) -> None:
    """Follow a running server by its log or its metrics, and store each request. Ctrl-C ends it."""
    if name and words[1:]:
        raise UnusableInput("--name names one source. Watch each with a command of its own.")
    flags = vars(identity) | {"label": label}
    store: Callable[[Sequence[Log]], None]
    if server:
        push.refuse_what_cannot_be_sent(server, identity.model)
        spools = (
            user_state_path("roofwatch", False) / f"watch-{hashlib.sha256(server.encode()).hexdigest()[:12]}"
        )
        given, known = with_identity(users_catalog(db), flags)
        store, has_store = partial(_push, server), True
    else:
        local = options.store_at(db, MEMORY_LIMIT)
        spools = Path(f"{local.path}.watch")
        given, known = overrides_of_flags(local, **flags), users_catalog(db)

        store, has_store = storing_in(local), local.exists()

    def find_machine() -> Machine:
        return (
            this_computer() if identity.device else with_probe(this_computer(), known, tell, must_last=True)
        )

    sources = Sources(spools, given, find_machine, complain, every, name, remote, has_store)
    with ExitStack() as stack:
        stack.callback(sources.close)
        for word in dict.fromkeys(words):
            sources.open(word)
        tell(
            f"Watching {', '.join(one.spool.watch.source for one in sources.opened) or 'for logs'}. Ctrl-C ends it."
        )
        watcher = Watcher(sources, known, store, _print_lines)
        if sys.stdout.isatty():
            live = stack.enter_context(Live(console=Console(highlight=False), auto_refresh=False))
            watcher.show = partial(_redraw, live, watcher, deque(maxlen=RECENT_POINTS))
        stack.enter_context(Interruption.deferred())
        watcher.run()
    if watcher.store_fault:
        complain("Not all that was read is stored. It is kept, and the same command stores it.")
    if watcher.store_fault or any(isinstance(one, PolledServer) and one.has_failed for one in sources.opened):
        raise typer.Exit(UNUSABLE)


def storing_in(store: Store) -> Callable[[Sequence[Log]], None]:
    def add(logs: Sequence[Log]) -> None:
        take_in(store, (Source(name, io.BufferedReader(io.BytesIO(text))) for name, text in logs))

    return add


def _push(server: str, logs: Sequence[Log]) -> None:
    for name, text in logs:
        push.ask(server, "logs", {"name": name}, io.BytesIO(text), tries=1, wait_s=PUSH_WAIT_S)


def _print_lines(points: Sequence[Point], news: Sequence[News]) -> None:
    for line in (*map(point_line, filter(is_worth_a_line, points)), *map(_news_line, news)):
        print_line(line)


def _news_line(news: News) -> str:
    return f"{'Began' if news.has_begun else 'Ended'}: {news.source}: {news.message}"


def _redraw(
    live: Live, watcher: Watcher, recent: deque[Point], points: Sequence[Point], news: Sequence[News]
) -> None:
    """What ended stays above the view."""
    recent.extend(filter(is_worth_a_line, points))
    for one in news:
        if not one.has_begun:
            live.console.print(renderable([Text(_news_line(one), muted=True)]))
    blocks: list[Block] = [
        Card("warning", message, label=source.spool.watch.source)
        for source, own in watcher.followed.items()
        for message in own.problems.values()
    ]
    # The newest come first, since a small terminal cuts off the end.
    for title in dict.fromkeys(one.identity.model_title for one in reversed(recent)):
        own_points = [one for one in reversed(recent) if one.identity.model_title == title]
        blocks += [Text("tokens/s, measured of expected", lead=f"{title}:"), points_table(own_points)]
    live.update(renderable(blocks), refresh=True)
