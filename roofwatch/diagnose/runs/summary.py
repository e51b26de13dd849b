"""What all the runs of a set-up add up to: how many were judged, a typical one, what fired, and their latency."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from estimator.workload import PHASES, Phase
from ingest.records.arrays import Columns, RowIndexes, codes, groups
from roofwatch.diagnose.findings import UnjudgedKind
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import SetupQuery
from roofwatch.diagnose.predictions import CEILING_TOLERANCE, PREDICTED_SPEEDS, SPEEDS
from roofwatch.diagnose.runs.latency import REQUEST_COLUMNS, Latency, request_times, times_of
from roofwatch.diagnose.runs.run_set import SkipReason


@dataclass(frozen=True)
class Tally:
    """Runs of one identity that were judged, or left out, for the same reasons."""

    canonical_setup: int
    identity_id: int
    runs: int
    line: int  # the first
    flagged: bool
    has_rate: bool
    is_mostly_judged: bool  # over half of the runs of their set-up in their log
    skip_reasons: dict[Phase, SkipReason]
    judged_phases: tuple[Phase, ...]
    low_runs: dict[Phase, int]  # under the expected range
    lowest: dict[Phase, tuple[float, float, float]]  # a rate, and the two ends of its range

    def kind_of(self, reason: SkipReason) -> UnjudgedKind:
        """A healthy log has warm-ups, cached prompts and the like. They may not stand in for evidence."""
        if reason is SkipReason.ABOVE_CEILING:
            return "suspect"
        if reason is SkipReason.NOISY_AND_SLOW:
            return "missing"
        is_covered = self.judged_phases or (self.is_mostly_judged and reason is not SkipReason.NO_COUNT)
        return "by-design" if is_covered else "missing"


ROUNDING = 0.005  # a rate that is less under its range would print as the range's end


@dataclass(frozen=True)
class TypicalRun:
    """The run with the median share of its expected speed or, without a prediction, with the median rate."""

    id: str
    identity_id: int
    share: float | None
    speeds: dict[str, float | None]  # `tps` and PREDICTED_SPEEDS
    runs: int  # that it stands for
    flagged: int
    extremes_tps: tuple[float, float]


@dataclass(frozen=True)
class Fired:
    """The runs of one identity for which some rule fired."""

    identity_id: int
    log_ids: Sequence[str]
    has_alarm: bool
    lost_s: float
    runs: int


@dataclass(frozen=True)
class SetupSummary:
    canonical_setup: int
    tallies: Sequence[Tally]
    typical: dict[Phase, TypicalRun]
    fired: Sequence[Fired]
    latencies: Sequence[Latency]


class _Summariser:
    """It works out what it can for all the runs at once, as a lab has thousands of set-ups."""

    def __init__(self, runs: Columns, identities: Mapping[int, Identity]) -> None:
        self.runs, self.identities, self.logs = runs, identities, codes(runs["log_id"])
        distinct, places = np.unique(runs["identity_id"], return_inverse=True)
        self.setups = np.array([identities[one].canonical_setup for one in distinct.tolist()], np.int64)[
            places
        ]
        self.has_fired = runs["rules"] != ""
        self.is_request, self.times = request_times(runs)
        self.reasons = {phase: _final_reasons(runs, phase) for phase in PHASES}
        self.judged = {
            phase: (self.reasons[phase] == SkipReason.NONE) & ~np.isnan(runs[f"{phase}_expected_tps"])
            for phase in PHASES
        }
        self.has_rate = ~np.isnan(runs["prefill_tps"]) | ~np.isnan(runs["decode_tps"])
        self.votes = np.where(self.judged["prefill"] | self.judged["decode"], 1, -1)
        # A prediction's last digit depends on the batch, and must not pick the typical run.
        self.shares = {
            phase: np.where(
                runs[f"{phase}_skip_reason"] == SkipReason.NONE,
                runs[f"{phase}_tps"] / runs[f"{phase}_expected_tps"],
                np.nan,
            ).astype(np.float32)
            for phase in PHASES
        }
        self.outcomes = np.zeros(len(self.logs), np.int64)
        for part in (runs["flagged"], self.has_rate, *self.judged.values(), *self.reasons.values()):
            self.outcomes = (self.outcomes << 8) + part

    def summary(self, rows: RowIndexes) -> SetupSummary:
        identity_ids, logs = self.runs["identity_id"], self.logs[rows]
        is_mostly_judged = np.bincount(logs, self.votes[rows])[logs] > 0
        alike = groups(identity_ids[rows], 2 * self.outcomes[rows] + is_mostly_judged)
        fired, requests = rows[self.has_fired[rows]], rows[self.is_request[rows]]
        return SetupSummary(
            int(self.setups[rows[0]]),
            [self._tally(rows[own], bool(is_mostly_judged[own[0]])) for own in alike],
            {phase: typical for phase in PHASES if (typical := self._typical(rows, phase))},
            [self._fired(fired[own]) for own in groups(identity_ids[fired])],
            list(self._latencies(requests)) if requests.size else [],
        )

    def _tally(self, rows: RowIndexes, is_mostly_judged: bool) -> Tally:
        runs, first = self.runs, rows[0]
        judged_phases = tuple(phase for phase in PHASES if self.judged[phase][first])
        low_runs, lowest = {}, {}
        for phase in judged_phases:
            tps, least, most = (
                runs[f"{phase}_{name}"] for name in ("tps", "expected_low_tps", "expected_high_tps")
            )
            shares = tps[rows] / least[rows]
            row = rows[shares.argmin()]
            low_runs[phase], lowest[phase] = (
                int((shares < 1 - ROUNDING).sum()),
                (tps[row].item(), least[row].item(), most[row].item()),
            )
        return Tally(
            int(self.setups[first]),
            int(runs["identity_id"][first]),
            rows.size,
            int(runs["line"][rows].min()),
            bool(runs["flagged"][first]),
            bool(self.has_rate[first]),
            is_mostly_judged,
            {phase: SkipReason(reason) for phase in PHASES if (reason := self.reasons[phase][first])},
            judged_phases,
            low_runs,
            lowest,
        )

    def _typical(self, rows: RowIndexes, phase: Phase) -> TypicalRun | None:
        runs = self.runs
        rows = rows[~np.isnan(runs[f"{phase}_tps"][rows])]
        if not rows.size:
            return None
        tps, shares = runs[f"{phase}_tps"][rows], self.shares[phase][rows]
        known = shares[~np.isnan(shares)]
        ranked_by, among = (shares, known) if known.size else (tps, tps)
        middle = np.partition(among, (among.size - 1) // 2)[(among.size - 1) // 2]
        row = min(rows[ranked_by == middle], key=runs["id"].__getitem__)
        speeds = {name: runs[f"{phase}_{name}"][row].item() for name in ("tps", *PREDICTED_SPEEDS)}
        return TypicalRun(
            runs["id"][row],
            int(runs["identity_id"][row]),
            float(middle) if known.size else None,
            {name: None if math.isnan(speed) else speed for name, speed in speeds.items()},
            rows.size,
            int(runs[f"{phase}_flagged"][rows].sum()),
            (float(tps.min()), float(tps.max())),
        )

    def _fired(self, rows: RowIndexes) -> Fired:
        runs = self.runs
        log_ids, lost_s = (
            sorted(set(runs["log_id"][rows].tolist())),
            round(float(runs["lost_s"][rows].sum()), 3),
        )
        return Fired(
            int(runs["identity_id"][rows[0]]), log_ids, bool(runs["flagged"][rows].any()), lost_s, rows.size
        )

    def _latencies(self, requests: RowIndexes) -> Iterator[Latency]:
        runs = self.runs
        names = self.identities[int(runs["identity_id"][requests[0]])].columns
        is_named = names["model"] is not None and names["device"] is not None
        for rows in [requests] if is_named else (requests[own] for own in groups(self.logs[requests])):
            yield Latency(
                np.unique(runs["identity_id"][rows]).tolist(),
                None if is_named else runs["log_id"][rows[0]],
                rows.size,
                {metric: times_of(times_ms, runs["id"], rows) for metric, times_ms in self.times.items()},
            )


def _final_reasons(runs: Columns, phase: Phase) -> NDArray[np.int8]:
    """Adds the reasons that leave a rate to the rules, and yet keep it from counting as judged."""
    reasons, tps = runs[f"{phase}_skip_reason"].copy(), runs[f"{phase}_tps"]
    is_above = (reasons == SkipReason.NONE) & (tps > CEILING_TOLERANCE * runs[f"{phase}_ceiling_tps"])
    reasons[(reasons == SkipReason.NOISY) & (tps < runs[f"{phase}_alarm_tps"])] = SkipReason.NOISY_AND_SLOW
    reasons[is_above] = SkipReason.ABOVE_CEILING
    lacks_length = runs["speculative"] & np.isnan(runs["accept_length"])
    reasons[is_above & lacks_length & (phase == "decode")] = SkipReason.SPECULATIVE
    return reasons


def summarise(runs: Columns, identities: Mapping[int, Identity]) -> dict[int, SetupSummary]:
    if not len(runs["id"]):
        return {}
    summariser = _Summariser(runs, identities)
    return {one.canonical_setup: one for one in map(summariser.summary, groups(summariser.setups))}


SUMMARIES = SetupQuery(
    "summaries",
    (
        *(
            *REQUEST_COLUMNS,
            "identity_id",
            "line",
            "speculative",
            "accept_length",
            "rules",
            "flagged",
            "lost_s",
        ),
        *(f"{phase}_{name}" for phase in PHASES for name in ("skip_reason", "flagged", *SPEEDS)),
    ),
    SetupSummary,
    summarise,
)
