"""The speeds that an answer describes under its verdict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dashboard.analysis.cache.workspace import Workspace
from dashboard.analysis.judging.cohort import PHASES, PhaseName
from dashboard.analysis.queries.overview import overview
from dashboard.analysis.queries.run_detail import PhaseDetail, RunDetail, run_detail
from dashboard.analysis.queries.selection import Selection

MOST_SETUPS_DESCRIBED = 3


@dataclass(frozen=True)
class Speed:
    """The typical run of one set-up, in one phase."""

    run: RunDetail
    phase: PhaseDetail
    runs: int = 1
    is_flagged: bool = False
    extremes_tps: Sequence[float] = ()  # of those runs


def typical_speeds(workspace: Workspace, selection: Selection, without: Collection[int] = ()) -> list[Speed]:
    """Of the set-ups that are slowest against their predictions, but for those whose `alike` is given."""
    typical = [
        (phase, row)
        for phase in PHASES
        for row in overview(workspace, selection).typical_runs[phase]
        if row["alike"] not in without
    ]
    described = list(
        dict.fromkeys(row["alike"] for _, row in sorted(typical, key=lambda t: t[1]["share"] or 1e9))
    )
    return [
        Speed(detail, phase, row["runs"], bool(row["flagged"]), _extremes(workspace, selection, alike, name))
        for alike in described[:MOST_SETUPS_DESCRIBED]
        for name, row in typical
        if row["alike"] == alike and (detail := run_detail(workspace, row["id"], selection))
        for phase in detail.phases
        if phase.name == name
    ]


def speeds_of_run(detail: RunDetail) -> list[Speed]:
    return [Speed(detail, phase, 1, detail.row[f"{phase.name}_flagged"]) for phase in detail.phases]


def _extremes(workspace: Workspace, selection: Selection, alike: int, phase: PhaseName) -> list[float]:
    condition, parameters = selection.sql()
    query = f"SELECT [min({phase}_tps), max({phase}_tps)] FROM runs WHERE alike = ? AND NOT excluded AND {condition}"
    return list(workspace.value(query, [alike, *parameters]))
