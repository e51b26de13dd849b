"""Stores many sources, in batches. One that cannot be used is noted, and never sinks the others."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, get_args

from ingest.errors import NoMeasurement, NotALog, OverLimit, UnusableInput
from ingest.records import MEASUREMENT_KINDS, LogWarning, TimeUnit
from ingest.records.notice import NOTICES
from ingest.sources import Source, Unreadable, readable
from ingest.store.adding import AddOptions, Receipt, add_batch
from ingest.store.conflicts import Conflict, ConflictKind
from ingest.store.database import Store, StoreError
from ingest.store.edits import Edit
from ingest.store.staging import Batch, StagedLog

Duplicates = Literal["keep", "skip"]


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str
    cause: Literal["no measurement", "unreadable", "limit"] | ConflictKind
    warnings: Sequence[LogWarning] = ()


@dataclass
class Intake:
    read: list[Receipt] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notices_only: list[Receipt] = field(default_factory=list)  # these are listed as skipped too

    @property
    def log_ids(self) -> list[str]:
        return list(dict.fromkeys(receipt.log_id for receipt in (*self.read, *self.notices_only)))

    @property
    def added(self) -> dict[str, int]:
        return {"logs": sum(receipt.status == "new" for receipt in self.read)} | {
            kind.name: sum(receipt.added[kind.name] for receipt in self.read) for kind in MEASUREMENT_KINDS
        }

    @property
    def held(self) -> list[Skipped]:
        """The skipped logs that would have doubled stored runs."""
        return [skipped for skipped in self.skipped if skipped.cause in get_args(ConflictKind)]

    @property
    def is_unusable(self) -> bool:
        """A README among the logs does no harm, but a missing or damaged file may have been a log."""
        is_damaged = any(skipped.cause in ("unreadable", "limit") for skipped in self.skipped)
        return is_damaged or not (self.read or self.held)


def held_by(duplicates: Duplicates | None) -> tuple[ConflictKind, ...]:
    """Where nobody can be asked, a log that has any new measurement is always added."""
    return ("duplicate",) if duplicates == "skip" else ()


def take_in(
    store: Store,
    sources: Iterable[Source | Unreadable],
    overrides: Edit | None = None,
    time_unit: TimeUnit | None = None,
    keep_notices: bool = False,
    hold: Collection[ConflictKind] = (),
) -> Intake:
    """With `keep_notices`, for a scratch store, a log that has notices and no measurement goes in too.

    A log that would do what `hold` names is skipped. To add it after all, take it in again without.
    """
    intake, options, unread = Intake(), AddOptions(overrides or Edit(), hold), iter(sources)
    for first in unread:
        with Batch(store) as batch:
            logs = [
                log
                for log in _staged(batch, chain([first], unread), time_unit, intake.skipped)
                if log.has_measurements or (keep_notices and log.counts[NOTICES.name])
            ]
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
                    (intake.read if log.has_measurements else intake.notices_only).append(outcome)
    return intake


def _staged(
    batch: Batch, sources: Iterable[Source | Unreadable], time_unit: TimeUnit | None, skipped: list[Skipped]
) -> Iterator[StagedLog]:
    """Until the batch is full."""
    for source in sources:
        try:
            log = batch.read(readable(source).stream, source.name, time_unit)
        except NotALog as error:
            skipped.append(Skipped(source.name, str(error), "no measurement"))
        except UnusableInput as error:
            cause: Literal["limit", "unreadable"] = "limit" if isinstance(error, OverLimit) else "unreadable"
            skipped.append(Skipped(source.name, str(error), cause))
        else:
            if not log.has_measurements:
                reason = str(NoMeasurement(not log.size_bytes, bool(log.warnings)))
                skipped.append(Skipped(source.name, reason, "no measurement", log.warnings))
            yield log
        if batch.is_full:
            return
