"""Finds the measurements about which the text around them tells more than their log's output."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from estimator.vocabulary.flags import program_in
from ingest.loading import SQL_TYPES, Records
from ingest.prose.sides import side_of
from ingest.records import MEASUREMENT_KINDS, Kind
from ingest.records.arrays import Columns, Row, RowIndexes, as_rows, codes, groups
from ingest.records.kinds import KERNELS, PASSAGES, RUNS
from ingest.setups import Setup
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.diagnose.prose.claims import PLACES, Claim, ClaimReader, Subject
from roofwatch.diagnose.prose.guesses import Evidence, with_guesses
from roofwatch.diagnose.prose.scope import Place, Placed, Scope
from roofwatch.diagnose.workloads import LEAST_TOKENS

TABLE_REACH = 12  # lines, within which the typed runs of a table are each other's rivals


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
    is_before: bool  # a typed speed that its label puts before a change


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
        typed = [(one.line, claims) for one, claims in zip(stretches, own, strict=True) if claims]
        for stretch, claims in zip(stretches, own, strict=True):
            stated = records.setups[stretch.stated_id]
            is_typed = stated.logged.own_words is not None
            near = (each for each in typed if is_typed and abs(each[0] - stretch.line) <= TABLE_REACH)
            rivals = [
                claim
                for line, others in near
                for claim in others
                if others is not claims
                and _is_rival(claim, claims, text.lines.isdisjoint((line, stretch.line)))
            ]
            scope = Scope(
                stretch.line,
                run_lines,
                text.claims_for(stretch.is_before),
                text.commands,
                _in_its_time(claims, stretch.is_before),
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


def _is_rival(claim: Claim, own: Sequence[Claim], are_in_a_table: bool) -> bool:
    """A later sentence takes over what an earlier one said, but for the CPU, or where it moves to another machine."""
    moves = any(one.subject == "backend" and one.name in (*PLACES, "cpu") for one in own)
    return are_in_a_table or claim.name == "cpu" or (moves and claim.subject == "device")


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
    by_log: dict[str, dict[tuple[int, int, bool, bool], _Stretch]] = defaultdict(dict)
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
            is_before = np.zeros(in_log.size, np.int64)
            for index in np.flatnonzero(is_typed[in_log]):
                side = side_of(table["label"][in_log[index]] or "")
                is_before[index] = bool(
                    side and side.turn == "before" and not side.words.lower().startswith("w")
                )
            for like in groups(table["stated_id"][in_log], numbers, is_before):
                rows = in_log[like]
                stated_id, line = int(table["stated_id"][rows[0]]), int(table["line"][rows].min())
                fastest_tps = _fastest_decode_tps(table, rows) if kind is RUNS else None
                evidence = Evidence(table["format"][rows[0]], fastest_tps, kind is KERNELS)
                new = _Stretch(stated_id, line, evidence, {}, bool(is_before[like[0]]))
                key = (stated_id, int(numbers[like[0]]), kind is KERNELS, new.is_before)
                stretch = by_log[log_id].setdefault(key, new)
                stretch.line, stretch.rows[kind] = min(stretch.line, line), rows
    return {log_id: list(stretches.values()) for log_id, stretches in by_log.items()}


def _fastest_decode_tps(runs: Columns, rows: RowIndexes) -> float | None:
    is_plain = (runs["sequences"][rows] == 1) & ~runs["speculative"][rows] & ~runs["overlapped"][rows]
    tps = runs["decode_tps"][rows][is_plain & ~(runs["generated_tokens"][rows] < LEAST_TOKENS)]
    return float(np.fmax.reduce(tps, initial=0)) or None
