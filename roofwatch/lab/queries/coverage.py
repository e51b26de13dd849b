"""How many of a view's runs were judged, why the others were not, and which lie below their range."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ingest.setups import Setup
from ingest.store.record_ids import log_id_of
from roofwatch.diagnose.findings import Low, UnjudgedKind
from roofwatch.diagnose.runs.rules.above_ceiling import TOLERANCE
from roofwatch.diagnose.runs.run_set import PHASES, PhaseName, SkipReason
from roofwatch.diagnose.sweeps.choice import USUAL_LENGTHS, winner
from roofwatch.diagnose.sweeps.finding import sweeps_in
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.by_setup import Rows, rows_by_setup
from roofwatch.lab.selection import Selection
from roofwatch.wording import figure, percent, rate

HEALTHY_LOW_SHARE = 0.1  # so many healthy runs lie below a range that holds 80% of them


@dataclass(frozen=True)
class Tally:
    """Runs of one identity_id that fared alike."""

    canonical_setup: int
    identity_id: int
    runs: int
    flagged: bool
    has_rate: bool
    is_mostly_judged: bool  # over half of the runs of their set-up in their log
    doubts: dict[PhaseName, SkipReason]
    judged_phases: tuple[PhaseName, ...]
    low_runs: dict[PhaseName, int]
    lowest: dict[PhaseName, list[float]]  # a rate, and the two ends of its range

    def kind_of(self, doubt: SkipReason) -> UnjudgedKind:
        """A healthy log has warm-ups, cached prompts and the like. They may not stand in for evidence."""
        if doubt is SkipReason.ABOVE_CEILING:
            return "suspect"
        if doubt is SkipReason.NOISY_AND_SLOW:
            return "missing"
        is_covered = self.judged_phases or (self.is_mostly_judged and doubt is not SkipReason.NO_COUNT)
        return "by-design" if is_covered else "missing"


def tallies_in(workspace: Workspace, selection: Selection) -> list[Tally]:
    """The largest first."""
    return workspace.remembered(
        ("tallies", selection), lambda: _tallies(rows_by_setup(workspace, "tallies", selection, _tallies_sql))
    )


def tallies_of_run(workspace: Workspace, run_id: str) -> list[Tally]:
    return _tallies(workspace.rows(_tallies_sql("log_id = ? AND id = ?"), [log_id_of(run_id), run_id]))


def outrun_setups(workspace: Workspace, selection: Selection) -> set[int]:
    """Those that lost a sweep within one log, by their `canonical_setup`. They were tried in order to be ruled out."""
    tried: set[Setup] = set()
    winners: set[Setup] = set()
    for sweep in sweeps_in(workspace, selection):
        if set(sweep.settings) != {"quant"}:  # a larger format is no worse a choice
            tried |= {identity.setup for identity in sweep.identities.values()}
            winners.add(sweep.identities[winner(sweep, *USUAL_LENGTHS)[0]].setup)
    losers = tried - winners
    return {
        one.canonical_setup
        for one in tallies_in(workspace, selection)
        if workspace.identities[one.identity_id].setup in losers
    }


def low_runs(workspace: Workspace, tallies: Iterable[Tally]) -> list[Low]:
    """Each phase of a set-up that is below its range more often than healthy runs are."""
    judged: dict[tuple[int, PhaseName], list[Tally]] = defaultdict(list)
    for tally in tallies:
        for phase in tally.judged_phases:
            judged[tally.canonical_setup, phase].append(tally)
    lows = []
    for (_, phase), own in judged.items():
        count, total = sum(one.low_runs[phase] for one in own), sum(one.runs for one in own)
        if count > HEALTHY_LOW_SHARE * total:
            tps, least, most = min((one.lowest[phase] for one in own), key=lambda rates: rates[0] / rates[1])
            shortfall, among = 1 - tps / least, f" in {count:,} of {total:,} runs" * (total > 1)
            message = (
                f"{phase.capitalize()} is {'up to ' * (count > 1)}{percent(shortfall)} below the usual range{among}: "
                f"{rate(tps)}, where {figure(least)} to {figure(most)} is expected."
            )
            lows.append(Low(workspace.identities[own[0].identity_id].title, message, shortfall))
    return lows


def _tallies(rows: Rows) -> list[Tally]:
    tallies = [
        Tally(
            **{
                key: row[key]
                for key in (
                    "canonical_setup",
                    "identity_id",
                    "runs",
                    "flagged",
                    "has_rate",
                    "is_mostly_judged",
                )
            },
            doubts={
                phase: SkipReason(row[f"{phase}_skip_reason"])
                for phase in PHASES
                if row[f"{phase}_skip_reason"]
            },
            judged_phases=tuple(phase for phase in PHASES if row[f"{phase}_judged"]),
            low_runs={phase: row[f"{phase}_low"] for phase in PHASES},
            lowest={phase: row[f"{phase}_lowest"] for phase in PHASES},
        )
        for row in rows
    ]
    return sorted(tallies, key=lambda tally: (-tally.runs, tally.identity_id, sorted(tally.doubts.items())))


def _tallies_sql(condition: str) -> str:
    def of_phases(sql: str) -> str:
        return ", ".join(sql.replace("PHASE", phase) for phase in PHASES)

    doubt = f"""CASE
        WHEN PHASE_skip_reason = 0 AND PHASE_tps > {TOLERANCE} * PHASE_ceiling_tps
            THEN if(speculative AND 'PHASE' = 'decode', {SkipReason.SPECULATIVE}, {SkipReason.ABOVE_CEILING})
        WHEN PHASE_skip_reason = {SkipReason.NOISY} AND PHASE_tps < PHASE_alarm_tps THEN {SkipReason.NOISY_AND_SLOW}
        ELSE PHASE_skip_reason END AS PHASE_skip_reason"""
    lowest = """arg_min([PHASE_tps, PHASE_expected_low_tps, PHASE_expected_high_tps],
        PHASE_tps / PHASE_expected_low_tps) AS PHASE_lowest"""
    keys = f"canonical_setup, identity_id, flagged, has_rate, {of_phases('PHASE_skip_reason, PHASE_judged')}"
    return f"""
        WITH doubted AS (SELECT * REPLACE ({of_phases(doubt)}) FROM runs WHERE NOT excluded AND {condition}),
        of_logs AS (
            SELECT log_id, canonical_setup, identity_id, flagged, coalesce(prefill_tps, decode_tps) IS NOT NULL AS has_rate,
                {of_phases("PHASE_skip_reason, PHASE_skip_reason = 0 AND PHASE_expected_tps IS NOT NULL AS PHASE_judged")},
                count(*) AS runs, {of_phases("count(*) FILTER (PHASE_tps < PHASE_expected_low_tps) AS PHASE_low")},
                {of_phases(lowest)}
            FROM doubted GROUP BY ALL)
        SELECT {keys}, is_mostly_judged, sum(runs)::BIGINT AS runs,
            {of_phases("sum(PHASE_low)::BIGINT AS PHASE_low")},
            {of_phases("arg_min(PHASE_lowest, PHASE_lowest[1] / PHASE_lowest[2]) AS PHASE_lowest")}
        FROM (SELECT *, sum(if(prefill_judged OR decode_judged, runs, -runs)) OVER (PARTITION BY canonical_setup, log_id) > 0
                  AS is_mostly_judged FROM of_logs)
        GROUP BY ALL"""
