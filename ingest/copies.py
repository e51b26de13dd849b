"""Measurements that two logs share, as two tails do, or a thread and its log. Each counts once.

Equal figures alone prove nothing. The measurements share a timestamped line, or give their own time, or agree from
where one log starts until one of the two ends, in more digits than chance allows. A store applies the same rules in
SQL, as it cannot hold its logs in memory; a test holds the two together.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any

from ingest.loaded import LoadedLog, LoadedRecord
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.columns import parsed_columns
from ingest.setups import IDENTITY_FIELDS

STEADY_DIGITS = 3  # a quiet machine repeats so many of a figure's digits, and only the others tell
TELLING_DIGITS = 5  # copies that agree in so many of those are one measurement, among ten of one workload
MOST_DIGITS = 6
MOST_ROWS_WEIGHED = 100
MOST_LOGS_OVERLAPPED = 20
SAME_FIGURE_WITHIN = 0.001
# A rate that was worked out from a coarse time has no more to tell than that time.
TOKENS_OF_RATE = {"prefill_tps": "prompt_tokens", "decode_tps": "generated_tokens"}
ALL_REPEATED = "All its measurements are in another log, and count once, as that log has them."

_IS_TIMED = re.compile(r"_(?:tps|ms|s)(?:_|$)|^tflops$")


@cache
def compared_columns(kind: Kind) -> list[str]:
    """Counts are left out, as they depend on the lines around."""
    types = parsed_columns(kind)
    return [column for column in kind.column_fields or kind.columns if types[column] in ("DOUBLE", "VARCHAR")]


@cache
def timed_columns(kind: Kind) -> list[str]:
    types = parsed_columns(kind)
    return [column for column in kind.columns if types[column] == "DOUBLE" and _IS_TIMED.search(column)]


@cache
def workload_columns(kind: Kind) -> list[str]:
    return [column for column in (*TOKENS_OF_RATE.values(), "name", "requests") if column in kind.columns]


def beginnings(logs: Iterable[LoadedLog]) -> dict[LoadedLog, LoadedLog]:
    """Finds the logs that a longer one begins with, and gives each with the longest."""

    def quotes(log: LoadedLog, kind: Kind, count: int) -> list[tuple[int, str]]:
        return [(one.offset, one.quote) for one in log.loaded[kind][:count]]

    def begins(short: LoadedLog, long: LoadedLog) -> bool:
        if not (short.size_bytes < long.size_bytes and long.opening.startswith(short.opening)):
            return False
        # Past the opening only the records are at hand, and the last of those may be cut off.
        whole = {
            kind: max(len(short.loaded[kind]) - 1, 1) for kind in MEASUREMENT_KINDS if short.loaded[kind]
        }
        return len(short.opening) == short.size_bytes or all(
            quotes(short, kind, count) == quotes(long, kind, count) for kind, count in whole.items()
        )

    ordered = sorted(logs, key=lambda log: (log.opening, log.size_bytes))
    grown: dict[LoadedLog, LoadedLog] = {}
    for index, short in reversed(list(enumerate(ordered))):
        following = ordered[index + 1 : index + 1 + MOST_LOGS_OVERLAPPED]
        if long := next((one for one in following if begins(short, one)), None):
            grown[short] = grown.get(long, long)
    return grown


def mark_repeats(logs: Sequence[LoadedLog]) -> None:
    """Of the copies of a measurement, the most complete one counts, or else the first."""
    for kind in MEASUREMENT_KINDS:
        listed = [
            [_Held(kind, log, *one) for one in sorted(log.with_ids(kind), key=lambda one: one[1].position)]
            for log in logs
        ]
        listed = [own for own in listed if own]
        if len(listed) < 2:
            continue
        originals, copies = _originals(listed), defaultdict(list)
        for one in chain.from_iterable(listed):
            first, last = one.record.stamps
            for end, key in enumerate((first or originals.get(one.id, one.id), last)):
                if key:
                    copies[end, key, one.id.rpartition("-")[2]].append(one)
        for same in copies.values():
            best = max(same, key=lambda one: one.record.quote.count("\n"))
            for one in same:
                pairs = (pair for name in kind.main_figures if None not in (pair := (one[name], best[name])))
                if one.log is not best.log and all(
                    math.isclose(*pair, rel_tol=SAME_FIGURE_WITHIN) for pair in pairs
                ):
                    one.log.repeated.add(one.id)


@dataclass(slots=True)
class _Held:
    kind: Kind
    log: LoadedLog
    id: str
    record: LoadedRecord

    def __getitem__(self, column: str) -> Any:
        return self.record.cells[self.kind.columns.index(column)]

    @property
    def workload(self) -> tuple[object, ...]:
        return self.record.circumstances[0], *map(self.__getitem__, workload_columns(self.kind))

    def digits(self, column: str) -> int:
        tokens = self[TOKENS_OF_RATE[column]] if column in TOKENS_OF_RATE else None
        return min(map(_printed_digits, (self[column], *([tokens / self[column]] if tokens else []))))

    def agrees_with(self, other: "_Held") -> bool:
        """One that was cut off lacks some figures, and a guessed name contradicts nothing."""
        return all(
            None in pair or pair[0] == pair[1] for pair in zip(self._facts(), other._facts(), strict=True)
        )

    def _facts(self) -> Iterator[object]:
        record = self.record
        assert record.setup is not None
        yield from map(self.__getitem__, compared_columns(self.kind))
        yield from (record.at, *record.circumstances[1:])
        for name in IDENTITY_FIELDS:
            yield None if getattr(record.setup.origins, name) == "guess" else getattr(record.setup, name)


def _originals(listed: Sequence[list[_Held]]) -> dict[str, str]:
    """Gives, by the id of a copy whose lines have no timestamp, the id of the first."""
    originals: dict[str, str] = {}
    workloads = Counter(one.workload for own in listed for one in own)
    by_time: dict[object, _Held] = {}
    # By a main figure, the logs and places that have it: anywhere, and at their start.
    anywhere: dict[object, list[tuple[int, int]]] = defaultdict(list)
    at_start: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for number, own in enumerate(listed):
        figures = [[(name, one[name]) for name in one.kind.main_figures if one[name]] for one in own]
        opening = [figure for figure in figures[0] if own[0].digits(figure[0]) > STEADY_DIGITS]
        timed = _with_own_times(own)
        if not any(any(one.record.stamps) for one in own):
            pairs = [
                (one, by_time[key])
                for key, one in timed.items()
                if key in by_time and one.agrees_with(by_time[key])
            ]
            meetings = [(0, *place) for figure in opening for place in anywhere[figure][:MOST_ROWS_WEIGHED]]
            meetings += [
                (at, *place)
                for at, some in enumerate(figures)
                for one in some
                for place in at_start.get(one, ())
            ]
            for one, earlier in (*pairs, *_overlapping(own, listed, meetings, workloads)):
                originals.setdefault(one.id, originals.get(earlier.id, earlier.id))
        by_time |= {key: one for key, one in timed.items() if key not in by_time}
        for at, some in enumerate(figures):
            for figure in some:
                anywhere[figure].append((number, at))
        for figure in opening:
            at_start[figure] = [*at_start[figure], (number, 0)][:MOST_LOGS_OVERLAPPED]
    return originals


def _overlapping(
    own: list[_Held],
    listed: Sequence[list[_Held]],
    meetings: Iterable[tuple[int, int, int]],
    workloads: Counter[tuple[object, ...]],
) -> Iterator[tuple[_Held, _Held]]:
    """Pairs its measurements with their copies. A meeting is a place in it, another log, and a place in that."""
    shifts: dict[int, int] = {}
    for at, other, other_at in sorted(meetings, key=lambda one: (one[1], abs(one[2] - one[0]))):
        if other not in shifts and own[at].agrees_with(listed[other][other_at]):
            shifts[other] = other_at - at
    for other, shift in islice(shifts.items(), MOST_LOGS_OVERLAPPED):
        aligned = list(zip(own[max(-shift, 0) :], listed[other][max(shift, 0) :], strict=False))
        if all(one.agrees_with(copy) for one, copy in aligned) and _tell_enough(aligned, workloads):
            yield from aligned


def _with_own_times(own: list[_Held]) -> dict[object, _Held]:
    """A time is a measurement's own if no other in its log has it. A whole minute may be a schedule's."""
    times, timed = Counter(one.record.at for one in own), dict[object, _Held]()
    for one in own:
        if (at := one.record.at) and times[at] == 1 and one.record.circumstances[0] != "results-table":
            figure = next(filter(None, map(one.__getitem__, one.kind.main_figures)), 0)
            if at.second or _printed_digits(figure) >= MOST_DIGITS - 1:
                timed[at, figure] = one
    return timed


def _tell_enough(aligned: Sequence[tuple[_Held, _Held]], workloads: Counter[tuple[object, ...]]) -> bool:
    """A figure counts once, however often it recurs. Ten times as many of a workload need one more digit."""
    weighed = aligned[:MOST_ROWS_WEIGHED]
    digits = {
        (one[name], max(one.digits(name) - STEADY_DIGITS, 0))
        for one, copy in weighed
        for name in timed_columns(one.kind)
        if one[name] and copy[name]
    }
    peers = max(workloads[copy.workload] for _, copy in weighed)
    return sum(count for _, count in digits) >= TELLING_DIGITS + max(math.log10(peers) - 1, 0)


def _printed_digits(figure: float) -> int:
    """Counts its significant digits, without zeros at the end."""
    return len(f"{figure:.{MOST_DIGITS - 1}e}".partition("e")[0].replace(".", "").rstrip("0"))
