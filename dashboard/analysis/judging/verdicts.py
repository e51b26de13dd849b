"""Predicts and applies the rules. A run's verdict depends on its own log alone."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dashboard.analysis.identity.identify import Identity
from dashboard.analysis.judging.cohort import PHASES, SPEEDS, Cohort
from dashboard.analysis.judging.notices import NoticesByLog
from dashboard.analysis.rules import RULES
from dashboard.analysis.rules.base import Rule

Columns = Mapping[str, NDArray[Any]]

_PHASE_COLUMNS = {"context": float, "doubt": np.int8, "memory_bound": bool} | dict.fromkeys(SPEEDS, float)


def judge(
    columns: Columns, identities: Mapping[int, Identity], notices: NoticesByLog
) -> dict[str, NDArray[Any]]:
    """The columns that the workspace adds to a run.

    `rules` names those that fired, with a space between. `flagged` is whether one of them is an alarm, and a
    phase's `flagged` leaves out alarms about the other phase alone.
    """
    size = len(columns["cohort"])
    verdicts: dict[str, NDArray[Any]] = {"rules": np.full(size, "", object), "lost_s": np.zeros(size)}
    for phase_name in PHASES:
        kinds = _PHASE_COLUMNS | {"flagged": bool}
        verdicts |= {f"{phase_name}_{name}": np.zeros(size, kind) for name, kind in kinds.items()}
    for rows, cohort in cohorts_in(columns, identities, notices):
        own = {name: values[rows] for name, values in verdicts.items()}
        for phase in cohort.phases:
            for name in _PHASE_COLUMNS:
                own[f"{phase.name}_{name}"][:] = getattr(phase, name)
            own["lost_s"] += phase.seconds_lost(phase.expected_tps) * phase.judged
        for rule in RULES:
            _apply(rule, cohort, own)
    return verdicts | {"flagged": verdicts["prefill_flagged"] | verdicts["decode_flagged"]}


def cohorts_in(
    columns: Columns, identities: Mapping[int, Identity], notices: NoticesByLog
) -> Iterator[tuple[slice, Cohort]]:
    """The rows must be in COHORT_ORDER. Logs share a Cohort, which is far quicker, unless they have notices."""
    keys, log_ids = columns["cohort"], columns["log_id"]
    if not keys.size:
        return
    is_alone = np.array([log_id in notices for log_id in log_ids.tolist()])
    is_apart = (keys[1:] != keys[:-1]) | ((log_ids[1:] != log_ids[:-1]) & (is_alone[1:] | is_alone[:-1]))
    for start, end in pairwise(np.flatnonzero(np.r_[True, is_apart, True])):
        own = {name: values[start:end] for name, values in columns.items()}
        yield slice(start, end), Cohort(identities[int(keys[start])], own, notices.get(log_ids[start], ()))


def _apply(rule: Rule, cohort: Cohort, verdicts: Columns) -> None:
    fired = rule.fires(cohort) & cohort.included
    if not fired.any():
        return
    names = verdicts["rules"]
    names[fired] = [f"{earlier} {rule.name}".lstrip() for earlier in names[fired]]
    alarms = rule.alarms(cohort, fired) & fired
    for phase_name in [rule.phase_name] if rule.phase_name else PHASES:
        verdicts[f"{phase_name}_flagged"][:] |= alarms
