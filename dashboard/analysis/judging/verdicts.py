"""Predicts and applies the rules, one cohort at a time."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dashboard.analysis.identity.identify import Identity
from dashboard.analysis.judging.cohort import PHASES, SPEEDS, Cohort
from dashboard.analysis.rules import RULES

Columns = Mapping[str, NDArray[Any]]

_PHASE_COLUMNS = {"context": float, "doubt": np.int8, "memory_bound": bool} | dict.fromkeys(SPEEDS, float)


def cohorts_in(columns: Columns, identities: Mapping[int, Identity]) -> Iterator[tuple[slice, Cohort]]:
    """The rows must be in the order of `workspace.COHORT_ORDER`."""
    keys = columns["cohort"]
    if keys.size:
        for start, end in pairwise(np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])):
            own = {name: values[start:end] for name, values in columns.items()}
            yield slice(start, end), Cohort(identities[int(keys[start])], own)


def judge(columns: Columns, identities: Mapping[int, Identity]) -> dict[str, NDArray[Any]]:
    """The columns that the workspace adds to a run."""
    size = len(columns["cohort"])
    verdicts: dict[str, NDArray[Any]] = {"flags": np.zeros(size, dtype=np.int64), "lost_s": np.zeros(size)}
    for phase_name in PHASES:
        verdicts |= {f"{phase_name}_{name}": np.zeros(size, kind) for name, kind in _PHASE_COLUMNS.items()}
    for rows, cohort in cohorts_in(columns, identities):
        for phase in cohort.phases:
            for name in _PHASE_COLUMNS:
                verdicts[f"{phase.name}_{name}"][rows] = getattr(phase, name)
            verdicts["lost_s"][rows] += phase.seconds_lost(phase.expected_tps) * phase.judged
        for index, rule in enumerate(RULES):
            verdicts["flags"][rows][rule.fires(cohort) & cohort.included] |= 1 << index
    return verdicts
