"""The watched servers in the store. Only the parts that have changed are read again."""

from collections.abc import Hashable
from itertools import groupby

from roofwatch.diagnose.live.servers import WatchedServer, servers_of
from roofwatch.diagnose.live.stretches import Point, points_in, stretches_of
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import EVERYTHING, StoredMeasurements

MOST_PARTS = 400  # of each source, the newest

_PARTS = """
    SELECT log_id FROM (
        SELECT watched, log_id, max(measured_at) AS last_at
        FROM (SELECT watched, log_id, measured_at FROM runs_by_identity UNION ALL
              SELECT watched, log_id, measured_at FROM intervals_by_identity)
        WHERE watched IS NOT NULL GROUP BY ALL)
    QUALIFY row_number() OVER (PARTITION BY watched ORDER BY last_at DESC) <= ?"""


def watched_servers(workspace: Workspace, selection: Selection = EVERYTHING) -> list[WatchedServer]:
    # It outlasts changes of the store, since each entry has a version of its own.
    held: dict[str, tuple[Hashable, list[Point]]] = workspace.memo.get(
        ("stretches", selection), dict, version=0
    )

    def read() -> list[WatchedServer]:
        rows = workspace.rows(_PARTS, [MOST_PARTS]) if workspace.logs else []
        versions = workspace.versions_of({row["log_id"] for row in rows})
        current = {
            log_id: own
            for log_id, version in versions.items()
            if (own := held.get(log_id)) and own[0] == version
        }
        if changed := versions.keys() - current.keys():
            points = points_in(StoredMeasurements(workspace, selection), changed)
            by_log = {
                log_id: stretches_of(own) for log_id, own in groupby(points, lambda point: point.log_id)
            }
            current |= {log_id: (versions[log_id], by_log.get(log_id, [])) for log_id in changed}
        held.clear()
        held.update(current)
        return servers_of(stretch for _, own in current.values() for stretch in own)

    return workspace.memo.get(("watched servers", selection), read)
