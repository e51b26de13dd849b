"""Paths and identity flags, as the commands that read logs take them."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ingest.edits import Edit
from ingest.sources import Source, Unreadable, files_under, sources_in

if TYPE_CHECKING:
    from ingest.store.database import Store


def sources_at(paths: Sequence[Path]) -> Iterator[Source | Unreadable]:
    """Opens them with a progress bar on a terminal."""
    files = files_under(paths)
    if not sys.stderr.isatty():
        for name, path in files:
            yield from sources_in(name, path)
        return

    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    columns = ("Reading", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        total_bytes = sum(path.stat().st_size for _, path in files if path.is_file())
        task = progress.add_task("", total=total_bytes or None)
        for name, path in files:
            yield from sources_in(name, path, lambda size_bytes: progress.advance(task, size_bytes))


def overrides_of_flags(store: "Store", **flags: object) -> Edit:
    """A model that is given as a file is saved in the store, and then goes by its name."""
    if not (flags.get("model") or flags.get("device")):  # ingest starts faster without the estimator
        return Edit.typed(**flags)
    from roofwatch.given import with_identity
    from roofwatch.lab.user_data.user_catalog import save_model, stored_catalog

    known = stored_catalog(store)
    overrides, extended = with_identity(known, flags)
    for model in extended.models[-1:] if extended.models != known.models else ():
        save_model(store, model)
    return overrides
