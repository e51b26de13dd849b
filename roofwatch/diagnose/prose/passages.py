"""Finds the measurements about which the text around them tells more than their log's output."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from estimator.vocabulary.flags import program_in
from ingest.loading import SQL_TYPES, Records
from ingest.prose.sides import Turn, side_of
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.arrays import Columns, Row, RowIndexes, as_rows, codes, groups
from ingest.records.kinds import KERNELS, PASSAGES, RUNS
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.claims import PLACES, Claim, ClaimReader, Subject
from roofwatch.diagnose.prose.guesses import Evidence, with_guesses
from roofwatch.diagnose.prose.scope import Place, Placed, Scope
from roofwatch.diagnose.workloads import LEAST_TOKENS

TABLE_REACH = 12  # lines, within which typed runs are each other's rivals
MOST_RIVALS = 100
FAR_RATIO = 2


class PlacedText(NamedTuple):
    """A stored `Passage`."""

    place: Place
    text: str


@dataclass
class _Stretch:
    """The measurements of one set-up that all see the same text."""

    stated_id: int
    line: int
    evidence: Evidence
    rows: dict[Kind, RowIndexes]
    turn: Turn | None  # of a typed speed, by its label


class _Text:
    """The claims of one log."""

    def __init__(self, passages: Sequence[PlacedText], reader: ClaimReader) -> None:
        self.claims: dict[Subject, list[Placed]] = defaultdict(list)
        for place, text in passages:
            for claim in reader.claims_in(text):
                self.claims[claim.subject].append(Placed(claim, place))
        self._by_time: dict[bool, dict[Subject, list[Placed]]] = {}
        self.commands = [place for place, text in passages if place.role == "command" and program_in(text)]
        self.lines = {place.line for place, _ in passages}
        title = next((place for place, _ in passages if place.role == "title"), None)
        self.title_line = title and title.line
        self.end_of_post = max((line for line in self.lines if title and title.holds_at(line)), default=0)

    def claims_for(self, is_before: bool) -> dict[Subject, list[Placed]]:
        if is_before not in self._by_time:
            self._by_time[is_before] = {
                subject: [
                    Placed(claim, one.place)
                    for one, claim in zip(
                        own, _in_its_time([one.claim for one in own], is_before), strict=True
                    )
                ]
                for subject, own in self.claims.items()
            }
        return self._by_time[is_before]

    def cuts(self) -> list[int]:
        """Gives the lines at which what a run sees may change."""
        places = [*self.commands, *(one.place for own in self.claims.values() for one in own)]
        return sorted(
            {line for one in places for line in (one.line, (one.section_end or -1) + 1, *one.edges)}
        )


def placed_text(row: Row) -> PlacedText:
    return PlacedText(
        Place(row["line"], row["role"], tuple(map(int, row["edges"])), row["section_end"]), row["text"]
    )


def passages_by_log(records: Records) -> dict[str, list[PlacedText]]:
    by_log = defaultdict(list)
    rows = as_rows(records.tables[PASSAGES], SQL_TYPES[PASSAGES])
    for row in sorted(rows, key=lambda row: (row["line"], row["position"])):
        by_log[row["log_id"]].append(placed_text(row))
    return dict(by_log)


def guessed_setups(records: Records, known: UserCatalog) -> Iterator[tuple[Kind, RowIndexes, int, Setup]]:
    """Gives their kind, rows and `stated_id`, and their set-up with its guesses and without the user's edits."""
    reader = ClaimReader(known)
    texts = {log_id: _Text(own, reader) for log_id, own in passages_by_log(records).items()}
    no_text = _Text([], reader)
    for log_id, stretches in _stretches(records, texts).items():
        text, run_lines = texts.get(log_id, no_text), sorted(one.line for one in stretches)
        own = [reader.claims_in(records.setups[one.stated_id].logged.own_words or "") for one in stretches]
        typed = sorted(
            (pair for pair in zip(stretches, own, strict=True) if pair[1]), key=lambda pair: pair[0].line
        )
        for stretch, claims in zip(stretches, own, strict=True):
            stated = records.setups[stretch.stated_id]
            first, last = (
                bisect_left(typed, stretch.line + reach, key=lambda pair: pair[0].line)
                for reach in (-TABLE_REACH, TABLE_REACH + 1)
            )
            near = typed[first:last][:MOST_RIVALS] if stated.logged.own_words is not None else []
            rivals = [
                claim
                for other, others in near
                if others is not claims
                for claim in _not_shared(other, others, stretch, claims, text)
            ]
            scope = Scope(
                stretch.line,
                run_lines,
                text.claims_for(stretch.turn == "before"),
                text.commands,
                _in_its_time(claims, stretch.turn == "before"),
                rivals,
            )
            if stretch.line == text.title_line:  # a title's figure is about the whole post
                scope = replace(scope, line=text.end_of_post, run_lines=[text.end_of_post])
            guessed = with_guesses(stated.edited, scope, stretch.evidence, known)
            if guessed != stated.edited:
                # The user's edits are put on again later, and rules hold them against what the log said.
                for name, _ in stated.edits:
                    logged = {name: getattr(stated.logged, name)}
                    guessed = guessed.with_origin(getattr(stated.logged.origins, name), **logged)
                yield from ((kind, rows, stretch.stated_id, guessed) for kind, rows in stretch.rows.items())


def _not_shared(
    other: _Stretch, others: Sequence[Claim], stretch: _Stretch, own: Sequence[Claim], text: _Text
) -> list[Claim]:
    """A sentence takes over what another said, but for the CPU and, if it may be about another, the device.

    No list of words knows every way to say so. A very different speed with no known reason is sign enough.
    """
    if text.lines.isdisjoint((other.line, stretch.line)):  # rows of a table
        return list(others)
    moves = any(one.subject == "device" or one.name in (*PLACES, "cpu") for one in own)
    rates = [one.evidence.fastest_decode_tps or math.nan for one in (other, stretch)]
    changed = {"setting", "backend", "runtime", "size", *(one.subject for one in others)}
    has_reason = stretch.turn or any(one.subject in changed for one in own)
    is_far = abs(math.log(rates[0] / rates[1])) > math.log(FAR_RATIO) and not (
        has_reason or other.turn not in (None, "with")
    )
    apart = {"device"} if moves or is_far else set()
    # "The 1B gets 48 t/s" says nothing of an earlier speed, whose model was named before.
    models = text.claims.get("model")
    if other.rows[RUNS][0] > stretch.rows[RUNS][0] and models and models[0].place.line < stretch.line:
        apart.add("size")
    return [one for one in others if one.name == "cpu" or one.subject in apart]


def _in_its_time(claims: Sequence[Claim], is_before: bool) -> list[Claim]:
    """In "from a 3060 to a 3090, it went from 55 to 130 t/s", the first figure has the former names."""
    replaced = {one.subject for one in claims if one.stance == "former" and is_before}
    return [_as_said(one, replaced) for one in claims]


def _as_said(claim: Claim, replaced: Collection[Subject]) -> Claim:
    if claim.subject in replaced:
        return claim._replace(stance="claimed" if claim.stance == "former" else "foreign")
    return claim._replace(stance="foreign") if claim.stance == "former" else claim


def untimed_setup(passages: Sequence[PlacedText], given: Setup, known: UserCatalog) -> Setup:
    """Gives the set-up of a report that has no measurement, as its last command or config leaves it."""
    text = _Text(passages, ClaimReader(known))
    line = max((place.line for place, _ in passages if place.role in ("command", "config")), default=1)
    return with_guesses(
        given, Scope(line + 1, [line + 1], text.claims_for(False), text.commands), Evidence(), known
    )


def _stretches(records: Records, texts: dict[str, _Text]) -> dict[str, list[_Stretch]]:
    """Groups the measurements by log, and then by `stated_id` and stretch of text."""
    by_log: dict[str, dict[tuple[int, int, bool, Turn | None], _Stretch]] = defaultdict(dict)
    typed = [stated_id for stated_id, stated in records.setups.items() if stated.logged.own_words is not None]
    texts = {log_id: text for log_id, text in texts.items() if text.claims or typed}
    for kind in MEASUREMENT_KINDS if texts or typed else ():
        table = records.tables[kind]
        is_typed = np.isin(table["stated_id"], np.array(typed, table["stated_id"].dtype))
        for in_log in groups(codes(table["log_id"])):
            text = texts.get(log_id := table["log_id"][in_log[0]])
            if not ((text and text.claims) or is_typed[in_log].any()):
                continue
            lines = table["line"][in_log]
            numbers = np.where(
                is_typed[in_log], -lines, np.searchsorted(text.cuts() if text else [], lines, side="right")
            )
            turns = np.full(in_log.size, "", object)
            for index in np.flatnonzero(is_typed[in_log]):
                side = side_of(table["label"][in_log[index]] or "")
                # "Without" is no earlier time.
                turns[index] = "" if not side else "with" if side.words.lower()[0] == "w" else side.turn
            for like in groups(table["stated_id"][in_log], numbers, codes(turns)):
                rows = in_log[like]
                stated_id, line = int(table["stated_id"][rows[0]]), int(table["line"][rows].min())
                fastest_tps = _fastest_decode_tps(table, rows) if kind is RUNS else None
                evidence = Evidence(table["format"][rows[0]], fastest_tps, kind is KERNELS)
                new = _Stretch(stated_id, line, evidence, {}, turns[like[0]] or None)
                key = (stated_id, int(numbers[like[0]]), kind is KERNELS, new.turn)
                stretch = by_log[log_id].setdefault(key, new)
                stretch.line, stretch.rows[kind] = min(stretch.line, line), rows
    return {log_id: list(stretches.values()) for log_id, stretches in by_log.items()}


def _fastest_decode_tps(runs: Columns, rows: RowIndexes) -> float | None:
    is_plain = (runs["sequences"][rows] == 1) & ~runs["speculative"][rows] & ~runs["overlapped"][rows]
    tps = runs["decode_tps"][rows][is_plain & ~(runs["generated_tokens"][rows] < LEAST_TOKENS)]
    return float(np.fmax.reduce(tps, initial=0)) or None
