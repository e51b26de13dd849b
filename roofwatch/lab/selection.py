"""Which stored runs and kernels a view holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Self

from ingest.dates import read_date, stored_time
from ingest.errors import UnusableInput
from roofwatch.wording import FIELD_TITLES

# A link parameter, which is also a field of Selection, and its column in the workspace.
FACETS = {
    "model": "model",
    "device": "device",
    "machine": "machine",
    "quant": "quant",
    "backend": "backend",
    "runtime": "runtime",
    "label": "label",
    "commit": "commit",
    "log": "log_id",
    "setup": "setup_id",
}
FACET_TITLES = {facet: FIELD_TITLES.get(facet, "") for facet in FACETS} | {"log": "Log", "setup": "Set-up"}
LINK_PARAMETERS = (*FACETS, "since", "until", "as_of")
UNKNOWN = "unknown"  # selects a null


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each field that is set narrows it. Times are UTC."""

    model: tuple[str, ...] = ()
    device: tuple[str, ...] = ()
    machine: tuple[str, ...] = ()
    quant: tuple[str, ...] = ()
    backend: tuple[str, ...] = ()
    runtime: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    commit: tuple[str, ...] = ()
    log: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None  # included
    as_of: datetime | None = None  # only what was stored by then

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Sequence[str]]) -> Self:
        since, until, as_of = (_moment(name, parameters.get(name)) for name in ("since", "until", "as_of"))
        return cls(
            since=since and since.date(),
            until=until and until.date(),
            as_of=as_of,
            **{facet: tuple(filter(None, parameters.get(facet, ()))) for facet in FACETS},
        )

    def parameters(self) -> dict[str, list[str]]:
        facets = {facet: list(values) for facet in FACETS if (values := getattr(self, facet))}
        times = {"since": self.since, "until": self.until, "as_of": self.as_of}
        return facets | {name: [moment.isoformat()] for name, moment in times.items() if moment}

    @property
    def cuts_through_logs(self) -> bool:
        """Says whether it filters on what the cache's summaries of logs do not tell apart."""
        return bool(self.commit or self.since or self.until)

    @property
    def is_of_any_setup(self) -> bool:
        return not self.setup and self == self.for_any_setup()

    def for_any_setup(self) -> Self:
        """Gives it without the filters on names, which take or leave whole series."""
        return replace(self, model=(), device=(), machine=(), quant=(), backend=(), runtime=())

    def sql(self) -> tuple[str, list[object]]:
        """A condition on any of the workspace's measurements, and the values of its `?` marks."""
        conditions: list[tuple[str, Sequence[object]]] = [
            (is_one_of(column, values), values)
            for facet, column in FACETS.items()
            if facet != "model" and (values := getattr(self, facet))
        ]
        if self.model:  # a catalog entry's name takes in its fine-tunes
            shapes = ", ".join("?" * len(self.model))
            conditions.append((f"({is_one_of('model', self.model)} OR shape IN ({shapes}))", self.model * 2))
        if self.since:
            conditions.append(("measured_at >= ?", [self.since]))
        if self.until and self.until < date.max:
            conditions.append(("measured_at < ?", [self.until + timedelta(days=1)]))
        if self.as_of:
            conditions.append(("stored_at <= ?", [self.as_of]))
        return " AND ".join(sql for sql, _ in conditions) or "true", [
            value for _, values in conditions for value in values
        ]

    def description(self) -> str:
        parts = [
            f"{name.replace('_', ' ')} {' or '.join(values)}" for name, values in self.parameters().items()
        ]
        return "; ".join(parts) or "everything stored"


def is_one_of(column: str, values: Sequence[str]) -> str:
    """A bare column against constants lets DuckDB skip rows as it reads them."""
    listed = f"{column} IN ({', '.join('?' * len(values))})"
    return f"({listed} OR {column} IS NULL)" if UNKNOWN in values else listed


def _moment(name: str, values: Sequence[str] | None) -> datetime | None:
    try:
        return stored_time(read_date(values[-1])) if values and values[-1] else None
    except ValueError as error:
        raise UnusableInput(f"{name}: {error}") from None
