"""Reads many sources. One that cannot be used is noted, and never sinks the others."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, get_args

from ingest.errors import NoMeasurement, NotALog, OverLimit, UnusableInput
from ingest.records import MEASUREMENT_KINDS, LogWarning, TimeUnit
from ingest.scan import scan
from ingest.sources import Source, Unreadable, readable
from ingest.text import Chunk

WARNINGS_KEPT = 1_000

LogStatus = Literal["new", "grown", "updated", "known"]
# A duplicate has no measurement that the store lacks; an overlap has some.
ConflictKind = Literal["duplicate", "overlap"]


@dataclass(eq=False)
class ScannedLog:
    """What is known of a log's text, once all its records have been taken."""

    name: str
    time_unit: TimeUnit | None
    size_bytes: int = 0
    line_count: int = 0
    sha256: str = ""
    warnings: list[LogWarning] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # by kind; the taker of the records keeps it

    @property
    def has_measurements(self) -> bool:
        return any(self.counts[kind.name] for kind in MEASUREMENT_KINDS)

    def records(self, chunks: Iterable[Chunk]) -> Iterator[Any]:
        unlisted = 0
        for record in scan(self._measured(chunks), self.name, self.time_unit):
            if type(record) is not LogWarning:  # isinstance is slow on models
                yield record
            elif len(self.warnings) < WARNINGS_KEPT:
                self.warnings.append(record)
            else:
                unlisted += 1
        if unlisted:
            self.warnings.append(LogWarning(line=None, message=f"{unlisted:,} more warnings are not listed."))
        self.warnings.sort(key=lambda warning: warning.line or 0)

    def _measured(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        digest = hashlib.sha256()
        for chunk in chunks:
            digest.update(chunk.data)
            self.size_bytes += len(chunk.data)
            yield chunk
        self.sha256 = digest.hexdigest()
        if self.size_bytes:
            self.line_count = chunk.first_line + chunk.data.count(b"\n", 0, -1)


AnyLog = TypeVar("AnyLog", bound=ScannedLog)


@dataclass(frozen=True)
class Receipt:
    name: str
    log_id: str
    status: LogStatus
    added: Mapping[str, int]  # by kind of measurement
    warnings: Sequence[LogWarning]
    looks_stored: bool = False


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

    @property
    def log_ids(self) -> list[str]:
        return list(dict.fromkeys(receipt.log_id for receipt in self.read))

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

    def attempt(self, source: Source | Unreadable, read: Callable[[Source], AnyLog]) -> AnyLog | None:
        """Notes the source as skipped if it cannot be read, or holds no measurement."""
        try:
            log = read(readable(source))
        except NotALog as error:
            self.skipped.append(Skipped(source.name, str(error), "no measurement"))
        except UnusableInput as error:
            cause: Literal["limit", "unreadable"] = "limit" if isinstance(error, OverLimit) else "unreadable"
            self.skipped.append(Skipped(source.name, str(error), cause))
        else:
            if not log.has_measurements:
                reason = str(NoMeasurement(not log.size_bytes, bool(log.warnings)))
                self.skipped.append(Skipped(source.name, reason, "no measurement", log.warnings))
            return log
        return None
