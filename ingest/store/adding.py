"""Decides what each log of a batch is to the store, and writes them. Each log is whole or absent."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from duckdb import DuckDBPyConnection as Cursor

from ingest.guesses import from_log_name
from ingest.records import MEASUREMENT_KINDS, LogWarning
from ingest.store import arrivals, surprises
from ingest.store.copying import copy_records, copy_texts
from ingest.store.database import Store
from ingest.store.edits import Edit
from ingest.store.known import KnownLog, KnownLogs, Part
from ingest.store.staging import Batch, StagedLog
from ingest.store.surprises import Surprise, SurpriseKind
from ingest.store.texts import as_file
from ingest.store.titles import give_titles

Status = Literal["new", "grown", "updated", "known"]


@dataclass(frozen=True)
class Receipt:
    name: str
    log_id: str
    status: Status
    added: Mapping[str, int]  # by kind of measurement
    warnings: Sequence[LogWarning]
    looks_stored: bool = False


@dataclass(frozen=True)
class Terms:
    """How logs are to be added."""

    flags: Edit = field(default_factory=Edit)
    hold: Collection[SurpriseKind] = ()  # a log that would do one of these is not added
    is_sample: bool = False


@dataclass
class _Arrival:
    index: int
    name: str
    log: StagedLog
    log_id: str = ""
    known: KnownLog | None = None
    flagging: arrivals.Flagging | None = None
    surprise: Surprise | None = None

    @property
    def brings_text(self) -> bool:
        return self.known is None or self.known.size_bytes < self.log.size_bytes

    @property
    def brings_records(self) -> bool:
        known, log = self.known, self.log
        return self.brings_text or bool(
            known and known.sha256 == log.sha256 and known.time_unit != log.time_unit
        )

    @property
    def is_parsed_as_stored(self) -> bool:
        """Stored runs must not lose what their first name and unit told."""
        known, log = self.known, self.log
        if known is None or not self.brings_records:
            return True
        return bool(log.time_unit or not known.time_unit) and from_log_name(known.name) == from_log_name(
            log.name
        )

    @property
    def status(self) -> Status:
        if self.brings_text:
            return "grown" if self.known else "new"
        return "updated" if self.flagging else "known"


def add_batch(
    store: Store, batch: Batch, logs: Sequence[StagedLog], terms: Terms
) -> list[Receipt | Surprise]:
    """In the order of `logs`. A log that was held gets the reason in place of a receipt."""
    outcomes: dict[int, Receipt | Surprise] = {}
    waiting = [_Arrival(index, log.name, log) for index, log in enumerate(logs)]
    while waiting:
        batch.flush()
        with store.writing() as cursor:
            known_logs = KnownLogs(cursor, batch, [one.log for one in waiting], terms.flags)
            ready, waiting = _sort_out(waiting, known_logs, terms)
            # Only a lasting store has earlier logs to keep apart from.
            is_lasting = store.path is not None and not terms.is_sample
            if is_lasting:
                _note_surprises(cursor, batch, ready, known_logs, terms)
            held = {
                one.index: one.surprise for one in ready if one.surprise and one.surprise.kind in terms.hold
            }
            ready = [one for one in ready if one.index not in held]
            added = _write(cursor, batch, ready, terms)
            if is_lasting and (new := {one.log_id: one.log for one in ready if one.known is None}):
                give_titles(cursor, new, terms.flags)
        outcomes |= held
        outcomes |= {one.index: _receipt(one, added) for one in ready}
        for one in waiting:
            if one.known and not one.is_parsed_as_stored:
                with as_file(batch.text(one.log)) as text:
                    one.log = batch.read(text, one.known.name, one.log.time_unit or one.known.time_unit)
    return [outcomes[index] for index in range(len(logs))]


def _sort_out(
    waiting: Sequence[_Arrival], known_logs: KnownLogs, terms: Terms
) -> tuple[list[_Arrival], list[_Arrival]]:
    """Those that can be written together, and those that must wait, as a stored log changes once at a time."""
    ready, later, changing = [], [], set()
    for one in waiting:
        log = one.log
        known = one.known = known_logs.find(log)
        if known and (known.log_id in changing or not one.is_parsed_as_stored):
            changing.add(known.log_id)
            later.append(one)
            continue
        one.log_id = known.log_id if known else known_logs.new_id(log)
        if known and not one.brings_text:
            part = known.part_ending(log.size_bytes)
        else:
            start = known.size_bytes if known else 0
            part = Part(f"{one.log_id}@{start}", start, log.size_bytes, Edit())
        if not (terms.is_sample and known):
            one.flagging = arrivals.flagging(one.log_id, part, log.size_bytes, terms.flags)
        if one.brings_records or one.flagging:
            changing.add(one.log_id)
        if known is None:
            known_logs.add(log, one.log_id)
        ready.append(one)
    return ready, later


def _note_surprises(
    cursor: Cursor, batch: Batch, ready: Sequence[_Arrival], known_logs: KnownLogs, terms: Terms
) -> None:
    new = {one.log_id: one.log for one in ready if one.known is None}
    found = surprises.duplicates(cursor, batch, new, known_logs, terms.flags)
    if "relabel" in terms.hold:
        flaggings = [one.flagging for one in ready if one.flagging and not one.brings_text]
        found |= surprises.relabellings(
            cursor, flaggings, {one.log_id: one.known for one in ready if one.known}
        )
    for one in ready:
        one.surprise = None if one.status == "known" else found.get(one.log_id)


def _write(cursor: Cursor, batch: Batch, ready: Sequence[_Arrival], terms: Terms) -> Counter[tuple[str, str]]:
    added: Counter[tuple[str, str]] = Counter()
    if longer := [one for one in ready if one.brings_text]:
        known_bytes = {one.log_id: one.known.size_bytes for one in longer if one.known}
        copy_texts(cursor, batch, {one.log_id: one.log for one in longer}, known_bytes, terms.is_sample)
    if parsed := [one for one in ready if one.brings_records]:
        is_replacing = any(one.known for one in parsed)
        added = copy_records(cursor, batch, {one.log_id: one.log for one in parsed}, is_replacing)
    arrivals.apply_flags(cursor, [one.flagging for one in ready if one.flagging])
    if changed := [one.log_id for one in ready if one.known and one.status != "known"]:
        arrivals.share_identity(cursor, changed)
    # A sample that the user sent too is theirs, and outlasts the others.
    if adopted := [one.log_id for one in ready if one.known and one.known.is_sample and not terms.is_sample]:
        cursor.execute(
            """UPDATE log_files SET is_sample = false, revision = (SELECT revision FROM meta)
               WHERE log_id IN (SELECT unnest(?))""",
            [adopted],
        )
    return added


def _receipt(one: _Arrival, added: Counter[tuple[str, str]]) -> Receipt:
    counts = {
        kind.name: added[one.log_id, kind.name] if one.brings_records else 0 for kind in MEASUREMENT_KINDS
    }
    warnings = one.log.warnings
    if one.surprise:
        advice = "It was added all the same: delete it if it is a copy."
        warnings = [LogWarning(line=None, message=f"{one.surprise.message} {advice}"), *warnings]
    return Receipt(one.name, one.log_id, one.status, counts, warnings, bool(one.surprise))
