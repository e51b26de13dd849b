"""What people see a log as. Its name stays as it came, for scripts and for the model that it may hint at."""

from collections.abc import Mapping
from itertools import count

from duckdb import DuckDBPyConnection as Cursor

from ingest.dates import now, stored_time
from ingest.edits import Edit
from ingest.errors import UnusableInput
from ingest.masking import masked
from ingest.records import KIND_OF
from ingest.sources import NAMELESS
from ingest.store.database import Store, scalar, temporary_table
from ingest.store.staging import StagedLog
from ingest.yearless import with_year

LONGEST_TITLE = 300


def give_titles(cursor: Cursor, new: Mapping[str, StagedLog], flags: Edit) -> None:
    """New logs that came without a name, or under one that is in use, are titled for what ran and when."""
    rows = cursor.execute(
        """SELECT title FROM log_files
           WHERE name IN (SELECT unnest($1)) AND log_id NOT IN (SELECT unnest($2))""",
        [list({log.name for log in new.values()}), list(new)],
    )
    taken = {*NAMELESS, *(title for (title,) in rows.fetchall())}
    titles: list[tuple[object, ...]] = []
    for log_id, log in new.items():
        title = log.name
        if title in taken:
            about = _what_ran_and_when(log, flags)
            about = about if log.name in NAMELESS else f"{log.name}: {about}"
            numbered = (f"{about} ({number})" if number > 1 else about for number in count(1))
            title = next(one for one in numbered if one not in taken)
            titles.append((log_id, title))
        taken.add(title)
    if titles:
        temporary_table(cursor, "titles (log_id VARCHAR, title VARCHAR)", titles)
        cursor.execute("UPDATE log_files SET title = t.title FROM titles t WHERE t.log_id = log_files.log_id")


def rename_log(store: Store, log_id: str, title: str) -> None:
    if not 0 < len(title := masked(" ".join(title.split()))) <= LONGEST_TITLE:
        raise UnusableInput(f"A log's name has 1 to {LONGEST_TITLE} characters.")
    with store.writing() as cursor:
        if scalar(cursor, "SELECT count(*) FROM log_files WHERE title = ? AND log_id <> ?", [title, log_id]):
            raise UnusableInput(f"Another log is named {title}. Choose a different name.")
        renaming = "UPDATE log_files SET title = ?, revision = (SELECT revision FROM meta) WHERE log_id = ?"
        if not scalar(cursor, renaming, [title, log_id]):
            raise UnusableInput(f"No log has the id {log_id!r}. It may have been deleted.")


def _what_ran_and_when(log: StagedLog, flags: Edit) -> str:
    first = log.first_measurement
    assert first is not None
    model, quant, machine, device, runtime = (
        getattr(flags, field) or getattr(first.setup, field)
        for field in ("model", "quant", "machine", "device", "runtime")
    )
    what = f"{model} {quant or ''}" if model else f"{runtime or ''} {KIND_OF[type(first)].noun}s"
    where = f" on {machine or device}" if machine or device else ""
    at = flags.at or (first.at and with_year(first.at, first.at, now()))
    # The zone also keeps a line's number, as in `title:100`, from running into the minutes.
    return f"{what.strip()}{where}, {stored_time(at) or now():%Y-%m-%d %H:%M} UTC"
