"""Stores many sources. One that cannot be used is noted, and never sinks the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ingest.errors import OverLimit, UnusableInput
from ingest.records import MEASUREMENT_KINDS, LogWarning, TimeUnit
from ingest.sources import Source, Unreadable, readable
from ingest.store.database import Store
from ingest.store.edits import Edit
from ingest.store.logs import NoMeasurement, Receipt, add_log


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str
    cause: Literal["no measurement", "unreadable", "limit"]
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
    def is_unusable(self) -> bool:
        """A README among the logs does no harm, but a missing or damaged file may have been a log."""
        return not self.read or any(skipped.cause != "no measurement" for skipped in self.skipped)


def take_in(
    store: Store,
    sources: Iterable[Source | Unreadable],
    overrides: Edit | None = None,
    time_unit: TimeUnit | None = None,
    keep_notices: bool = False,
) -> Intake:
    """With `keep_notices`, for a scratch store, a log that has notices and no measurement goes in too."""
    intake = Intake()
    for source in sources:
        try:
            stream = readable(source).stream
            receipt = add_log(store, stream, source.name, overrides, time_unit, keep_notices=keep_notices)
            (intake.read if receipt.has_measurements else intake.notices_only).append(receipt)
            if not receipt.has_measurements:
                raise NoMeasurement(False, receipt.warnings)
        except NoMeasurement as error:
            intake.skipped.append(Skipped(source.name, str(error), "no measurement", error.warnings))
        except OverLimit as error:
            intake.skipped.append(Skipped(source.name, str(error), "limit"))
        except UnusableInput as error:
            intake.skipped.append(Skipped(source.name, str(error), "unreadable"))
    return intake
