"""The speeds that an answer describes under its verdict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from roofwatch.diagnose.runs.run_set import PHASES, PhaseName
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.queries.overview import overview
from roofwatch.lab.queries.run_detail import PhaseDetail, RunDetail, run_detail
from roofwatch.lab.selection import Selection

MOST_SETUPS_DESCRIBED = 3


@dataclass(frozen=True)
class TypicalSpeed:
    """The typical run of one set-up, in one phase."""

    run: RunDetail
    phase: PhaseDetail
    runs: int = 1
    is_flagged: bool = False
    extremes_tps: Sequence[float] = ()  # of those runs


def typical_speeds(
    workspace: Workspace, selection: Selection, without: Collection[int] = ()
) -> list[TypicalSpeed]:
    """Of the set-ups that are slowest against their predictions, but for those whose `canonical_setup` is given."""
    typical = [
        (phase, row)
        for phase in PHASES
        for row in overview(workspace, selection).typical_runs[phase]
        if row["canonical_setup"] not in without
    ]
    described = list(
        dict.fromkeys(
            row["canonical_setup"] for _, row in sorted(typical, key=lambda t: t[1]["share"] or 1e9)
        )
    )
    return [
        TypicalSpeed(
            detail,
            phase,
            row["runs"],
            bool(row["flagged"]),
            _extremes(workspace, selection, canonical_setup, name),
        )
        for canonical_setup in described[:MOST_SETUPS_DESCRIBED]
        for name, row in typical
        if row["canonical_setup"] == canonical_setup
        and (detail := run_detail(workspace, row["id"], selection))
        for phase in detail.phases
        if phase.name == name
    ]


def speeds_of_run(detail: RunDetail) -> list[TypicalSpeed]:
    return [TypicalSpeed(detail, phase, 1, detail.row[f"{phase.name}_flagged"]) for phase in detail.phases]


def _extremes(
    workspace: Workspace, selection: Selection, canonical_setup: int, phase: PhaseName
) -> list[float]:
    condition, parameters = selection.sql()
    query = f"SELECT [min({phase}_tps), max({phase}_tps)] FROM runs WHERE canonical_setup = ? AND NOT excluded AND {condition}"
    return list(workspace.value(query, [canonical_setup, *parameters]))
