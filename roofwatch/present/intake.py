"""What was read, and what was skipped and why."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ingest.intake import Intake, Receipt, Skipped
from ingest.records import MEASUREMENT_KINDS, LogWarning
from roofwatch.present.document import Block, Bullets, Card, Column, Table, Text
from roofwatch.wording import counted

MOST_LOGS_SHOWN = 200
MOST_WARNINGS_SHOWN = 20
MOST_SKIPPED_SHOWN = 20
_STATUS_WORDS = {
    "new": "added",
    "grown": "has grown",
    "updated": "already stored; gaps filled in",
    "known": "already stored",
}


def intake_json(intake: Intake) -> dict[str, Any]:
    read = [
        {"name": log.name, "log_id": log.log_id, "status": log.status, **log.added} for log in intake.read
    ]
    return intake.added | {"read": read} | problems_json(intake)


def problems_json(intake: Intake) -> dict[str, Any]:
    return {
        "warnings": [
            {"log": name, **warning.model_dump()}
            for name, warnings in _warnings(intake)
            for warning in warnings
        ],
        "skipped": [
            {"name": skipped.name, "reason": skipped.reason, "cause": skipped.cause}
            for skipped in intake.skipped
        ],
    }


def intake_blocks(intake: Intake) -> list[Block]:
    added = intake.added
    kinds = [kind for kind in MEASUREMENT_KINDS if added[kind.name]] or MEASUREMENT_KINDS[:1]
    *counts, last = counted(added["logs"], "log"), *(counted(added[kind.name], kind.noun) for kind in kinds)
    table = Table(
        "added",
        [
            Column("Log"),
            Column("Id", "id"),
            Column("Status"),
            *(Column(f"{kind.noun.capitalize()}s added", "count") for kind in kinds),
        ],
        [
            [log.name, log.log_id, _STATUS_WORDS[log.status], *(log.added[kind.name] for kind in kinds)]
            for log in intake.read
        ],
        most_shown=MOST_LOGS_SHOWN,
    )
    skipped = f" Skipped {counted(len(intake.skipped), 'file')}." if intake.skipped else ""
    return [
        *([table] if intake.read else []),
        *problem_blocks(intake),
        Text(f"Added {', '.join(counts)} and {last}.{skipped}"),
    ]


def problem_blocks(intake: Intake) -> list[Block]:
    """Files that may have been logs come before those that hold no measurement."""
    skipped = sorted(intake.skipped, key=lambda log: log.cause == "no measurement")
    unshown = len(skipped[MOST_SKIPPED_SHOWN:])
    return [
        *(
            Card("info", f"{log.name}: {counted(len(log.warnings), 'warning')}", warning_blocks(log.warnings))
            for log in intake.read
            if log.warnings
        ),
        *(
            Card("warning", f"Skipped {log.name}", [Text(log.reason), *warning_blocks(log.warnings)])
            for log in skipped[:MOST_SKIPPED_SHOWN]
        ),
        *([Text(f"{counted(unshown, 'other file')} skipped.")] if unshown else []),
    ]


def warning_blocks(warnings: Sequence[LogWarning], most: int | None = MOST_WARNINGS_SHOWN) -> list[Block]:
    lines = [f"Line {w.line}: {w.message}" if w.line else w.message for w in warnings[:most]]
    if unshown := len(warnings) - len(lines):
        lines.append(f"{unshown:,} more are not shown. The Logs page lists all of a stored log.")
    return [Bullets(lines)] if lines else []


def _warnings(intake: Intake) -> list[tuple[str, Sequence[LogWarning]]]:
    return [(log.name, log.warnings) for log in intake.read] + [
        (log.name, log.warnings) for log in intake.skipped
    ]


def add_answer(intake: Intake, name: str, answer: dict[str, Any]) -> None:
    """The reverse of `intake_json`, for a server's answer about one file."""
    if "read" not in answer:
        intake.skipped.append(Skipped(name, answer["error"], cause="limit"))
        return
    warnings: dict[str, list[LogWarning]] = defaultdict(list)
    for warning in answer["warnings"]:
        warnings[warning["log"]].append(LogWarning(line=warning["line"], message=warning["message"]))
    for log in answer["read"]:
        added = {kind.name: log.get(kind.name, 0) for kind in MEASUREMENT_KINDS}  # an older server has fewer
        intake.read.append(Receipt(log["name"], log["log_id"], log["status"], added, warnings[log["name"]]))
    intake.skipped += [
        Skipped(log["name"], log["reason"], log["cause"], warnings[log["name"]]) for log in answer["skipped"]
    ]
