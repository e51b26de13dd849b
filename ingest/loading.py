"""Reads logs into memory, with the ids and columns that they would have in a store."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from ingest.dates import now, stored_time
from ingest.edits import Edit, column_of
from ingest.intake import Intake, Receipt, ScannedLog
from ingest.records import KIND_OF, KINDS, MEASUREMENT_KINDS, Kind
from ingest.records.arrays import Columns, Row, as_array
from ingest.records.base import LOG_ID_CHARACTERS, STEADY_DIGITS, TELLING_DIGITS, TimeUnit
from ingest.records.columns import own_cells, parsed_columns
from ingest.records.kinds import NOTICES
from ingest.setups import IDENTITY_FIELDS, Setup
from ingest.sources import Source, Unreadable
from ingest.text import read_chunks
from ingest.yearless import MOST_AHEAD, NO_YEAR, with_year

_DECIMAL = re.compile(r"[0-9]+[.,][0-9]+")
_OWN_CELLS = {kind: own_cells(kind) for kind in KINDS}
_PLACE_TYPES = {"id": "VARCHAR", "log_id": "VARCHAR"} | dict.fromkeys(
    ("line", "byte_offset", "position"), "BIGINT"
)
_CIRCUMSTANCE_TYPES = {
    **dict.fromkeys(("format", "label", "commit", "build", "measured_at_origin"), "VARCHAR"),
    **dict.fromkeys(("measured_at", "stored_at"), "TIMESTAMP"),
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
    logs: Mapping[str, Row] = field(
        default_factory=dict
    )  # by id: a `name`, a `title` and a count of `warnings`
    quotes: Mapping[str, str] = field(
        default_factory=dict
    )  # by a record's id: its lines, each after its number


class _Loaded(NamedTuple):
    """A record without its lines, which take several times the memory."""

    offset: int
    position: int
    line: int
    quote: str
    cells: tuple[Any, ...]
    stamps: tuple[int, ...] = ()  # hashes of its first and last lines, where those have a timestamp
    setup: Setup | None = None
    at: datetime | None = None
    circumstances: tuple[str | None, ...] = ()  # format, label, commit and build


@dataclass(eq=False)
class LoadedLog(ScannedLog):
    loaded: dict[Kind, list[_Loaded]] = field(default_factory=lambda: defaultdict(list))
    arrived_at: datetime = field(default_factory=now)

    @property
    def log_id(self) -> str:
        return self.sha256[:LOG_ID_CHARACTERS]


def load_logs(
    sources: Iterable[Source | Unreadable], time_unit: TimeUnit | None = None
) -> tuple[list[LoadedLog], Intake]:
    """A log that has notices and no measurement is listed as skipped, and returned too."""
    logs: dict[str, LoadedLog] = {}
    intake = Intake()
    for source in sources:
        log = intake.attempt(source, lambda own: _load(own, time_unit))
        if log and log.has_measurements:
            is_new = log.log_id not in logs
            added = {kind.name: log.counts[kind.name] * is_new for kind in MEASUREMENT_KINDS}
            intake.read.append(
                Receipt(log.name, log.log_id, "new" if is_new else "known", added, log.warnings)
            )
        if log and (log.has_measurements or log.counts[NOTICES.name]):
            logs.setdefault(log.log_id, log)
    return list(logs.values()), intake


def records_of(logs: Sequence[LoadedLog], corrections: Sequence[Correction] = ()) -> Records:
    """A measurement that several of the logs hold counts once."""
    setups: dict[StatedSetup, int] = {}
    tables, quotes = {}, dict[str, str]()
    for kind in KINDS:
        listed = [(log, list(_with_ids(log, kind))) for log in logs]
        repeats = _repeats(kind, listed) if kind.is_measurement and logs[1:] else set()
        rows = []
        for log, own in listed:
            log_id, circumstances = log.log_id, _Circumstances(log, corrections, setups)
            for id_, one in own:
                if id_ not in repeats:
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
    return Records(tables, dict(enumerate(setups)), listing, quotes)


def quoted_lines_of(quote: str) -> list[tuple[int, str]]:
    """Takes one of the `quotes` of `Records` apart, into line numbers and texts."""
    return [(int(number), text) for number, _, text in (line.partition(" ") for line in quote.split("\n"))]


def _load(source: Source, time_unit: TimeUnit | None) -> LoadedLog:
    log = LoadedLog(source.name, time_unit)
    for record in log.records(read_chunks(source.stream)):
        kind, sources = KIND_OF[type(record)], record.sources
        position = log.counts[kind.name] = log.counts[kind.name] + 1
        first, last = sources[0].line, sources[-1].line
        quote = "\n".join([f"{line.number} {line.text[start:end]}" for line, start, end in sources])
        cells: tuple[Any, ...] = (
            first.offset,
            position,
            first.number,
            quote,
            tuple(_OWN_CELLS[kind](record)),
        )
        if kind.is_measurement:
            stamps = tuple(hash(line.raw) for line in (first, last) if line.stamp)
            circumstances = (record.format, record.label, record.commit, record.build)
            cells += (stamps, record.setup, stored_time(record.at), circumstances)
        log.loaded[kind].append(_Loaded(*cells))
    return log


def _with_ids(log: LoadedLog, kind: Kind) -> Iterator[tuple[str, _Loaded]]:
    """Gives them in the order of their lines."""
    log_id, earlier = log.log_id, Counter[int]()
    for one in sorted(log.loaded[kind], key=lambda one: one[:2]):
        yield f"{log_id}-{one.offset}-{kind.id_mark}{earlier[one.offset]}", one
        earlier[one.offset] += 1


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

    def of(self, id_: str, one: _Loaded) -> tuple[Any, ...]:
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
        return (*names, origin, at, arrived_at, said.get("excluded", False), self._stated_ids[key])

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


def _repeats(kind: Kind, listed: Sequence[tuple[LoadedLog, list[tuple[str, _Loaded]]]]) -> set[str]:
    """The ids of measurements that another log holds too. The most complete copy counts, or else the first."""
    figures = [kind.columns.index(name) for name in kind.main_figures]
    kept: dict[object, tuple[str, _Loaded]] = {}
    repeats = set()
    for _, own in listed:
        added: dict[object, tuple[str, _Loaded]] = {}
        for id_, one in own:
            ordinal = id_.rpartition("-")[2]
            keys: list[object] = [(stamp, ordinal) for stamp in one.stamps] or [
                (_text(one), ordinal, one.at, one.circumstances)
            ]
            other_id, other = next((kept[key] for key in keys if key in kept), (None, one))
            if other_id and all(_agree(one.cells[at], other.cells[at]) for at in figures):
                if one.stamps and one.quote.count("\n") > other.quote.count("\n"):
                    repeats.add(other_id)
                elif one.stamps or _is_precise(one):
                    repeats.add(id_)
                    continue
            added |= dict.fromkeys(keys, (id_, one))
        kept |= added
    return repeats


def _text(one: _Loaded) -> str:
    return "\n".join(text for _, text in quoted_lines_of(one.quote))


def _agree(figure: float | None, other: float | None) -> bool:
    return figure is None or other is None or math.isclose(figure, other, rel_tol=0.001)


def _is_precise(one: _Loaded) -> bool:
    """Says whether no second measurement would print the same lines."""
    digits = (len(re.sub("[.,]", "", figure).strip("0")) for figure in set(_DECIMAL.findall(_text(one))))
    return sum(max(count - STEADY_DIGITS, 0) for count in digits) >= TELLING_DIGITS or bool(
        one.at and one.at.second
    )
