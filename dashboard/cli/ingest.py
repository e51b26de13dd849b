"""roofwatch ingest"""

from typing import Annotated

import typer

from dashboard.cli import options
from dashboard.cli.inputs import said_by_flags, sources_at
from dashboard.cli.output import UNUSABLE, complain, complain_of_skipped, print_json, show
from dashboard.share.intake import intake_blocks, intake_json
from ingest.intake import take_in

# Past this, staged rows go to disk, which keeps memory level however long the log.
MEMORY_LIMIT = "200MB"

Server = Annotated[
    str | None, typer.Option("--server", metavar="URL", help="Push to this dashboard, with $ROOFWATCH_TOKEN.")
]


def ingest(
    paths: options.Paths,
    model: options.Model = None,
    quant: options.Quant = None,
    device: options.Device = None,
    device_count: options.DeviceCount = None,
    backend: options.Backend = None,
    runtime: options.Runtime = None,
    label: options.Label = None,
    commit: options.Commit = None,
    at: options.At = None,
    time_unit: options.Unit = None,
    server: Server = None,
    as_json: options.Json = False,
    db: options.Db = None,
) -> None:
    """Store logs. The same log again adds nothing, and takes the new flags."""
    flags = {"quant": quant, "device": device, "device_count": device_count, "backend": backend}
    flags |= {"runtime": runtime, "label": label, "commit": commit, "at": at}
    if server:
        from dashboard.cli.push import push

        intake = push(server, paths, flags | {"model": model, "time_unit": time_unit})
    else:
        store = options.store_at(db, MEMORY_LIMIT)
        said = said_by_flags(store, model, **flags)
        intake = take_in(store, sources_at(paths), said, time_unit)
        if said.model or said.device:
            from dashboard.analysis.user_catalog import UserCatalog

            for reason in UserCatalog.of(store).unknown_names(said.model, said.device):
                complain(f"{reason} It is stored as given.")
    if as_json:
        print_json(intake_json(intake))
        complain_of_skipped(intake)
    else:
        show(*intake_blocks(intake))
    if intake.is_unusable:
        raise typer.Exit(UNUSABLE)
