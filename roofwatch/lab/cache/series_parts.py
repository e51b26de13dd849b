"""What each log adds to each series, so that series can be listed and told unchanged without reading their runs."""

from collections.abc import Collection

from roofwatch.lab.metrics import DESCRIPTION_SQL, METRICS, measurements_sql

# Hashed twice, as DuckDB only XORs its last argument in, and a series' version is the XOR over its runs.
DIGEST_SQL = (
    "hash(hash(series, id, identity_id, value, tokens, depth, commit, build, measured_at, stored_at))"
)

_RANGES = (
    "count",
    "identity_id",
    "fewest_tokens",
    "most_tokens",
    "least_depth",
    "most_depth",
    "last_at",
    "ordered_by",
    "version",
    "reordered_at",
)
_SPLIT_BY = ("log_id", "label", "stored_at", "excluded")


def history_rows_sql(metrics: Collection[str] = METRICS) -> str:
    """A watched server's requests come when they like, and have alerts of their own. A branch is no history."""
    return f"(FROM {measurements_sql(metrics)} WHERE NOT (overlapped OR is_quoted OR on_branch) AND watched IS NULL)"


def parts_sql(rows: str) -> str:
    return f"""SELECT {", ".join(_SPLIT_BY)}, {DESCRIPTION_SQL}, bit_xor({DIGEST_SQL}) AS version
        FROM {rows} GROUP BY series, identity_id, {", ".join(_SPLIT_BY)}"""


def series_sql(parts: str) -> str:
    """A row for each series, as `Series.of` takes it, the most recently measured first."""
    return f"""SELECT series AS key, sum(count)::BIGINT AS count, min(identity_id) AS identity_id,
            min(fewest_tokens) AS fewest_tokens, max(most_tokens) AS most_tokens,
            min(least_depth) AS least_depth, max(most_depth) AS most_depth, max(last_at) AS last_at,
            max(ordered_by) AS ordered_by, xor(bit_xor(version), hash(max(reordered_at))) AS version,
            any_value(COLUMNS(* EXCLUDE ({", ".join(_RANGES + _SPLIT_BY)})))
        FROM {parts} LEFT JOIN reordered_logs USING (log_id)
        WHERE NOT excluded GROUP BY series ORDER BY max(last_at) DESC, sum(count) DESC, key"""
