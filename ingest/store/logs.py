"""Adds logs to the store, in batches, and deletes them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import IO, Literal

from ingest.edits import Edit
from ingest.errors import NoMeasurement, StoreError, UnusableInput
from ingest.intake import ConflictKind, Intake, Receipt, Skipped
from ingest.records import TimeUnit
from ingest.sources import Source, Unreadable
from ingest.store import repeats
from ingest.store.adding import AddOptions, add_batch
from ingest.store.conflicts import Conflict
from ingest.store.copying import PARSED_TABLES, forget_unused_setups
from ingest.store.database import Store, scalar, temporary_table
from ingest.store.staging import Batch, StagedLog

_OF_LOGS = (
    *PARSED_TABLES,
    "log_chunks",
    "log_parts",
    "log_files",
    "edits",
    "former_setup_ids",
    "reset_clocks",
    "overlap_keys",
)
Duplicates = Literal["keep", "skip"]


def add_log(
    store: Store,
    stream: IO[bytes],
    name: str,
    overrides: Edit | None = None,
    time_unit: TimeUnit | None = None,
    is_sample: bool = False,
) -> Receipt:
    """For many logs, `take_in` is far faster."""
    with Batch(store) as batch:
        log = batch.read(stream, name, time_unit)
        if not log.has_measurements:
            raise NoMeasurement(not log.size_bytes, bool(log.warnings))
        (receipt,) = add_batch(store, batch, [log], AddOptions(overrides or Edit(), is_sample=is_sample))
    assert isinstance(receipt, Receipt)
    return receipt


def delete_logs(store: Store, log_ids: Sequence[str]) -> None:
    with store.writing() as cursor:
        temporary_table(cursor, "deleted (log_id VARCHAR)", [(log_id,) for log_id in log_ids])
        if unknown := scalar(cursor, "FROM deleted ANTI JOIN log_files USING (log_id)"):
            raise UnusableInput(f"No log has the id {unknown!r}. It may have been deleted.")
        repeats.note_stamped_lines(cursor, "FROM deleted")
        for table in _OF_LOGS:
            cursor.execute(f"DELETE FROM {table} WHERE log_id IN (FROM deleted)")
        cursor.execute("DELETE FROM healthy_runs WHERE split_part(key, '-', 1) IN (FROM deleted)")
        repeats.mark_repeats(cursor)
        forget_unused_setups(cursor)
    try:
        store.erase_deleted()
    except StoreError as error:
        raise StoreError(
            f"The logs are deleted, but their text may be in the file until the next deletion. {error}"
        ) from error


def held_by(duplicates: Duplicates | None) -> tuple[ConflictKind, ...]:
    """Where nobody can be asked, a log that has any new measurement is always added."""
    return ("duplicate",) if duplicates == "skip" else ()


def take_in(
    store: Store,
    sources: Iterable[Source | Unreadable],
    overrides: Edit | None = None,
    time_unit: TimeUnit | None = None,
    hold: Collection[ConflictKind] = (),
) -> Intake:
    """A log that would do what `hold` names is skipped. To add it after all, take it in again without."""
    intake, options, unread = Intake(), AddOptions(overrides or Edit(), hold), iter(sources)
    for first in unread:
        with Batch(store) as batch:
            logs = list(_staged(batch, chain([first], unread), time_unit, intake))
            try:
                outcomes = add_batch(store, batch, logs, options)
            except StoreError as error:
                if not intake.read:
                    raise
                so_far = f"The logs up to {intake.read[-1].name} are stored, and sending all again is safe."
                raise type(error)(f"{error} {so_far}") from error
            for log, outcome in zip(logs, outcomes, strict=True):
                if isinstance(outcome, Conflict):
                    intake.skipped.append(Skipped(log.name, outcome.message, outcome.kind))
                else:
                    intake.read.append(outcome)
    return intake


def _staged(
    batch: Batch, sources: Iterable[Source | Unreadable], time_unit: TimeUnit | None, intake: Intake
) -> Iterator[StagedLog]:
    """Stages logs until the batch is full."""
    for source in sources:
        log = intake.attempt(source, lambda own: batch.read(own.stream, own.name, time_unit))
        if log and log.has_measurements:
            yield log
        if batch.is_full:
            return
