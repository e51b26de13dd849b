"""Decides what each log of a batch is to the store, and writes them. Each log is whole or absent."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection as Cursor

from ingest.copies import ALL_REPEATED
from ingest.edits import Edit
from ingest.guesses import from_log_name
from ingest.intake import ConflictKind, LogStatus, Receipt
from ingest.records import MEASUREMENT_KINDS, LogWarning
from ingest.store import arrivals, clocks, conflicts
from ingest.store.conflicts import Conflict
from ingest.store.copying import copy_records, copy_texts
from ingest.store.database import Store
from ingest.store.known import KnownLog, KnownLogs, Part
from ingest.store.resending import Recognition, Resending
from ingest.store.staging import Batch, StagedLog
from ingest.store.texts import as_file
from ingest.store.titles import give_titles


@dataclass(frozen=True)
class AddOptions:
    flags: Edit = field(default_factory=Edit)
    hold: Collection[ConflictKind] = ()  # a log that would do one of these is not added
    is_sample: bool = False


@dataclass
class _Arrival:
    index: int
    name: str
    log: StagedLog
    log_id: str = ""
    recognition: Recognition = field(default_factory=Recognition)
    flagging: arrivals.Flagging | None = None
    conflict: Conflict | None = None
    warnings: list[LogWarning] = field(default_factory=list)  # that the text alone does not give

    @property
    def known(self) -> KnownLog | None:
        return self.recognition.known

    @property
    def brings_text(self) -> bool:
        return self.known is None or self.known.size_bytes < self.recognition.size_bytes

    @property
    def brings_records(self) -> bool:
        """A unit makes tables readable that came without one."""
        known, log = self.known, self.log
        return self.brings_text or bool(
            known and known.sha256 == log.sha256 and log.time_unit and not known.time_unit
        )

    @property
    def is_parsed_as_stored(self) -> bool:
        """Stored runs must not lose what their first name and unit told."""
        known, log = self.known, self.log
        if known is None or not self.brings_records:
            return True
        return known.time_unit in (None, log.time_unit) and from_log_name(known.name) == from_log_name(
            log.name
        )

    @property
    def status(self) -> LogStatus:
        if self.brings_text:
            return "grown" if self.known else "new"
        return "updated" if self.flagging else "known"


def add_batch(
    store: Store, batch: Batch, logs: Sequence[StagedLog], options: AddOptions
) -> list[Receipt | Conflict]:
    """Gives the outcomes in the order of `logs`. A log that was held gets the reason in place of a receipt."""
    outcomes: dict[int, Receipt | Conflict] = {}
    waiting = [_Arrival(index, log.name, log) for index, log in enumerate(logs)]
    while waiting:
        batch.flush()
        with store.writing() as cursor:
            staged = [one.log for one in waiting]
            known_logs = KnownLogs(cursor, batch, staged, options.flags)
            resending = Resending(cursor, batch, known_logs, staged, options.flags)
            ready, waiting = _sort_out(waiting, known_logs, resending, options)
            # Only a lasting store has earlier logs to keep apart from.
            is_lasting = store.path is not None and not options.is_sample
            if is_lasting:
                _note_conflicts(cursor, batch, ready, known_logs, options)
            held = {
                one.index: one.conflict for one in ready if one.conflict and one.conflict.kind in options.hold
            }
            ready = [one for one in ready if one.index not in held]
            added = _write(cursor, batch, ready, options)
            if is_lasting:
                _note_clocks(cursor, ready)
            if is_lasting and (new := {one.log_id: one.log for one in ready if one.known is None}):
                give_titles(cursor, new, options.flags)
        outcomes |= held
        outcomes |= {one.index: _receipt(one, added) for one in ready}
        for one in waiting:
            if one.known and not one.is_parsed_as_stored:
                with as_file(batch.text(one.log)) as text:
                    one.log = batch.read(text, one.known.name, one.known.time_unit or one.log.time_unit)
    return [outcomes[index] for index in range(len(logs))]


def _sort_out(
    waiting: Sequence[_Arrival], known_logs: KnownLogs, resending: Resending, options: AddOptions
) -> tuple[list[_Arrival], list[_Arrival]]:
    """Those that can be written together, and those that must wait, as a stored log changes once at a time."""
    ready, later, changing = [], [], set()
    for one in waiting:
        log = one.log
        recognition = one.recognition = resending.recognise(log)
        known = one.known
        if known and known.time_unit and log.time_unit not in (None, known.time_unit):
            message = f"Its times stay in {known.time_unit}, as they were stored. For another unit, delete it first."
            one.warnings = [LogWarning(line=None, message=message)]
        if known and (known.log_id in changing or not one.is_parsed_as_stored):
            changing.add(known.log_id)
            later.append(one)
            continue
        one.log_id = known.log_id if known else known_logs.new_id(log)
        if known and not one.brings_text:
            part = known.part_ending(recognition.size_bytes)
        else:
            start = known.size_bytes if known else 0
            part = Part(f"{one.log_id}@{start}", start, log.size_bytes, Edit())
        if recognition.news.columns() and not (options.is_sample and known):
            size_bytes = recognition.size_bytes if known else log.size_bytes
            one.flagging = arrivals.Flagging(one.log_id, part, size_bytes, recognition.news)
        if one.brings_records or one.flagging:
            changing.add(one.log_id)
        if known is None:
            known_logs.add(log, one.log_id)
        ready.append(one)
    return ready, later


def _note_conflicts(
    cursor: Cursor, batch: Batch, ready: Sequence[_Arrival], known_logs: KnownLogs, options: AddOptions
) -> None:
    new = {one.log_id: one.log for one in ready if one.known is None}
    found = conflicts.duplicates(cursor, batch, new, known_logs, options.flags)
    for one in ready:
        one.conflict = None if one.known else found.get(one.log_id)


def _note_clocks(cursor: Cursor, ready: Sequence[_Arrival]) -> None:
    if changed := {one.log_id: one for one in ready if one.status != "known"}:
        clocks.note_reset_clocks(cursor, changed)
        for log_id, warning in clocks.clock_warnings(cursor, changed).items():
            changed[log_id].warnings.append(warning)


def _write(
    cursor: Cursor, batch: Batch, ready: Sequence[_Arrival], options: AddOptions
) -> Counter[tuple[str, str]]:
    added: Counter[tuple[str, str]] = Counter()
    if longer := [one for one in ready if one.brings_text]:
        known_bytes = {one.log_id: one.known.size_bytes for one in longer if one.known}
        copy_texts(
            cursor,
            batch,
            {one.log_id: one.log for one in longer},
            known_bytes,
            options.flags,
            options.is_sample,
        )
    if parsed := [one for one in ready if one.brings_records]:
        is_replacing = any(one.known for one in parsed)
        may_overlap = [
            one.log_id for one in longer if not (one.recognition.is_measured_again or options.is_sample)
        ]
        added = copy_records(
            cursor, batch, {one.log_id: one.log for one in parsed}, is_replacing, may_overlap
        )
    arrivals.apply_flags(cursor, [one.flagging for one in ready if one.flagging])
    if changed := [one.log_id for one in ready if one.known and one.status != "known"]:
        arrivals.share_identity(cursor, changed)
    # A sample that the user sent too is theirs, and outlasts the others.
    if adopted := [
        one.log_id for one in ready if one.known and one.known.is_sample and not options.is_sample
    ]:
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
    notes = [one.recognition.warning]
    is_repeating = one.known is None and any(count < one.log.counts[kind] for kind, count in counts.items())
    looks_stored = bool(one.conflict) and not is_repeating
    if one.conflict and looks_stored and not one.recognition.warning:
        notes.append(f"{one.conflict.message} It was added all the same: delete it if it is a copy.")
    if is_repeating and not any(counts.values()):
        notes.append(ALL_REPEATED)
    warnings = [
        *(LogWarning(line=None, message=note) for note in notes if note),
        *one.warnings,
        *one.log.warnings,
    ]
    return Receipt(one.name, one.log_id, one.status, counts, warnings, looks_stored)
