"""A log's notices, as rules see them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from ingest.causes import known_causes


@dataclass(frozen=True)
class QuotedNotice:
    """A stored `Notice`, with the text that it was read from."""

    id: str
    log_id: str
    line: int
    text: str
    cause: str
    values: Mapping[str, str | int | float]
    first_line: int
    last_line: int | None


NoticesByLog = Mapping[str, tuple[QuotedNotice, ...]]


def notices_by_log(rows: Iterable[dict[str, Any]]) -> NoticesByLog:
    """From rows of the workspace's `notices`. Each log's are in the order of its lines."""
    by_log = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row["log_id"], row["line"], row["position"])):
        cells = {field.name: row[field.name] for field in fields(QuotedNotice)}
        by_log[row["log_id"]].append(QuotedNotice(**cells | {"values": json.loads(row["values"])}))
    return {log_id: tuple(notices) for log_id, notices in by_log.items()}


def end_at_their_run_sql(runs_table: str) -> str:
    """Ends each notice about one run at that run. Only here are the runs of all a log's set-ups seen together."""
    causes = ", ".join(f"'{cause.name}'" for cause in known_causes().values() if cause.is_of_one_run)
    return f"""UPDATE notices SET last_line = least(notices.last_line, ends.line)
        FROM (SELECT own.id, run.line FROM notices own ASOF JOIN {runs_table} run
                ON own.log_id = run.log_id AND own.first_line <= run.line WHERE own.cause IN ({causes})) ends
        WHERE notices.id = ends.id"""
