"""Adds one log, and deletes logs."""

from collections.abc import Sequence
from typing import IO

from ingest.errors import NoMeasurement, UnusableInput
from ingest.records import TimeUnit
from ingest.store import repeats
from ingest.store.adding import AddOptions, Receipt, add_batch
from ingest.store.copying import PARSED_TABLES, forget_unused_setups
from ingest.store.database import Store, StoreError, scalar, temporary_table
from ingest.store.edits import Edit
from ingest.store.staging import Batch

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


def add_log(
    store: Store,
    stream: IO[bytes],
    name: str,
    overrides: Edit | None = None,
    time_unit: TimeUnit | None = None,
    is_sample: bool = False,
) -> Receipt:
    """For many logs, `ingest.intake.take_in` is far faster."""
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
