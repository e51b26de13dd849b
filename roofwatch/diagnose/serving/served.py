"""The load tests and servers' logs of a view."""

from dataclasses import dataclass, field

from ingest.store.database import in_logs
from roofwatch.diagnose.notices import NoticesByLog, notices_by_log
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.servers import ServerLog, server_logs
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection

MOST_ON_PAGES = 300  # of each; a prediction takes milliseconds


@dataclass(frozen=True)
class ServingResults:
    loads: tuple[LoadTest, ...] = ()  # the newest first
    servers: tuple[ServerLog, ...] = ()
    notices: NoticesByLog = field(default_factory=dict)
    older: int = 0  # that are left out

    @property
    def all(self) -> tuple[LoadTest | ServerLog, ...]:
        return (*self.loads, *self.servers)

    @property
    def counted(self) -> tuple[LoadTest | ServerLog, ...]:
        return (*self.loads, *self.untested_servers)

    @property
    def untested_servers(self) -> list[ServerLog]:
        """Where a log holds load tests too, they are what counts as judged or not."""
        tested = {load.row["log_id"] for load in self.loads}
        return [server for server in self.servers if server.row["log_id"] not in tested]


def served_in(workspace: Workspace, selection: Selection, newest_only: bool = True) -> ServingResults:
    every = workspace.remembered(("served", selection), lambda: _served(workspace, selection))
    if not newest_only:
        return every
    loads, servers = every.loads[:MOST_ON_PAGES], every.servers[:MOST_ON_PAGES]
    return ServingResults(loads, servers, every.notices, len(every.all) - len(loads) - len(servers))


def _served(workspace: Workspace, selection: Selection) -> ServingResults:
    condition, parameters = selection.sql()
    rows = workspace.rows(
        f"""FROM loads WHERE NOT excluded AND {condition}
            ORDER BY measured_at DESC, log_id, byte_offset, position""",
        parameters,
    )
    loads = tuple(LoadTest(row, workspace.identities[row["identity_id"]]) for row in rows)
    servers = tuple(server_logs(workspace, selection))
    log_ids = {row["log_id"] for row in rows} | {server.row["log_id"] for server in servers}
    return ServingResults(
        loads, servers, notices_by_log(workspace.rows(f"FROM notices WHERE {in_logs(log_ids)}"))
    )
