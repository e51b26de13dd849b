"""The order of the stored commits. It takes all logs to tell, so each change to the cache works it out again.

A commit's `placed_at` is the one from git, else its own date where a log gives that, else when it was first measured.
A runtime's commits are held in the order of their build numbers. `rank` orders the commits that share a time.
"""

from datetime import timedelta

from duckdb import DuckDBPyConnection as Cursor

from ingest.dates import now
from ingest.records import MEASUREMENT_KINDS
from ingest.records.base import DIRTY

# A night's logs arrive in any order, and the first to do so places the commit. An earlier time moves it only if
# it is earlier by this much, since a move has every series with that commit searched again.
SAME_NIGHT = timedelta(days=1)
LOGS_TO_A_JUMP = 20  # a machine whose times go back more often than that sends its logs in no order

_MEASURED = " UNION ALL ".join(
    f"""SELECT log_id, label, commit, build, runtime, stored_at, measured_at, line, committed_at, ordering_build,
        commit_subject, commit_placed_at, commit_number, on_branch,
        coalesce(machine, device) AS machine_name FROM {kind.name}"""
    for kind in MEASUREMENT_KINDS
)
LOG_COMMITS_SQL = f"""
    SELECT log_id, label, commit, build, machine_name, stored_at, max(measured_at) AS measured_at, max(line) AS line,
        min(measured_at) AS first_at, min(line) AS first_line, min(committed_at) AS committed_at,
        min(ordering_build) AS ordering_build, list(DISTINCT runtime) AS runtimes, min(commit_subject) AS subject,
        min(commit_placed_at) AS git_at, min(commit_number) AS number, bool_or(on_branch) AS on_branch
    FROM ({_MEASURED}) GROUP BY ALL"""

TABLES_SQL = """
    CREATE TABLE commit_places (commit VARCHAR, placed_at TIMESTAMP, rank BIGINT);
    CREATE TABLE reordered_logs (log_id VARCHAR, reordered_at TIMESTAMP)"""

# A clock that was set back gives days that its machine has had already, until it jumps forward again.
_DOUBTED_SQL = f"""
    gaps AS (
        SELECT *, first_at - lag(first_at) OVER earlier AS gap, gap < -to_days({SAME_NIGHT.days}) AS jumps_back,
            first_at > min(first_at) OVER earlier AS is_within
        FROM log_commits WHERE commit IS NOT NULL
        WINDOW earlier AS (PARTITION BY machine_name ORDER BY stored_at, first_line)),
    stretches AS (
        SELECT *, count(*) FILTER (jumps_back) OVER (own ORDER BY stored_at, first_line) AS stretch,
            count(*) FILTER (jumps_back) OVER own <= 1 + count(*) OVER own / {LOGS_TO_A_JUMP} AS is_orderly
        FROM gaps WINDOW own AS (PARTITION BY machine_name)),
    doubted AS (
        SELECT *, is_orderly AND stretch > 0 AND first(is_within) OVER since
            AND max(gap) OVER since < -first(gap) OVER since AS is_doubted
        FROM stretches WINDOW since AS (PARTITION BY machine_name, stretch ORDER BY stored_at, first_line))"""

_PLACES_SQL = f"""
    WITH abbreviations AS (
        SELECT commit[:length] AS commit, min(commit) AS whole
        FROM (SELECT DISTINCT commit FROM log_commits WHERE length(commit) IN (40, 64)), range(7, 13) lengths(length)
        GROUP BY 1),
    {_DOUBTED_SQL},
    -- Another machine's time goes before a doubted one.
    trusted AS (
        SELECT *, coalesce(whole, commit) AS whole_commit, NOT is_doubted
            OR coalesce(min(machine_name) FILTER (NOT is_doubted) OVER own = machine_name, true) AS is_trusted
        FROM doubted LEFT JOIN abbreviations USING (commit) WINDOW own AS (PARTITION BY coalesce(whole, commit))),
    seen AS (
        SELECT list(DISTINCT commit) AS spellings, whole_commit, min(committed_at) AS committed_at,
            min(git_at) AS git_at, min(number) AS number,
            min(ordering_build) AS ordering_build, min(first_at) FILTER (is_trusted) AS first_at,
            min(struct_pack(stored_at, first_at, first_line)) FILTER (is_trusted) AS arrival
        FROM trusted GROUP BY whole_commit),
    dated AS (
        SELECT *, coalesce(git_at, least(committed_at,
            if(first_at < arrival.first_at - to_days({SAME_NIGHT.days}), first_at, arrival.first_at))) AS known_at
        FROM seen),
    placed AS (
        SELECT *, if(ordering_build IS NULL OR number IS NOT NULL, known_at,
            min(known_at) OVER (ORDER BY ordering_build DESC NULLS LAST)) AS placed_at
        FROM dated)
    SELECT unnest(spellings) AS commit, placed_at, rank FROM (
        SELECT *, row_number() OVER (
            PARTITION BY placed_at ORDER BY number, ordering_build, ends_with(whole_commit, '{DIRTY}'),
                arrival.first_at, arrival, whole_commit) AS rank
        FROM placed)"""


def place_commits(cursor: Cursor) -> None:
    """Notes the logs that hold a commit which has moved, so that their series count as changed."""
    cursor.execute(
        f"""CREATE OR REPLACE TEMP TABLE places AS {_PLACES_SQL};
            CREATE OR REPLACE TEMP TABLE moved AS SELECT commit FROM (FROM commit_places EXCEPT FROM places);
            DELETE FROM commit_places WHERE commit IN (FROM moved);
            INSERT INTO commit_places FROM places ANTI JOIN commit_places USING (commit);
            DELETE FROM reordered_logs WHERE log_id IN (SELECT log_id FROM log_commits JOIN moved USING (commit));
            INSERT INTO reordered_logs
                SELECT DISTINCT log_id, '{now()}'::TIMESTAMP FROM log_commits JOIN moved USING (commit)"""
    )
