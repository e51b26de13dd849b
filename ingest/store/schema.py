"""The store's format: its tables, the public views over them, and migrations."""

from collections.abc import Iterable
from importlib.resources import files

from ingest.records import KINDS, MEASUREMENT_KINDS, Kind
from ingest.records.base import SHORTEST_HASH
from ingest.records.columns import definitions, stored_columns
from ingest.setups import CORE_FIELDS, IDENTITY_FIELDS, MACHINE_FIELDS
from ingest.yearless import MOST_AHEAD


def _sql_file(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


# MIGRATIONS[0] takes format 1 to format 2, and so on. schema.sql stays as it is.
# A kind's table follows from its declaration. After a release, a new kind or field needs a step here, if
# only an empty one, so that stores are upgraded.
MIGRATIONS: tuple[str, ...] = (_sql_file("format_2.sql"), _sql_file("format_3.sql"))

_PRIVATE_COLUMNS = (
    "id, byte_offset, position, setup_key, commit_origin, commit_placed_at, commit_number, wrong_clock"
)

IS_FUTURE_SQL = f"({{}} > {{}} + INTERVAL {MOST_AHEAD.days} DAY)"  # of a time and its arrival

# Links hold these ids, so a set-up that names no machine or host keeps the one that format 1 gave it.
SETUP_ID_SQL = f"""md5(concat(json_array({", ".join(CORE_FIELDS)}, settings),
    {", ".join(f"' {field}=' || {field}" for field in MACHINE_FIELDS)}))[:12]"""


def current_format() -> int:
    return 1 + len(MIGRATIONS)


def first_format_sql() -> str:
    return _sql_file("schema.sql")


def upgrade_sql(stored_format: int) -> str:
    steps = [
        *MIGRATIONS[stored_format - 1 :],
        *map(_table, KINDS),
        *map(_edited_view, MEASUREMENT_KINDS),
        *map(_public_view, MEASUREMENT_KINDS),
        """CREATE OR REPLACE VIEW logs AS
           SELECT log_id, name, stored_at, size_bytes, line_count, sha256, is_sample, title FROM log_files""",
        f"UPDATE meta SET format = {current_format()}",
    ]
    return ";\n".join(steps)


def all_of(kinds: Iterable[Kind], columns: str, condition: str = "true") -> str:
    """A relation with the stored records of these kinds."""
    selects = (f"SELECT {columns} FROM {kind.table} WHERE {condition}" for kind in kinds)
    return f"({' UNION ALL '.join(selects)})"


def _table(kind: Kind) -> str:
    columns = definitions(stored_columns(kind))
    additions = "".join(f"; ALTER TABLE {kind.table} ADD COLUMN IF NOT EXISTS {column}" for column in columns)
    return f"CREATE TABLE IF NOT EXISTS {kind.table} ({', '.join(columns)}){additions}"


def _edited_view(kind: Kind) -> str:
    """A measurement as its log has it, overlaid by edits to its part of the log and then to itself."""
    identity = ", ".join(
        f"""coalesce(own.{field}, part.{field}, s.{field}) AS {field},
            if(coalesce(own.{field}, part.{field}) IS NULL, s.{field}_origin, 'user') AS {field}_origin"""
        for field in IDENTITY_FIELDS
    )
    measured_at = "coalesce(own.measured_at, part.measured_at, m.measured_at, m.stored_at)"
    said_commit = "lower(coalesce(own.commit, part.commit, m.commit))"
    is_logs_commit = f"""(starts_with(lower(m.commit), {said_commit}) OR starts_with({said_commit}, lower(m.commit)))
        AND least(len({said_commit}), len(m.commit)) >= {SHORTEST_HASH}"""
    return f"""
        CREATE OR REPLACE VIEW edited_{kind.name} AS
        SELECT m.id, m.log_id, m.line, m.byte_offset, m.position, m.format, m.setup_key,
            {identity}, s.params_b, s.settings,
            coalesce(own.label, part.label, m.label) AS label,
            coalesce(own.commit, part.commit, m.commit) AS commit,
            CASE WHEN {is_logs_commit} THEN m.commit_origin
                 WHEN coalesce(own.commit, part.commit) IS NOT NULL THEN 'user'
                 WHEN m.commit IS NOT NULL THEN m.commit_origin END AS commit_origin,
            coalesce(git.committed_at, if({is_logs_commit}, m.committed_at, NULL)) AS committed_at,
            coalesce(git.subject, if({is_logs_commit}, m.commit_subject, NULL)) AS commit_subject,
            git.line IS NOT DISTINCT FROM 'branch' AS on_branch,
            git.placed_at AS commit_placed_at, git.number AS commit_number,
            m.build,
            {measured_at} AS measured_at,
            CASE WHEN coalesce(own.measured_at, part.measured_at) IS NOT NULL THEN 'user'
                 WHEN m.measured_at IS NOT NULL THEN 'log' ELSE 'ingest' END AS measured_at_origin,
            {IS_FUTURE_SQL.format(measured_at, "m.stored_at")}
                OR (reset.id IS NOT NULL AND coalesce(own.measured_at, part.measured_at) IS NULL) AS wrong_clock,
            m.stored_at,
            coalesce(own.excluded, part.excluded, false) AS excluded,
            {", ".join(f"m.{figure}" for figure in kind.columns)}
        FROM {kind.table} m
        JOIN log_setups s USING (setup_key)
        LEFT JOIN edits part ON part.target = m.part_id
        LEFT JOIN edits own ON own.target = m.id
        LEFT JOIN reset_clocks reset ON reset.id = m.id
        LEFT JOIN commits git ON git.commit = coalesce(own.commit, part.commit, m.commit)
        WHERE NOT m.repeated"""


def _public_view(kind: Kind) -> str:
    return f"""
        CREATE OR REPLACE VIEW {kind.name} AS
        SELECT id AS {kind.id_column}, {SETUP_ID_SQL} AS setup_id, * EXCLUDE ({_PRIVATE_COLUMNS})
        FROM edited_{kind.name}"""
