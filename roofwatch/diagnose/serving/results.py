"""The load tests and servers' logs of a view."""

from dataclasses import dataclass, field

from ingest.records.kinds import LOADS
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.notices import NoticesByLog, notices_by_log
from roofwatch.diagnose.serving.loads import LoadTest
from roofwatch.diagnose.serving.servers import ServerLog, server_logs

MOST_ON_PAGES = 300  # of each; a prediction takes milliseconds


@dataclass(frozen=True)
class ServingResults:
    loads: tuple[LoadTest, ...] = ()  # the newest first
    servers: tuple[ServerLog, ...] = ()
    notices: NoticesByLog = field(default_factory=dict)
    older: int = 0  # that are left out

    @property
    def newest(self) -> "ServingResults":
        """Keeps as many as a page judges."""
        loads, servers = self.loads[:MOST_ON_PAGES], self.servers[:MOST_ON_PAGES]
        return ServingResults(loads, servers, self.notices, len(self.all) - len(loads) - len(servers))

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


def serving_results(measured: Measurements) -> ServingResults:
    rows = sorted(measured.rows(LOADS), key=lambda row: row["log_id"])
    rows.sort(key=lambda row: row["measured_at"], reverse=True)
    loads = tuple(LoadTest(row, measured.identities[row["identity_id"]]) for row in rows)
    servers = tuple(server_logs(measured))
    log_ids = {row["log_id"] for row in rows} | {server.row["log_id"] for server in servers}
    return ServingResults(loads, servers, notices_by_log(measured.notices(log_ids)))
