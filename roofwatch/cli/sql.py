"""roofwatch sql"""

import sys
import threading
from contextvars import copy_context
from typing import Annotated

import typer

from ingest.limits import GIB
from ingest.store.queries import read_only_query
from roofwatch.cli import options
from roofwatch.cli.output import abort, complain, print_json, show
from roofwatch.present.document import Column, Table

MEMORY_BYTES = 8 * GIB


def sql(
    query: Annotated[
        str,
        typer.Argument(metavar="QUERY", help="SQL on the tables logs, runs, kernels, loads and intervals."),
    ],
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most rows to print.")] = 1_000,
    timeout: Annotated[
        float, typer.Option(min=0.1, max=86_400, help="Seconds; the store is locked meanwhile.")
    ] = 30,
    as_json: options.JsonFlag = False,
    db: options.Db = None,
) -> None:
    """Run a read-only query on the store."""
    store = options.existing_store(db)
    # Some queries ignore DuckDB's own limits of time and memory, so this process sets its own.
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    watchdog = threading.Timer(timeout, copy_context().run, [_give_up, timeout])
    watchdog.daemon = True
    try:
        names, rows = read_only_query(store, query, limit + 1, on_start=watchdog.start)
    finally:
        watchdog.cancel()
    if as_json:
        print_json({"columns": names, "rows": rows[:limit]})
    else:
        show(Table("query", list(map(Column, names)), rows[:limit]))
    if len(rows) > limit:
        complain(f"Only the first {limit:,} rows are shown. Raise --limit, or use `roofwatch export`.")


def _give_up(timeout_s: float) -> None:
    abort(f"The query ran for {timeout_s:g} s and was stopped. Raise --timeout, or use `roofwatch export`.")
