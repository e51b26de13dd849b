"""The comparison that a report itself makes: before and after, two versions, or with and without."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from estimator.workload import PHASES, Phase
from ingest.prose.lexicon import lexicon
from ingest.prose.sides import Side, side_of
from ingest.records.arrays import Row
from ingest.records.kinds import BENCHMARK_FORMATS, RUNS, TYPED
from roofwatch.diagnose.findings import Case, Finding
from roofwatch.diagnose.measurements import Measurements
from roofwatch.diagnose.prose.passages import PlacedText
from roofwatch.diagnose.runs.rules.changed_within_log import (
    FIND_THE_DIFFERENCE,
    LEAST_BENCHMARK_RATIO,
    LEAST_PROMPT_TOKENS,
    LIKE_RATIO,
    MOST_RUNS,
    ChangedWithinLog,
)
from roofwatch.diagnose.runs.run_set import ASSUMED_GENERATED_TOKENS
from roofwatch.diagnose.workloads import LEAST_TOKENS, TypicalCounts, allowance
from roofwatch.stats.difference import is_clearly_above
from roofwatch.wording import figure, rate

LEAST_RATIO = 1.25  # between single runs whose sides the reporter has named
MOST_WORDS_IN_CAPTION = 14
LEAST_CHANGE = 0.05  # of the other phase, to be worth its figure
A_GAIN = "None: it is a gain, and larger than the usual noise between runs."
REPEAT = "A small difference may be noise. Run both sides in turn several times, and use `roofwatch compare`."


class _Change(NamedTuple):
    phase: Phase
    before: Sequence[Row]
    after: Sequence[Row]
    sides: tuple[Side, Side]

    def rates(self, rows: Sequence[Row]) -> list[float]:
        return [row[f"{self.phase}_tps"] for row in rows]

    @property
    def medians(self) -> tuple[float, float]:
        return float(np.median(self.rates(self.before))), float(np.median(self.rates(self.after)))

    @property
    def ratio(self) -> float:
        return self.medians[1] / self.medians[0]

    @property
    def is_slowdown(self) -> bool:
        """Beyond noise, and beyond what unlike counts of tokens could explain."""
        spreads = [row["stddev_tps"] for row in (*self.before, *self.after)]
        noise, least_ratio = (
            (0, LEAST_RATIO) if None in spreads else (3 * max(spreads), LEAST_BENCHMARK_RATIO)
        )
        explained = _explained(self.phase, self.before[0], self.after[0])
        return is_clearly_above(
            min(self.rates(self.before)), max(self.rates(self.after)), noise, least_ratio * explained
        )


def reporters_comparison(measured: Measurements, cases: Sequence[Case]) -> Finding | None:
    """A longer log, or several, are a history or a job for `compare`."""
    log_ids = list(measured.logs_in_view())
    rows = measured.rows(RUNS, most=MOST_RUNS + 1) if len(log_ids) == 1 else []
    if not 2 <= len(rows) <= MOST_RUNS:
        return None
    changes = list(_changes(rows, _sides(rows, measured.passages(log_ids[0]))))
    if not changes:
        # Two builds need no caption, and the rule has put them in order.
        found = (one for case in cases for one in case.findings if one.rule == ChangedWithinLog.name)
        change_of_build = next(found, None) if len({row["build"] for row in rows}) > 1 else None
        return change_of_build and replace(change_of_build, caused_by=None, next_step=FIND_THE_DIFFERENCE)
    # A prompt of a few tokens takes mostly one-off time.
    change = max(changes, key=lambda one: (one.is_slowdown, _is_telling(one), abs(math.log(one.ratio))))
    (before_tps, after_tps), (before, after) = change.medians, change.sides
    message = (
        f"{change.phase.capitalize()} goes from {rate(before_tps)} (“{before.words}”) "
        f"to {figure(after_tps)} (“{after.words}”): {_signed(change.ratio)}"
    )
    other = next(
        (
            one
            for one in changes
            if one.phase != change.phase and one.sides == change.sides and _is_telling(one)
        ),
        None,
    )
    if other:
        is_same = abs(other.ratio - 1) < LEAST_CHANGE
        message += (
            f", while {other.phase} is unchanged"
            if is_same
            else f", and {other.phase} changes by {_signed(other.ratio)}"
        )
    return Finding(
        rule=ChangedWithinLog.name,
        severity="warning" if change.is_slowdown and _is_telling(change) else "info",
        subject=change.after[0]["title"],
        ids={RUNS: [row["id"] for row in change.after]},
        message=f"{message}.",
        next_step=FIND_THE_DIFFERENCE
        if change.is_slowdown
        else REPEAT
        if change.ratio < LEAST_RATIO
        else A_GAIN,
    )


def _signed(ratio: float) -> str:
    return f"{ratio - 1:+.0%}".replace("-", "−")


def _is_telling(change: _Change) -> bool:
    row = change.after[0]
    is_short = (row["prompt_tokens"] or math.inf) < LEAST_PROMPT_TOKENS and row["stddev_tps"] is None
    return change.phase == "decode" or not is_short


def _sides(rows: Sequence[Row], passages: Sequence[PlacedText]) -> list[Side | None]:
    """A run's side is in its own label, or in the last caption before it that names one."""
    opening = [one.text for one in passages if one.place.line < rows[0]["line"]][-2:]
    is_uncaptioned = not any(
        rows[0]["line"] < one.place.line < rows[-1]["line"] and side_of(one.text) for one in passages
    )
    if len(rows) == 2 and is_uncaptioned and not rows[0]["label"] and any(map(_names_both, opening)):
        return [Side("before", "before"), Side("after", "after")]
    sides: list[Side | None] = []
    for since, row in zip([0, *(row["line"] for row in rows)], rows, strict=False):
        captions = [
            one.text
            for one in passages
            if since < one.place.line < row["line"]
            and one.place.role != "command"
            and _is_a_caption(one, row["line"])
        ]
        own = row["label"] and side_of(row["label"])
        named = next(filter(None, map(side_of, captions[::-1][:3])), None)
        is_new_block = any(
            one.place.role in ("heading", "label") and since < one.place.line < row["line"]
            for one in passages
        )
        is_apart = is_new_block or row["label"] or (row["format"] == TYPED and row["line"] - since > 1)
        sides.append(own or named or (sides[-1] if sides and not is_apart else None))
    return sides


def _is_a_caption(passage: PlacedText, line: int) -> bool:
    is_short = len(passage.text.split()) <= MOST_WORDS_IN_CAPTION
    return passage.place.role == "label" or (
        is_short and (passage.place.role == "heading" or line - passage.place.line <= 4)
    )


def _names_both(text: str) -> bool:
    return [term.text for term in lexicon("side").terms(text) if term.text in ("before", "after")] == [
        "before",
        "after",
    ]


def _changes(rows: Sequence[Row], sides: Sequence[Side | None]) -> Iterator[_Change]:
    """Only runs of one model, format and device are compared."""
    alike: dict[object, dict[Side, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row, side in zip(rows, sides, strict=True):
        if side:
            alike[row["shape"] or row["model"], row["quant"], row["device"], row["sequences"]][side].append(
                row
            )
    for by_side in alike.values():
        versions = sorted((side for side in by_side if side.turn == "version"), key=lambda side: side.version)
        befores = [side for side in by_side if side.turn == "before"]
        afters = [side for side in by_side if side.turn in ("after", "with")]
        pairs = [pair for pair in pairwise(versions) if pair[0].version != pair[1].version]
        pairs += [(before, after) for before in befores[:1] for after in afters or versions[-1:]]
        pairs += [
            (versions[0], after)
            for after in afters
            if after.turn == "after" and len(versions) == 1 and not befores
        ]
        for before, after in pairs:
            for phase in PHASES:
                yield from _like_work(phase, by_side[before], by_side[after], (before, after))


def _like_work(
    phase: Phase, before: Sequence[Row], after: Sequence[Row], sides: tuple[Side, Side]
) -> Iterator[_Change]:
    count = "prompt_tokens" if phase == "prefill" else "generated_tokens"

    def usable(rows: Sequence[Row]) -> list[Row]:
        return [
            row
            for row in rows
            if row[f"{phase}_tps"] and (row[count] or LEAST_TOKENS) >= LEAST_TOKENS and not row["overlapped"]
        ]

    def are_alike(one: Row, other: Row) -> bool:
        if one["format"] in BENCHMARK_FORMATS:
            return bool(one[f"{phase}_workload"] == other[f"{phase}_workload"])
        return _explained(phase, one, other) <= LIKE_RATIO

    left = usable(before)
    while left:
        own, later = ([row for row in rows if are_alike(left[0], row)] for rows in (left, usable(after)))
        left = [row for row in left if not any(row is one for one in own)]
        if later:
            yield _Change(phase, own, later, sides)


def _explained(phase: Phase, *rows: Row) -> float:
    def counts(row: Row) -> TypicalCounts:
        depth, prompt = row["depth"] or 0, row["prompt_tokens"]
        if phase == "prefill":
            return TypicalCounts(prompt or math.nan, depth)
        return TypicalCounts(row["generated_tokens"] or ASSUMED_GENERATED_TOKENS, depth + (prompt or 0))

    return math.exp(allowance(phase, *map(counts, rows)))
