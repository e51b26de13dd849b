"""A machine that is slower than others with the same chip, on the same work."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from statistics import median
from typing import NamedTuple

import numpy as np

from estimator.workload import PHASES, Floats
from ingest.records.arrays import Columns, RowIndexes, groups
from ingest.records.base import LEAST_BUILD_NUMBER, log_id_of
from ingest.records.kinds import RUNS
from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import LEVEL_RUNS, Level, Measurements, Only
from roofwatch.diagnose.workloads import WorkloadSpan, token_counts
from roofwatch.stats.difference import Difference, Invocations, difference_between
from roofwatch.stats.significance import largest_chance_that_stands
from roofwatch.stats.steps import find_steps
from roofwatch.wording import counted, percent, rate

LEAST_GAP = 0.1  # units of one chip differ by a few per cent anyway
FURTHEST_APART = timedelta(days=7)  # for runs of different commits
MOST_PEERS = 20  # evenly spread over a larger fleet, they have about the same middle
MOST_QUOTED = 6


class _Match(NamedTuple):
    level: Level
    peer: str
    difference: Difference

    @property
    def lost_s(self) -> float:
        """It is the time lost against the peer since the last step."""
        tokens = self.level.runs * (self.level.span.tokens or (0,))[0]
        return tokens / self.difference.new - tokens / self.difference.base


class SlowerThanPeers(Rule[Measurements]):
    name = "slower-than-twins"

    def findings(self, measured: Measurements) -> Iterator[Finding]:
        """A machine's newest run must be in view, and its peers need not be."""
        matches = _matches(measured.levels())
        shared = Counter(_machine(match.level) for match in matches)
        bar = largest_chance_that_stands(
            [one.difference.chance if one.difference.change < 0 else 1 for one in matches]
        )
        slower = [
            one for one in matches if one.difference.verdict == "slower" and one.difference.chance <= bar
        ]
        ids = [match.level.newest_id for match in slower]
        in_view = (
            set(measured.columns(RUNS, ["id"], Only(set(map(log_id_of, ids)), ids=ids))["id"]) if ids else ()
        )
        by_machine = defaultdict(list)
        for match in sorted(slower, key=lambda match: match.difference.change):
            if match.level.newest_id in in_view:
                by_machine[_machine(match.level)].append(match)
        return (self._finding(machine, own, shared[machine]) for machine, own in by_machine.items())

    def _finding(self, machine: str, matches: list[_Match], shared: int) -> Finding:
        worst = matches[0]
        gaps = " to ".join(dict.fromkeys(percent(-match.difference.change) for match in (matches[-1], worst)))
        device = worst.level.identity.columns["device"]
        return Finding(
            rule=self.name,
            subject=machine,
            message=(
                f"{machine} is {gaps} slower than {worst.peer}, which has the same {device}, "
                f"in {len(matches):,} of {counted(shared, 'benchmark')} that it shares with such machines."
            ),
            likely_cause="The machine, not the code: heat, a power limit, other work on it, or its firmware or driver.",
            next_step="Run both again once they are cool, idle and on mains power. Then compare their system versions.",
            evidence=tuple(map(_evidence, matches[:MOST_QUOTED])),
            lost_s=sum(match.lost_s for match in matches),
            ids={RUNS: list(dict.fromkeys(match.level.newest_id for match in matches))},
        )


def levels_of(runs: Columns, identities: Mapping[int, Identity]) -> Iterator[Level]:
    """Searches runs in memory, in the order of their commits. The lab has the levels from its histories."""
    if len({identity.columns["machine"] for identity in identities.values()} - {None}) < 2:
        return
    setups = np.array([identities[one].canonical_setup for one in runs["identity_id"].tolist()], np.int64)
    places = _places(runs)
    for phase in PHASES:
        tps, (tokens, depth) = runs[f"{phase}_tps"], token_counts(runs, phase)
        timed = np.flatnonzero(~np.isnan(tps) & ~runs["overlapped"] & ~runs["excluded"])
        timed = timed[np.argsort(places[timed])]
        work = (runs[name][timed] for name in (f"{phase}_workload", "sequences", "speculative"))
        for like in groups(setups[timed], *work):
            rows = timed[like]
            commits, last = runs["commit"][rows], rows[-1]
            is_new_commit = np.r_[True, commits[1:] != commits[:-1]] | (len(set(commits)) == 1)
            steps = find_steps(tps[rows], is_new_commit)
            since = rows[steps[-1].first_after if steps else 0 :]
            counts = _extremes(tokens[rows]) if tokens[rows].max() > 0 else None
            yield Level(
                identities[int(runs["identity_id"][last])],
                phase,
                int(runs[f"{phase}_workload"][last]),
                WorkloadSpan(
                    counts,
                    _extremes(depth[rows]),
                    int(runs["sequences"][last]),
                    bool(runs["speculative"][last]),
                ),
                tps[since[-LEVEL_RUNS:]].tolist(),
                since.size,
                runs["id"][last],
                (runs["commit"][last], runs["build"][last]),
                runs["measured_at"][last].item(),
            )


def _places(runs: Columns) -> RowIndexes:
    """Commits go by their dates, else their builds' numbers, else when they were first measured, as in a history."""
    commits, times = (
        runs["commit"].tolist(),
        np.fmin(runs["committed_at"], runs["measured_at"]).astype(np.int64),
    )
    builds = [int(build) if build and build.isdecimal() else 0 for build in runs["build"].tolist()]
    is_by_build = min(builds) >= LEAST_BUILD_NUMBER and np.isnat(runs["committed_at"]).all()
    own = [
        (build * is_by_build, at, row)
        for row, (build, at) in enumerate(zip(builds, times.tolist(), strict=True))
    ]
    first = {
        commit: place for place, commit in sorted(zip(own, commits, strict=True), reverse=True) if commit
    }
    order = sorted(
        range(len(own)), key=lambda row: (first.get(commits[row], own[row]), runs["measured_at"][row])
    )
    return np.argsort(order)


def _extremes(counts: Floats) -> tuple[int, int]:
    return int(counts.min()), int(counts.max())


def _machine(level: Level) -> str:
    return str(level.identity.columns["machine"])


def _matches(levels: Iterable[Level]) -> list[_Match]:
    by_work = defaultdict(list)
    for level in levels:
        names, span = level.identity.names(), level.span
        if names.pop("machine") and names["model"] and names["device"] and not span.is_mixed(level.phase):
            work = (
                level.phase,
                level.identity.settings_text,
                level.workload,
                span.sequences,
                span.speculative,
            )
            by_work[*names.values(), *work].append(level)
    return [match for like in by_work.values() if len(like) > 1 for match in _against_peers(like)]


def _against_peers(levels: list[Level]) -> Iterator[_Match]:
    """Holds each against the middle one of its peers."""
    levels.sort(key=lambda level: median(level.tps))
    spread = levels[:: 1 + len(levels) // MOST_PEERS]
    for level in levels:
        peers = [
            other
            for other in spread
            if other is not level
            and (
                other.newest_code == level.newest_code
                or abs(other.newest_at - level.newest_at) <= FURTHEST_APART
            )
        ]
        if peers:
            peer = peers[(len(peers) - 1) // 2]
            sides = (Invocations(np.array(one.tps)) for one in (peer, level))
            yield _Match(level, _machine(peer), difference_between(*sides, min_change=LEAST_GAP))


def _evidence(match: _Match) -> str:
    level, own, peers = match.level, rate(match.difference.new), rate(match.difference.base)
    title = f"{level.identity.model_title} on {_machine(level)}: {level.phase}, {level.span}"
    return f"{title}: {own}, against {peers} on {match.peer}."
