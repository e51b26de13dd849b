"""A machine that is slower than others with the same chip, on the same work."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from ingest.records.kinds import RUNS
from roofwatch.diagnose.findings import Finding
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.regressions.series import Series
from roofwatch.lab.regressions.shifts import has_mixed_workloads
from roofwatch.lab.regressions.summaries import SeriesSummary, summaries_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from roofwatch.stats.difference import Difference, Invocations, difference_between
from roofwatch.stats.discoveries import largest_chance_that_stands
from roofwatch.wording import counted, percent

RULE = "slower-than-twins"
LEAST_GAP = 0.1  # units of one chip differ by a few per cent anyway
FURTHEST_APART = timedelta(days=7)  # for runs of different commits
MOST_TWINS = 20  # evenly spread over a larger fleet, they have about the same middle
MOST_QUOTED = 6

Peer = tuple[Series, SeriesSummary]


class _Match(NamedTuple):
    series: Series
    summary: SeriesSummary
    twin: str
    judgement: Difference

    @property
    def run_id(self) -> str:
        return self.summary.newest.id

    @property
    def lost_s(self) -> float:
        """Against the twin, since its last step."""
        tokens = self.summary.runs_at_level * (self.series.tokens[0] if self.series.tokens else 0)
        return tokens / self.judgement.new - tokens / self.judgement.base


def slower_machines(workspace: Workspace, selection: Selection) -> list[Finding]:
    """Of the machines whose newest runs are in the view. Their twins need not be, so all logs must be read."""
    if workspace.pending or not workspace.rows(
        "SELECT 1 FROM identities GROUP BY device HAVING count(DISTINCT machine) > 1 LIMIT 1"
    ):
        return []
    pin = Selection(as_of=selection.as_of)
    slower, shared = workspace.memo.get(("twins", pin), lambda: _slower(Timeline(workspace, pin)))
    if slower and selection != pin:
        condition, parameters = selection.sql()
        query = f"SELECT id FROM runs WHERE id IN (SELECT unnest(?)) AND {condition}"
        in_view = {row["id"] for row in workspace.rows(query, [[one.run_id for one in slower], *parameters])}
        slower = [match for match in slower if match.run_id in in_view]
    by_machine = defaultdict(list)
    for match in slower:
        by_machine[match.series.names["machine"]].append(match)
    return [_finding(machine, matches, shared[machine]) for machine, matches in by_machine.items()]


def _slower(timeline: Timeline) -> tuple[list[_Match], dict[str, int]]:
    """The worst first, and how many series each machine shares with a twin."""
    groups = defaultdict(list)
    for series, summary in summaries_of(timeline):
        names = series.names
        if (
            summary
            and series.metric.name in ("prefill_tps", "decode_tps")
            and names["machine"]
            and series.is_named
        ):
            same = (value for field, value in names.items() if field != "machine")
            work = (series.metric, series.settings, series.workload_key, series.sequences, series.speculative)
            if names["device"] and not has_mixed_workloads(series):
                groups[*same, *work].append((series, summary))
    matches = [match for members in groups.values() if len(members) > 1 for match in _matches(members)]
    shared: dict[str, int] = defaultdict(int)
    for match in matches:
        shared[match.series.names["machine"]] += 1
    bar = largest_chance_that_stands(
        [one.judgement.chance if one.judgement.change < 0 else 1 for one in matches]
    )
    slower = [one for one in matches if one.judgement.verdict == "slower" and one.judgement.chance <= bar]
    return sorted(slower, key=lambda match: match.judgement.change), shared


def _matches(members: list[Peer]) -> Iterator[_Match]:
    """Each against the middle one of its twins."""
    members.sort(key=lambda member: np.median(member[1].level_values))
    spread = members[:: 1 + len(members) // MOST_TWINS]
    for series, summary in members:
        newest = summary.newest
        twins = [
            (other, its)
            for other, its in spread
            if other is not series
            and (its.newest.code == newest.code or abs(its.newest.at - newest.at) <= FURTHEST_APART)
        ]
        if twins:
            twin, its = twins[(len(twins) - 1) // 2]
            sides = (Invocations(np.array(one.level_values)) for one in (its, summary))
            yield _Match(
                series, summary, twin.names["machine"], difference_between(*sides, min_change=LEAST_GAP)
            )


def _finding(machine: str, matches: list[_Match], shared: int) -> Finding:
    worst = matches[0]
    gaps = " to ".join(dict.fromkeys(percent(-match.judgement.change) for match in (matches[-1], worst)))
    return Finding(
        rule=RULE,
        severity="warning",
        subject=machine,
        message=(
            f"{machine} is {gaps} slower than {worst.twin}, which has the same {worst.series.names['device']}, "
            f"in {len(matches):,} of {counted(shared, 'benchmark')} that it shares with such machines."
        ),
        likely_cause="The machine, not the code: heat, a power limit, other work on it, or its firmware or driver.",
        next_step="Run both again once they are cool, idle and on mains power. Then compare their system versions.",
        evidence=tuple(map(_evidence, matches[:MOST_QUOTED])),
        lost_s=sum(match.lost_s for match in matches),
        ids={RUNS: list(dict.fromkeys(match.run_id for match in matches))},
    )


def _evidence(match: _Match) -> str:
    own, twins = map(match.series.metric.text, (match.judgement.new, match.judgement.base))
    return f"{match.series.title}: {own}, against {twins} on {match.twin}."
