"""Reads logs into memory, with the ids and columns that they would have in a store."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ingest.copies import ALL_REPEATED, beginnings, mark_repeats
from ingest.edits import Edit, column_of
from ingest.intake import Intake, Receipt
from ingest.loaded import LoadedLog, LoadedRecord, load_log
from ingest.records import KINDS, MEASUREMENT_KINDS, Kind, LogWarning
from ingest.records.arrays import Columns, Row, as_array
from ingest.records.base import TimeUnit
from ingest.records.columns import parsed_columns
from ingest.records.kinds import NOTICES, PASSAGES
from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.sources import Source, Unreadable
from ingest.yearless import MOST_AHEAD, NO_YEAR, with_year

_PLACE_TYPES = {"id": "VARCHAR", "log_id": "VARCHAR"} | dict.fromkeys(
    ("line", "byte_offset", "position"), "BIGINT"
)
_CIRCUMSTANCE_TYPES = {
    **dict.fromkeys(("format", "label", "commit", "build", "measured_at_origin"), "VARCHAR"),
    **dict.fromkeys(("measured_at", "committed_at", "stored_at"), "TIMESTAMP"),
    **{"excluded": "BOOLEAN", "stated_id": "BIGINT"},
}
SQL_TYPES = {
    kind: _PLACE_TYPES
    | (_CIRCUMSTANCE_TYPES if kind.is_measurement else {})
    | {name: parsed_columns(kind)[name] for name in kind.columns}
    for kind in KINDS
}


class StatedSetup(NamedTuple):
    """A set-up as its log has it, and the names that the user gave in place of the log's."""

    logged: Setup
    edits: tuple[tuple[str, Any], ...] = ()

    @property
    def edited(self) -> Setup:
        return self.logged.with_identity("user", **dict(self.edits))


class Correction(NamedTuple):
    ids: Sequence[str] | None  # of logs and measurements; None is all of them
    overrides: Edit
    forget: Collection[str] = ()


@dataclass(frozen=True)
class Records:
    """What some logs said, with the user's edits applied."""

    tables: Mapping[Kind, Columns]
    setups: Mapping[int, StatedSetup]  # by the column `stated_id`
    # By id: a `name`, a `title` and a count of `warnings`.
    logs: Mapping[str, Row] = field(default_factory=dict)
    # By a record's id: its lines, each after its number.
    quotes: Mapping[str, str] = field(default_factory=dict)
    given: Mapping[str, Any] = field(default_factory=dict)  # the names that the user gave for all of the logs


def load_logs(
    sources: Iterable[Source | Unreadable], time_unit: TimeUnit | None = None
) -> tuple[list[LoadedLog], Intake]:
    """What several of the logs hold counts once.

    A log that has notices or a command, and no measurement, is listed as skipped, and returned too.
    """
    intake, distinct, given = Intake(), dict[str, LoadedLog](), []
    for source in sources:
        log = intake.attempt(source, lambda own: load_log(own, time_unit))
        if log and (log.has_measurements or log.counts[NOTICES.name] or _has_command(log)):
            first = distinct.setdefault(log.lines_digest or log.sha256, log)
            given.append((log.name, first, first is log))
    grown = beginnings(distinct.values())
    logs = [log for log in distinct.values() if log not in grown]
    if logs[1:]:
        mark_repeats(logs)
    for name, log, is_first in given:
        if log.has_measurements and is_first and log not in grown:
            intake.read.append(_receipt(log))
        elif log.has_measurements:
            nothing = {kind.name: 0 for kind in MEASUREMENT_KINDS}
            intake.read.append(Receipt(name, grown.get(log, log).log_id, "known", nothing, ()))
    return logs, intake


def _has_command(log: LoadedLog) -> bool:
    role = PASSAGES.columns.index("role")
    return any(one.cells[role] in ("command", "config") for one in log.loaded[PASSAGES])


def _receipt(log: LoadedLog) -> Receipt:
    added = {kind.name: log.counts[kind.name] for kind in MEASUREMENT_KINDS}
    for kind in MEASUREMENT_KINDS if log.repeated else ():
        added[kind.name] -= sum(id_ in log.repeated for id_, _ in log.with_ids(kind))
    notes = [] if any(added.values()) else [LogWarning(line=None, message=ALL_REPEATED)]
    return Receipt(log.name, log.log_id, "new", added, [*notes, *log.warnings])


def records_of(logs: Sequence[LoadedLog], corrections: Sequence[Correction] = ()) -> Records:
    setups: dict[StatedSetup, int] = {}
    tables, quotes = {}, dict[str, str]()
    for kind in KINDS:
        rows = []
        for log in logs:
            log_id, circumstances = log.log_id, _Circumstances(log, corrections, setups)
            for id_, one in log.with_ids(kind):
                if id_ not in log.repeated:
                    place = (id_, log_id, one.line, one.offset, one.position)
                    rows.append((*place, *(circumstances.of(id_, one) if one.setup else ()), *one.cells))
                    quotes[id_] = one.quote
        cells = zip(*rows, strict=True) if rows else [()] * len(SQL_TYPES[kind])
        tables[kind] = {
            name: as_array(column, sql_type)
            for (name, sql_type), column in zip(SQL_TYPES[kind].items(), cells, strict=True)
        }
    listing = {
        log.log_id: {"name": log.name, "title": log.name, "warnings": len(log.warnings)} for log in logs
    }
    of_all = {
        name: value
        for one in corrections
        if one.ids is None
        for name, value in one.overrides.columns().items()
    }
    given = {name: of_all[name] for name in IDENTITY_FIELDS if name in of_all}
    return Records(tables, dict(enumerate(setups)), listing, quotes, given)


def quoted_lines_of(quote: str) -> list[tuple[int, str]]:
    """Takes one of the `quotes` of `Records` apart, into line numbers and texts."""
    return [(int(number), text) for number, _, text in (line.partition(" ") for line in quote.split("\n"))]


class _Circumstances:
    """Gives the measurements of one log their cells in the columns of _CIRCUMSTANCE_TYPES."""

    def __init__(
        self, log: LoadedLog, corrections: Sequence[Correction], setups: dict[StatedSetup, int]
    ) -> None:
        self._log, self._corrections, self._setups = log, corrections, setups
        self._singled_out = {id_ for one in corrections for id_ in one.ids or ()}
        self._of_log = self._said(log.log_id)
        self._stated_ids: dict[tuple[int, int], int] = {}
        self._saids = [self._of_log]  # held, so that their ids stay theirs
        timed = (one for kind in MEASUREMENT_KINDS for one in log.loaded[kind] if one.at)
        last = max((one for one in timed if one.at.year == NO_YEAR), key=lambda one: one.offset, default=None)  # type: ignore[union-attr]
        self._last_yearless = last and last.at

    def of(self, id_: str, one: LoadedRecord) -> tuple[Any, ...]:
        said, arrived_at = self._of_log, self._log.arrived_at
        if id_ in self._singled_out:
            self._saids.append(said := self._said(id_))
        format_, label, commit, build = one.circumstances
        at = said.get("measured_at") or (
            one.at and with_year(one.at, self._last_yearless or one.at, arrived_at)
        )
        if at is None or at > arrived_at + MOST_AHEAD:
            at, origin = arrived_at, "ingest"
        else:
            origin = "user" if "measured_at" in said else "log"
        # Hashing a set-up is slow, and neighbouring runs nearly always share one object.
        if (key := (id(one.setup), id(said))) not in self._stated_ids:
            assert one.setup is not None
            stated = StatedSetup(
                one.setup, tuple((name, said[name]) for name in IDENTITY_FIELDS if name in said)
            )
            self._stated_ids[key] = self._setups.setdefault(stated, len(self._setups))
        names = (format_, said.get("label", label), said.get("commit", commit), build)
        return (
            *names,
            origin,
            at,
            one.committed_at,
            arrived_at,
            said.get("excluded", False),
            self._stated_ids[key],
        )

    def _said(self, id_: str) -> dict[str, Any]:
        """The latest word wins."""
        said: dict[str, Any] = {}
        for ids, overrides, forget in self._corrections:
            if ids is None or id_ in ids or self._log.log_id in ids:
                forgotten = set(map(column_of, forget))
                said = {
                    name: value for name, value in said.items() if name not in forgotten
                } | overrides.columns()
        return said
