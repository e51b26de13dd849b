"""The load tests and servers' logs of a view."""

from dataclasses import dataclass, field

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.notices import NoticesByLog, notices_by_log
from dashboard.analysis.queries.selection import Selection
from dashboard.analysis.serving.loads import LoadTest
from dashboard.analysis.serving.servers import ServerLog, server_logs
from ingest.store.database import in_logs

MOST_ON_PAGES = 300  # of each; a prediction takes milliseconds


@dataclass(frozen=True)
class Served:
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


def served_in(workspace: Workspace, selection: Selection, newest_only: bool = True) -> Served:
    every = workspace.remembered(("served", selection), lambda: _served(workspace, selection))
    if not newest_only:
        return every
    loads, servers = every.loads[:MOST_ON_PAGES], every.servers[:MOST_ON_PAGES]
    return Served(loads, servers, every.notices, len(every.all) - len(loads) - len(servers))


def _served(workspace: Workspace, selection: Selection) -> Served:
    condition, parameters = selection.sql()
    rows = workspace.rows(
        f"""FROM loads WHERE NOT excluded AND {condition}
            ORDER BY measured_at DESC, log_id, byte_offset, position""",
        parameters,
    )
    loads = tuple(LoadTest(row, workspace.identities[row["cohort"]]) for row in rows)
    servers = tuple(server_logs(workspace, selection))
    log_ids = {row["log_id"] for row in rows} | {server.row["log_id"] for server in servers}
    return Served(loads, servers, notices_by_log(workspace.rows(f"FROM notices WHERE {in_logs(log_ids)}")))
