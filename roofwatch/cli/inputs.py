"""Paths and identity flags, as the commands that read logs take them."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ingest.errors import UnusableInput
from ingest.sources import Source, Unreadable, files_under, sources_in
from ingest.store.database import Store
from ingest.store.edits import Edit
from ingest.store.rereading import catch_up, logs_behind

if TYPE_CHECKING:  # ingest starts faster without the estimator
    from estimator.model import Model


def sources_at(paths: Sequence[Path]) -> Iterator[Source | Unreadable]:
    """With a progress bar on a terminal."""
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


def catch_up_with_progress(store: Store) -> None:
    """After an upgrade, today's parsers read the stored logs once."""
    with store.reading() as cursor:
        behind = logs_behind(cursor)
    if not behind:
        return

    from rich.console import Console
    from rich.progress import Progress

    from roofwatch.lab.cache.workspace import Workspace
    from roofwatch.lab.queries.healthy import renew_marks

    print("The store was upgraded, so its logs are read again. It is safe to interrupt.", file=sys.stderr)
    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task("Reading", total=behind)
        catch_up(store, lambda logs: progress.advance(task, logs))
    renew_marks(Workspace(store))


def overrides_of_flags(store: Store, model: str | None, **flags: object) -> Edit:
    """A model that is given as a file is saved in the store, and then goes by its name."""
    if model and Path(model).is_file():
        from roofwatch.lab.user_data.user_catalog import save_beside_namesakes

        model = save_beside_namesakes(store, model_at(Path(model)))
    overrides = Edit.typed(model=model, **flags)
    if overrides.device and overrides.device_count:
        from estimator.catalog.device_groups import count_conflict
        from roofwatch.lab.user_data.user_catalog import UserCatalog

        match = UserCatalog.of(store).find_group(overrides.device)
        if conflict := count_conflict(overrides.device, match, overrides.device_count):
            raise UnusableInput(conflict)
    return overrides


def model_or_name(flag: str) -> "Model | str":
    """--model takes a file or a name."""
    return model_at(Path(flag)) if Path(flag).is_file() else flag


def model_at(path: Path) -> "Model":
    from roofwatch.diagnose.identity.model_files import model_in_file

    with path.open("rb") as stream:
        return model_in_file(str(path.absolute()), stream)
