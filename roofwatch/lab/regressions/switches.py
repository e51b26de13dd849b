"""Where one series ends and another with other settings takes over, so that a step there is not missed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise, takewhile
from typing import Any

import numpy as np

from roofwatch.diagnose.workloads import LONGEST_PAUSE_S
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.shifts import NEARBY_RUNS, Shift, is_undone
from roofwatch.lab.regressions.summaries import SeriesSummary
from roofwatch.lab.regressions.timeline import PLACE_SQL, Place, TimedRun, Timeline
from roofwatch.stats.difference import Invocations, difference_between
from roofwatch.stats.noise import median
from roofwatch.stats.steps import Step

RUNS_A_SIDE = 20
FEWEST_JOBS_BEFORE = 3  # fewer in a row is a sweep or an experiment
ALARMING_RATIO = 1.5  # of the time taken
MOST_EDGES = 20  # the newest of a family
_FIELDS = [field.name for field in fields(TimedRun)]


@dataclass(frozen=True)
class Switch:
    earlier: Series
    later: Series
    last_run: TimedRun  # of the earlier series
    shift: Shift | None  # None if the figure stayed


def switches_in(timeline: Timeline, summaries: Sequence[tuple[Series, SeriesSummary]]) -> list[Switch]:
    families = defaultdict(list)
    for series, summary in summaries:
        families[series.family].append((series, summary))
    edges = [
        (family, *place, starts) for family, members in families.items() for place, starts in _edges(members)
    ]
    if not edges:
        return []
    by_key = {series.key: (series, summary) for series, summary in summaries}
    found = {}
    for row in _runs_around(timeline, edges):
        before, after = (_of_one_series(row[side]) for side in ("before", "after"))
        keys = [row[side][0]["series"] for side in ("before", "after")]
        if keys[0] != keys[1] and by_key.keys() >= set(keys) and _job_count(before) >= FEWEST_JOBS_BEFORE:
            found[before[0].id, keys[0]] = (by_key[keys[0]], by_key[keys[1]], before[::-1], after)
    # Settings may change back, so today's level is that of the family's newest series.
    members = sorted(
        (one for pair in found.values() for one in pair[:2]), key=lambda one: one[1].newest.place
    )
    newest = {series.family: summary for series, summary in members}
    return [
        Switch(earlier, later, before[-1], _shift(later, before, after, newest[later.family]))
        for (earlier, summary), (later, _), before, after in found.values()
        if _job_count(after) > 1 or summary.newest.id == before[-1].id
    ]


def _edges(members: Sequence[tuple[Series, SeriesSummary]]) -> list[tuple[Place, bool]]:
    """Finds where a series starts or ends in another job than its family does, and whether it starts there."""
    if len(members) < 2 or sum(series.count for series, _ in members) <= FEWEST_JOBS_BEFORE:
        return []
    firsts, lasts = ([getattr(summary, end) for _, summary in members] for end in ("first", "newest"))
    first, last = min(firsts, key=lambda run: run.place), max(lasts, key=lambda run: run.place)
    edges = {
        (run.place, True) for run in firsts if run.place > first.place and not _are_of_one_job(run, first)
    }
    edges |= {
        (run.place, False) for run in lasts if run.place < last.place and not _are_of_one_job(run, last)
    }
    return sorted(edges)[-MOST_EDGES:]


def _runs_around(timeline: Timeline, edges: Sequence[tuple[object, ...]]) -> list[dict[str, Any]]:
    """The family's runs on either side of each edge, the nearest first."""
    source, parameters = timeline.source()
    run = 'struct_pack(series, id, log_id, line, "at" := measured_at, commit, build, value, placed_at, rank)'
    order = f"({PLACE_SQL}, stored_at, byte_offset, position)"
    is_after = f"(({PLACE_SQL}) > edge OR (starts AND ({PLACE_SQL}) = edge))"
    return timeline.workspace.rows(
        f"""SELECT max_by({run}, {order}, {RUNS_A_SIDE}) FILTER (NOT {is_after}) AS before,
                min_by({run}, {order}, {RUNS_A_SIDE}) FILTER ({is_after}) AS after
            FROM {source} JOIN (
                SELECT unnest(?::UBIGINT[]) AS family,
                    (unnest(?::TIMESTAMP[]), unnest(?::BIGINT[]), unnest(?::TIMESTAMP[])) AS edge,
                    unnest(?::BOOL[]) AS starts
            ) USING (family)
            WHERE NOT excluded GROUP BY family, edge, starts HAVING before IS NOT NULL AND after IS NOT NULL""",
        [*parameters, *map(list, zip(*edges, strict=True))],
    )


def _of_one_series(rows: list[dict[str, Any]]) -> list[TimedRun]:
    own = takewhile(lambda row: row["series"] == rows[0]["series"], rows)
    return [TimedRun(*map(row.__getitem__, _FIELDS)) for row in own]


def _are_of_one_job(one: TimedRun, other: TimedRun) -> bool:
    is_same_code = one.code == other.code and (one.commit or one.log_id == other.log_id)
    return bool(is_same_code) and abs((one.at - other.at).total_seconds()) <= LONGEST_PAUSE_S


def _job_count(runs: Sequence[TimedRun]) -> int:
    return 1 + sum(not _are_of_one_job(one, other) for one, other in pairwise(runs))


def _shift(
    series: Series, before: list[TimedRun], after: list[TimedRun], today: SeriesSummary
) -> Shift | None:
    metric = series.metric
    # Only the nearest runs, so that another step a week away is not blamed on the setting.
    base, new = (
        np.array([run.value for run in runs])
        for runs in (before[-NEARBY_RUNS - 1 :], after[: NEARBY_RUNS + 1])
    )
    judgement = difference_between(
        Invocations(base),
        Invocations(new),
        is_time=metric.is_time,
        min_change=metric.least_step,
        assumed_noise=metric.assumed_noise,
    )
    if judgement.verdict not in ("slower", "faster") or series.has_mixed_workloads:
        return None
    power = -1 if metric.is_time else 1
    # One job may be an experiment, but a large loss at a new commit cannot wait for a second.
    is_alarming = (
        after[0].code != before[-1].code and (judgement.base / judgement.new) ** power >= ALARMING_RATIO
    )
    chance = judgement.chance if _job_count(after) > 1 or is_alarming else 1
    return Shift(
        step=Step(len(before) - 1, len(before), judgement.base**power, judgement.new**power, 0, chance),
        before=judgement.base,
        after=judgement.new,
        last_before=before[-1],
        first_after=after[0],
        nearby_ids=frozenset(run.id for run in (before[-1], *after[:NEARBY_RUNS])),
        runs_after=len(after) if len(after) < RUNS_A_SIDE else series.count,
        undone=is_undone(
            judgement.base, judgement.new, median(np.array(today.level_values)), today.level_tolerance
        ),
    )
