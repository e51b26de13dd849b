"""Moves runs to identity_ids of their own where the text around them tells more than their log's output."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from duckdb import DuckDBPyConnection as Cursor

from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.store.database import append, dicts
from roofwatch.diagnose.identity.prose.guesses import Evidence, with_guesses
from roofwatch.diagnose.identity.prose.scope import MentionScope, StoredMention
from roofwatch.diagnose.runs.run_set import LEAST_TOKENS
from roofwatch.lab.user_data.user_catalog import UserCatalog

# Runs between the same two of these lines see the same text.
_CUTS = """SELECT DISTINCT log_id, cut FROM (
    SELECT log_id, unnest([0, line, section_end + 1] || edges) AS cut FROM mentions)
    WHERE cut IS NOT NULL"""


def regroup(cursor: Cursor, tables: Sequence[str], known: UserCatalog) -> None:
    """In a batch of the cache, with `mentions`, `setups` and these tables, the first of which is of the runs."""
    mentions: dict[str, list[StoredMention]] = defaultdict(list)
    columns = ", ".join(f'"{field}"' for field in StoredMention._fields)
    for row in dicts(cursor, f"SELECT log_id, {columns} FROM mentions ORDER BY log_id, line, position"):
        mentions[row.pop("log_id")].append(StoredMention(**row | {"values": json.loads(row["values"])}))
    if not mentions:
        return
    runs = " UNION ALL BY NAME ".join(f"FROM {table}" for table in tables)
    groups = dicts(
        cursor,
        f"""SELECT runs.log_id, identity_id, min(line) AS line, max(line) AS last_line, any_value(format) AS format,
                max(decode_tps) FILTER (sequences = 1 AND NOT speculative
                    AND coalesce(generated_tokens >= {LEAST_TOKENS}, true)) AS fastest_decode_tps
            FROM ({runs}) runs ASOF JOIN ({_CUTS}) cuts ON runs.log_id = cuts.log_id AND line >= cut
            GROUP BY runs.log_id, identity_id, cut ORDER BY 1, 3""",
    )
    setups = {row["identity_id"]: row for row in dicts(cursor, "FROM setups")}
    if moves := list(_moves(groups, mentions, setups, known)):
        cursor.execute(
            """CREATE TABLE moves (
                log_id VARCHAR, old UBIGINT, first INTEGER, last INTEGER, guessed VARCHAR, facts VARCHAR)"""
        )
        append(cursor, "moves", moves)
        for table in tables:
            cursor.execute(
                f"""UPDATE {table} runs SET identity_id = hash(old, guessed) FROM moves
                    WHERE runs.log_id = moves.log_id AND identity_id = old AND line BETWEEN first AND last"""
            )
        cursor.execute(
            """INSERT INTO setups SELECT DISTINCT setups.* REPLACE (
                        hash(old, guessed) AS identity_id, md5(setup_id || facts)[:12] AS setup_id, guessed AS body)
                    FROM setups JOIN moves ON identity_id = old"""
        )


def _moves(
    groups: list[dict[str, Any]],
    mentions: dict[str, list[StoredMention]],
    setups: dict[int, dict[str, Any]],
    known: UserCatalog,
) -> Iterator[tuple[object, ...]]:
    run_lines: dict[str, list[int]] = defaultdict(list)
    for group in groups:
        run_lines[group["log_id"]].append(group["line"])
    for group in groups:
        log_id, row = group["log_id"], setups[group["identity_id"]]
        logged = Setup.model_validate_json(row["body"], extra="ignore")
        edits = {field: row[field] for field in IDENTITY_FIELDS if row[f"{field}_origin"] == "user"}
        edited = logged.with_identity("user", **edits)
        scope = MentionScope(group["line"], run_lines[log_id], mentions[log_id])
        guessed = with_guesses(edited, scope, Evidence(group["format"], group["fastest_decode_tps"]), known)
        if guessed == edited:
            continue
        # The user's edits are put on again later, and rules hold them against what the log said.
        for field in edits:
            guessed = guessed.with_origin(getattr(logged.origins, field), **{field: getattr(logged, field)})
        facts = guessed.model_dump_json(include={*IDENTITY_FIELDS, "settings"}, exclude_defaults=True)
        body = guessed.model_dump_json(exclude_defaults=True)
        yield log_id, group["identity_id"], group["line"], group["last_line"], body, facts
