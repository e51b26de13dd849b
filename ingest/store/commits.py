"""What git said of the measured commits. It is stored, so that a server needs no clone."""

from collections.abc import Sequence
from typing import Annotated, Literal

from duckdb import DuckDBPyConnection as Cursor
from pydantic import AwareDatetime, Field

from ingest.dates import stored_time
from ingest.edits import Name
from ingest.records import MEASUREMENT_KINDS
from ingest.records.base import HASH, SHORTEST_HASH
from ingest.setups import Frozen
from ingest.store.database import Store, scalar, temporary_table
from ingest.store.schema import all_of

MOST_COMMITS = 20_000  # at a time


class Commit(Frozen):
    commit: Name  # as the runs spell it
    subject: Name | None
    committed_at: AwareDatetime
    placed_at: AwareDatetime  # on the main line, the latest date of it and its ancestors
    line: Literal["main", "branch"] | None  # uncommitted work is a branch; a shallow clone may not tell
    # Its place along the main line or, on a branch, that of its merge base.
    number: Annotated[int, Field(ge=0, lt=2**31)] | None


_COLUMNS = "commit VARCHAR, subject VARCHAR, committed_at TIMESTAMP, placed_at TIMESTAMP, line VARCHAR, number BIGINT"
# A branch's commit can reach the main line, but a clone that says the opposite is most likely out of date.
_KNOWLEDGE = (
    "CASE {0}.line WHEN 'main' THEN 3 WHEN 'branch' THEN 1 ELSE 0 END + ({0}.number IS NOT NULL)::INT"
)
_NEWS = f"""SELECT DISTINCT ON (commit) told.* FROM told LEFT JOIN commits known USING (commit)
    WHERE known.commit IS NULL OR {_KNOWLEDGE.format("told")} > {_KNOWLEDGE.format("known")}
        OR (told.line = 'branch' AND known.line = 'branch' AND told.number > known.number)"""
_DROPPED = f"""SELECT * REPLACE ('branch' AS line, NULL AS number) FROM commits SEMI JOIN dropped
    ON lower(commit[:{SHORTEST_HASH}]) = whole[:{SHORTEST_HASH}] AND starts_with(whole, lower(commit))
    WHERE line = 'main'"""
_MEASURED = f"""(FROM {all_of(MEASUREMENT_KINDS, "DISTINCT commit, log_id, stored_at", "commit IS NOT NULL")}
    UNION ALL SELECT commit, log_id, stored_at FROM edits JOIN log_files USING (log_id) WHERE commit IS NOT NULL)"""


def unsettled_commits(store: Store) -> list[str]:
    """Gives the stored hashes that have no place on a main line yet, the latest first."""
    with store.reading() as cursor:
        rows = cursor.execute(
            f"""SELECT commit FROM {_MEASURED}
                WHERE regexp_full_match(commit, '{HASH}')
                    AND commit NOT IN (SELECT commit FROM commits WHERE line = 'main' AND number IS NOT NULL)
                GROUP BY commit ORDER BY max(stored_at) DESC LIMIT {MOST_COMMITS}"""
        )
        return [commit for (commit,) in rows.fetchall()]


def save_commits(store: Store, commits: Sequence[Commit], dropped: Sequence[str] = ()) -> None:
    """`dropped` are full hashes that have left the main line. It writes only what is new.

    The logs that this touches count as changed, so the cache takes them anew.
    """
    rows = [
        (
            one.commit,
            one.subject,
            stored_time(one.committed_at),
            stored_time(one.placed_at),
            one.line,
            one.number,
        )
        for one in commits
    ]

    def has_news(cursor: Cursor) -> bool:
        temporary_table(cursor, f"told ({_COLUMNS})", rows)
        temporary_table(cursor, "dropped (whole VARCHAR)", [(one,) for one in dropped])
        return bool(scalar(cursor, f"CREATE OR REPLACE TEMP TABLE news AS {_NEWS} UNION ALL {_DROPPED}"))

    with store.reading() as cursor:
        if not has_news(cursor):
            return
    with store.writing(is_derived=True) as cursor:
        has_news(cursor)
        cursor.execute(
            f"""DELETE FROM commits WHERE commit IN (SELECT commit FROM news);
                INSERT INTO commits FROM news;
                UPDATE log_files SET revision = (SELECT revision FROM meta)
                WHERE log_id IN (SELECT log_id FROM {_MEASURED} SEMI JOIN news USING (commit))"""
        )
