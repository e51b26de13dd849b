"""Whether text that the store has is a retry or a second measurement. Sending changes no stored run."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection as Cursor

from ingest.edits import Edit
from ingest.records import MEASUREMENT_KINDS
from ingest.setups import IDENTITY_FIELDS
from ingest.store.database import dicts, in_logs
from ingest.store.edits import is_same_value
from ingest.store.known import KnownLog, KnownLogs, Part
from ingest.store.overlaps import is_identified
from ingest.store.staging import Batch, StagedLog

_KNOWN_IF = {
    **{column: f"{column}_origin <> 'guess'" for column in IDENTITY_FIELDS},
    "measured_at": "measured_at_origin <> 'ingest'",
}


@dataclass(frozen=True)
class Recognition:
    known: KnownLog | None = None  # that holds the text, or that it has grown from
    size_bytes: int = 0  # of the text, as that log has it
    news: Edit = field(default_factory=Edit)  # the flags that take effect
    is_measured_again: bool = False
    warning: str | None = None


class _Candidate(NamedTuple):
    known: KnownLog
    size_bytes: int
    part: Part
    gaps: list[str]  # the flags of which nothing is known
    differing: dict[str, Any]  # for those that say otherwise, what is stored


class Resending:
    def __init__(
        self, cursor: Cursor, batch: Batch, known_logs: KnownLogs, logs: Sequence[StagedLog], flags: Edit
    ) -> None:
        self._cursor, self._batch, self._known_logs, self._flags = cursor, batch, known_logs, flags
        self._columns = flags.columns()
        unlike = {
            known.log_id
            for log in logs
            for known, size_bytes in known_logs.holding(log)
            if not self._columns.items() <= known.part_ending(size_bytes).flags.columns().items()
        }
        self._values = _stored_values(cursor, unlike, self._columns)

    def recognise(self, log: StagedLog) -> Recognition:
        holding = [self._candidate(*one) for one in self._known_logs.holding(log)]
        if agreeing := [one for one in holding if not one.differing]:
            one = min(agreeing, key=lambda one: len(one.gaps))
            return Recognition(one.known, one.size_bytes, self._flags.only(one.gaps))
        if same_machine := [one for one in holding if "machine" not in one.differing]:
            return self._with_other_flags(log, same_machine[-1])
        shorter = self._known_logs.grown_from(log)
        # Two machines can write one file, but they cannot both print the same precise beginning.
        own = [known for known in shorter if not known.is_sent_apart(self._flags.only(["machine"]))]
        if not own and shorter and not holding and self._is_identified(log, shorter[0].size_bytes):
            own = shorter
        if own:
            return Recognition(own[0], log.size_bytes, self._flags)
        return self._measured_again(log, holding[-1]) if holding else Recognition(news=self._flags)

    def _with_other_flags(self, log: StagedLog, stored: _Candidate) -> Recognition:
        # A job that printed nothing sends its dump, or the log that it appends to, just as it was.
        is_stale = bool(log.stamped_kinds) or stored.part.start > 0
        is_another_time = stored.differing.keys() & {"commit", "measured_at"}
        is_another_setup = stored.differing.keys() & stored.part.flags.columns().keys()
        if not is_stale and (
            is_another_time or (is_another_setup and not self._is_identified(log, log.size_bytes))
        ):
            return self._measured_again(log, stored)
        warning = (
            f"{_stored_as(stored)} Nothing was added or changed. If that is wrong, correct it with "
            f"`roofwatch edit {stored.known.log_id}` or on the Logs page."
        )
        return Recognition(stored.known, stored.size_bytes, warning=warning)

    def _measured_again(self, log: StagedLog, stored: _Candidate) -> Recognition:
        warning = (
            f"{_stored_as(stored)} This was added as a second measurement, though its lines hardly come out the "
            "same twice. If it is a copy, delete it: `roofwatch edit` corrects a stored log."
        )
        is_suspect = self._is_identified(log, log.size_bytes)
        return Recognition(news=self._flags, is_measured_again=True, warning=warning if is_suspect else None)

    def _is_identified(self, log: StagedLog, size_bytes: int) -> bool:
        return is_identified(self._cursor, self._batch, log, size_bytes)

    def _candidate(self, known: KnownLog, size_bytes: int) -> _Candidate:
        """A flag that came before is no news, and neither is one that agrees with a correction made since."""
        part = known.part_ending(size_bytes)
        sent, gaps, differing = part.flags.columns(), [], {}
        for column, value in self._columns.items():
            values = [*self._values[part.part_id].get(column, ()), *filter(None, [sent.get(column)])]
            if any(is_same_value(column, value, one) for one in values):
                continue
            if values and not known.is_sample:  # a sample's flags are not the user's
                differing[column] = values[0]
            else:
                gaps.append(column)
        return _Candidate(known, size_bytes, part, gaps, differing)


def _stored_values(
    cursor: Cursor, log_ids: Collection[str], columns: Collection[str]
) -> dict[str, dict[str, list[Any]]]:
    """Gives, by part and column, what the log or the user has said of its measurements."""
    if not log_ids:
        return defaultdict(dict)
    said = ", ".join(f"if({_KNOWN_IF.get(one, 'true')}, {one}, NULL) AS {one}" for one in columns)
    measurements = " UNION ALL ".join(
        f"SELECT log_id, byte_offset, {said} FROM edited_{kind.name} WHERE {in_logs(log_ids)}"
        for kind in MEASUREMENT_KINDS
    )
    rows = dicts(
        cursor,
        f"""SELECT part_id, {", ".join(f"list_sort(list_distinct(list({one}))) AS {one}" for one in columns)}
            FROM ({measurements}) ASOF JOIN log_parts USING (log_id, byte_offset) GROUP BY part_id""",
    )
    return defaultdict(dict, {row["part_id"]: row for row in rows})


def _stored_as(stored: _Candidate) -> str:
    said = " and ".join(
        f"the time {value:%Y-%m-%d %H:%M} UTC"
        if isinstance(value, datetime)
        else f"the {column.replace('_', ' ')} “{value}”"
        for column, value in stored.differing.items()
    )
    return f"The same text is stored as {stored.known.title}, with {said}."
