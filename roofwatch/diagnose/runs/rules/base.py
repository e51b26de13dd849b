"""What a rule about runs is."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from estimator.workload import Floats, Mask, Phase
from ingest.records.arrays import RowIndexes
from ingest.records.kinds import RUNS
from roofwatch.diagnose.findings import Finding, Rule
from roofwatch.diagnose.runs.run_set import RunSet


class RunRule(Rule[RunSet]):
    """It works in two steps, as every stored run is judged and few are ever explained."""

    phase_name: Phase | None = None  # of a rule about one phase

    def findings(self, run_set: RunSet) -> Iterator[Finding]:
        """The set must come from judged runs."""
        if run_set.fired(self.name).any():
            rows, is_alarm = self._telling_rows(run_set)
            finding = self.explain(run_set, rows)
            ids = dict.fromkeys([*finding.ids[RUNS], *run_set.columns["id"][rows].tolist()])
            yield replace(finding, ids={RUNS: list(ids)}, severity=finding.severity if is_alarm else "info")

    def explains(self, run_set: RunSet, /, own: Finding, symptom: Rule[Any]) -> bool:
        """Says whether it accounts for most of the symptom's runs."""
        assert isinstance(symptom, RunRule)
        accounted = self.accounts_for(run_set, run_set.fired(self.name), symptom.phase_name)
        return bool(accounted[symptom._telling_rows(run_set)[0]].mean() > 0.5)

    def _telling_rows(self, run_set: RunSet) -> tuple[RowIndexes, bool]:
        fired = run_set.fired(self.name)
        alarms = np.flatnonzero(self.alarms(run_set, fired) & fired)
        return (alarms, True) if alarms.size else (np.flatnonzero(fired), False)

    def alarms(self, run_set: RunSet, fired: Mask) -> Mask:
        """Says for which of the runs that it fired for it does more than inform."""
        return fired

    def accounts_for(self, run_set: RunSet, fired: Mask, phase_name: Phase | None) -> Mask:
        """Says in which of the runs that it fired for it can be the cause of a finding about that phase."""
        return fired

    @abstractmethod
    def fires(self, run_set: RunSet) -> Mask:
        """Says for which runs. It is called for every stored run, so it works on whole arrays.

        A set may hold many logs, and a run's verdict must depend on its own log alone.
        """

    @abstractmethod
    def explain(self, run_set: RunSet, rows: RowIndexes) -> Finding:
        """Words one finding for these runs, for all of which it fired. Its `ids` hold the run that it quotes."""


def typical(rows: RowIndexes, values: Floats) -> int:
    """Gives the row with the median value. A prediction's last digit varies with its batch, and must break no tie."""
    return int(rows[np.argsort(values[rows].astype(np.float32), kind="stable")[(len(rows) - 1) // 2]])
