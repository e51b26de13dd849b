"""What the store holds, short of its records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from duckdb import DuckDBPyConnection as Cursor

from ingest.records import KINDS
from ingest.store.database import dicts, in_logs, scalar
from ingest.store.schema import all_of
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.lab.user_data.marks import Mark, stored_marks
from roofwatch.lab.user_data.saved_views import SavedView, read_views
from roofwatch.lab.user_data.user_catalog import read_catalog

# A restored backup counts revisions a second time, so a log's version also takes in its text and edits.
_LOGS = """
    SELECT * EXCLUDE (opening, warnings, edits), coalesce(warnings, 0) AS warnings,
        hash(hash(log_id, revision, sha256, stored_at, time_unit, edits)) AS version
    FROM log_files
    LEFT JOIN (SELECT log_id, count(*) AS warnings FROM log_warnings GROUP BY 1) USING (log_id)
    LEFT JOIN (SELECT log_id, bit_xor(hash(hash(edits))) AS edits FROM edits GROUP BY 1) USING (log_id)
    ORDER BY stored_at, log_id"""


@dataclass(frozen=True)
class Listing:
    revision: int | None = None
    logs: dict[str, dict[str, Any]] = field(default_factory=dict)  # by id, the oldest first
    known: UserCatalog = field(default_factory=UserCatalog)
    saved_views: dict[str, SavedView] = field(default_factory=dict)
    marks: list[Mark] = field(default_factory=list)
    _record_counts: dict[str, int] = field(default_factory=dict)

    @classmethod
    def read(cls, stored: Cursor) -> Self:
        logs = {log["log_id"]: log for log in dicts(stored, _LOGS)}
        return cls(revision_of(stored), logs, read_catalog(stored), read_views(stored), stored_marks(stored))

    def record_counts(self, stored: Cursor, log_ids: Sequence[str]) -> list[int]:
        """It counts only on demand, as counting every log's records reads the whole store."""
        if uncounted := [log_id for log_id in log_ids if log_id not in self._record_counts]:
            query = f"SELECT log_id, count(*) FROM {all_of(KINDS, 'log_id', in_logs(uncounted))} GROUP BY 1"
            self._record_counts.update(dict.fromkeys(uncounted, 0) | dict(stored.execute(query).fetchall()))
        return [self._record_counts[log_id] for log_id in log_ids]


def revision_of(stored: Cursor) -> int:
    return int(scalar(stored, "SELECT revision FROM meta"))
