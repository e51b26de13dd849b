"""roofwatch ingest"""

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import IO, Annotated, Any

import typer

from ingest.intake import Intake
from ingest.records import TimeUnit
from ingest.store.logs import Duplicates, held_by, take_in
from roofwatch.cli import options
from roofwatch.cli.commits import lasting_name, spellings_in, tell_server, tell_store
from roofwatch.cli.inputs import overrides_of_flags, sources_at
from roofwatch.cli.output import UNUSABLE, complain, complain_of_skipped, print_json, show
from roofwatch.collect.git import Repository
from roofwatch.lab.user_data.user_catalog import stored_catalog
from roofwatch.present.document import Text
from roofwatch.present.intake import intake_blocks, intake_json

# Past this, staged rows go to disk, which keeps memory level however long the log.
MEMORY_LIMIT = "200MB"


@options.with_flag_groups
def ingest(
    paths: options.Paths,
    *,
    identity: options.IdentityFlags,
    label: options.Label = None,
    commit: options.Commit = None,
    at: options.At = None,
    time_unit: options.Unit = None,
    duplicates: Annotated[
        Duplicates | None,
        typer.Option(
            help="A log whose rounded figures all look stored already: keep it with a warning (default), or skip it."
        ),
    ] = None,
    server: options.ServerFlag = None,
    repo: options.Repo = None,
    as_json: options.JsonFlag = False,
    db: options.Db = None,
) -> None:
    """Store logs. The same log again adds nothing, unless it comes with another machine, commit or time."""
    repository = Repository.given(repo)
    flags = vars(identity) | {"label": label, "commit": lasting_name(commit, repository), "at": at}
    intake, caused = store_or_push(paths, flags, time_unit, duplicates, server, db, repository)
    try:
        if as_json:
            print_json(intake_json(intake) | caused)
            complain_of_skipped(intake)
        else:
            show(*intake_blocks(intake), *(Text(line, lead="New:") for line in caused.get("headlines", ())))
    except OSError as error:
        # The status is that of the storing, so what is left to print must not fail again at the exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        complain(f"The logs were read and stored, but the answer could not be written: {error.strerror}.")
    if duplicates is None and any(receipt.looks_stored for receipt in intake.read):
        complain(
            "Some runs look stored already. `roofwatch delete ID` removes a copy, and "
            "`--duplicates skip` leaves copies out."
        )
    if intake.is_unusable:
        raise typer.Exit(UNUSABLE)


def store_or_push(
    paths: Sequence[Path],
    flags: Mapping[str, object],
    time_unit: TimeUnit | None,
    duplicates: Duplicates | None,
    server: str | None,
    db: Path | None,
    repository: Repository,
    commits: Collection[str] = (),
) -> tuple[Intake, dict[str, list[Any]]]:
    """Gives what was read and, from a server, the regressions and alerts that it caused."""
    named = [*commits, *map(str, filter(None, [flags.get("commit")]))]
    if server:
        from roofwatch.cli.push import push

        head, told = repository.head(), set[str]()

        def tell_first(body: IO[bytes]) -> None:
            """A server raises its alerts at once, so it must know a branch's commit before its runs."""
            own = {*named, *spellings_in(body, head.commit if head else "")}
            tell_server(server, repository, own - told)
            told.update(own)

        pushed = push(server, paths, {**flags, "time_unit": time_unit, "duplicates": duplicates}, tell_first)
        tell_server(server, repository)
        return pushed
    store = options.store_at(db, MEMORY_LIMIT)
    overrides = overrides_of_flags(store, **flags)
    intake = take_in(store, sources_at(paths), overrides, time_unit, hold=held_by(duplicates))
    tell_store(store, repository, named)
    if overrides.model or overrides.device:
        for reason in stored_catalog(store).unknown_names(overrides.model, overrides.device):
            complain(f"{reason} It is stored as given.")
    return intake, {}
