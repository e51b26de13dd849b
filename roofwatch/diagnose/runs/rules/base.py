"""What a rule about runs is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from roofwatch.diagnose.findings import Severity
from roofwatch.diagnose.runs.run_set import Floats, Mask, PhaseName, RowIndexes, RunSet


@dataclass(frozen=True, kw_only=True)
class Claim:
    row: int  # the run whose figures it quotes
    message: str
    next_step: str
    severity: Severity = "warning"
    evidence: tuple[str, ...] = ()
    likely_cause: str | None = None
    caveats: tuple[str, ...] = ()
    lost_s: float | None = None


class RunRule(ABC):
    name: str
    phase_name: PhaseName | None = None  # of a rule about one phase
    causes: tuple[str, ...] = ()  # rules that explain this one, the likeliest first

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        """Of the runs for which it fired, those for which it does more than inform."""
        return fired

    def accounts_for(self, run_set: RunSet, fired: Mask, phase_name: PhaseName | None) -> Mask:
        """Of the runs for which it fired, those in which it can be the cause of a finding about that phase."""
        return fired

    @abstractmethod
    def fires(self, run_set: RunSet) -> Mask:
        """For which runs. It is called for every stored run, so it works on whole arrays.

        A run_set may hold many logs, and a run's verdict must depend on its own log alone.
        """

    @abstractmethod
    def explain(self, run_set: RunSet, rows: RowIndexes) -> Claim:
        """One claim for these runs, for all of which it fired."""


def typical(rows: RowIndexes, values: Floats) -> int:
    """The row with the median value."""
    return int(rows[np.argsort(values[rows], kind="stable")[(len(rows) - 1) // 2]])
