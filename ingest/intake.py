"""Stores many sources. One that cannot be used is noted, and never sinks the others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ingest.errors import OverLimit, UnusableInput
from ingest.records import LogWarning, TimeUnit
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

    @property
    def log_ids(self) -> list[str]:
        return list(dict.fromkeys(receipt.log_id for receipt in self.read))

    @property
    def added(self) -> dict[str, int]:
        return {
            "logs": sum(receipt.status == "new" for receipt in self.read),
            "runs": sum(receipt.runs for receipt in self.read),
            "kernels": sum(receipt.kernels for receipt in self.read),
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
) -> Intake:
    intake = Intake()
    for source in sources:
        try:
            intake.read.append(add_log(store, readable(source).stream, source.name, overrides, time_unit))
        except NoMeasurement as error:
            intake.skipped.append(Skipped(source.name, str(error), "no measurement", error.warnings))
        except OverLimit as error:
            intake.skipped.append(Skipped(source.name, str(error), "limit"))
        except UnusableInput as error:
            intake.skipped.append(Skipped(source.name, str(error), "unreadable"))
    return intake
