"""Judged measurements, as a diagnosis reads them. They are in memory for a check, and in the cache for the lab."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, NamedTuple, TypeVar

from estimator.workload import Phase
from ingest.lines import SourceLine
from ingest.records import Kind
from ingest.records.arrays import Columns, Row
from ingest.records.kinds import RUNS
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.findings import Case
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.notices import QuotedNotice
from roofwatch.diagnose.prose.passages import PlacedText
from roofwatch.diagnose.workloads import WorkloadSpan

T = TypeVar("T")


class Only(NamedTuple):
    """Narrows a question. A field of None takes all."""

    log_ids: Collection[str] | None = None
    identity_ids: Collection[int] | None = None
    ids: Collection[str] | None = None
    with_excluded: bool = False


INCLUDED, ALL = Only(), Only(with_excluded=True)


@dataclass(frozen=True)
class SetupQuery(Generic[T]):
    """Sums up all the runs of each set-up, so the lab can keep a result until its set-up changes."""

    name: str
    columns: tuple[str, ...]
    result_type: type[T]  # it must survive JSON
    compute: Callable[[Columns, Mapping[int, Identity]], dict[int, T]]  # by `canonical_setup`


LEVEL_RUNS = 10


class Level(NamedTuple):
    """How fast one set-up now is on one workload."""

    identity: Identity
    phase: Phase
    workload: int
    span: WorkloadSpan
    tps: Sequence[float]  # of the newest LEVEL_RUNS since its last step
    runs: int  # since that step
    newest_id: str
    newest_code: tuple[str | None, str | None]  # its commit and build
    newest_at: datetime


class Measurements(ABC):
    """Its methods only fetch. The columns of a kind are those of `Records` and those that `judge` adds."""

    known: UserCatalog
    identities: Mapping[int, Identity]
    logs: Mapping[str, Row]  # by id, the oldest first
    pending: Collection[str] = ()  # logs that are not judged yet

    @abstractmethod
    def columns(self, kind: Kind, names: Sequence[str], only: Only = INCLUDED) -> Columns:
        """The rows come in any order."""

    @abstractmethod
    def rows(self, kind: Kind, only: Only = INCLUDED, most: int | None = None) -> list[Row]:
        """They come in the order of their arrival and their lines, and have their identity's columns too."""

    @abstractmethod
    def counts(self, kind: Kind, only: Only = INCLUDED) -> dict[tuple[str, int], int]:
        """Counts by log and identity, in the order of their arrival and their lines."""

    @abstractmethod
    def notices(self, log_ids: Collection[str] | None = None) -> list[QuotedNotice]:
        """Gives all those of these logs or, with None, those in view that hold for no measurement."""

    @abstractmethod
    def passages(self, log_id: str) -> Sequence[PlacedText]:
        """Gives that log's own words, in the order of their lines."""

    def untimed(self) -> Sequence[tuple[Identity, Case]]:
        """Gives what the settings of the logs with no measurement prove. No store holds such a log."""
        return ()

    @abstractmethod
    def source_lines(self, ids: Sequence[str]) -> Mapping[str, list[SourceLine]]:
        """Gives only the text that each record was read from, which is safe to share. Raises StoreBusy."""

    @abstractmethod
    def levels(self) -> Sequence[Level]:
        """Gives them for all machines, in view or not. It may give none if no two machines have the same device."""

    def by_setup(self, query: SetupQuery[T]) -> list[T]:
        return list(query.compute(self.columns(RUNS, query.columns), self.identities).values())

    def unfiltered(self) -> "Measurements":
        """Rules look at whole logs, though a view may show only a part."""
        return self

    def logs_in_view(self) -> Collection[str]:
        """Some of them may have no measurement in view."""
        return self.logs.keys()

    def remembered(
        self, key: Hashable, compute: Callable[[], T], log_ids: Collection[str] | None = None
    ) -> T:
        """The lab holds the result for this view until these logs change or, with None, until any does."""
        return compute()

    def log_name(self, log_id: str) -> str:
        """Gives it as people see it. The name that it came with is in `logs`."""
        # Another thread or process may have cached a log that is not listed yet.
        return str(self.logs.get(log_id, {}).get("title", log_id))

    def counts_by_log(self, kind: Kind, only: Only = INCLUDED) -> Counter[str]:
        by_log: Counter[str] = Counter()
        for (log_id, _), own in self.counts(kind, only).items():
            by_log[log_id] += own
        return by_log
