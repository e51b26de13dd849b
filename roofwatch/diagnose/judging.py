"""Predicts and applies the rules. A run's verdict depends on its own log alone."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.notices import NoticesByLog
from roofwatch.diagnose.runs.rules import RULES
from roofwatch.diagnose.runs.rules.base import RunRule
from roofwatch.diagnose.runs.run_set import PHASES, SPEEDS, RunSet

Columns = Mapping[str, NDArray[Any]]

_PHASE_COLUMNS = {"context": float, "skip_reason": np.int8, "memory_bound": bool} | dict.fromkeys(
    SPEEDS, float
)


def judge(
    columns: Columns, identities: Mapping[int, Identity], notices: NoticesByLog
) -> dict[str, NDArray[Any]]:
    """The columns that the workspace adds to a run.

    `rules` names those that fired, with a space between. `flagged` is whether one of them is an alarm, and a
    phase's `flagged` leaves out alarms about the other phase alone.
    """
    size = len(columns["identity_id"])
    verdicts: dict[str, NDArray[Any]] = {"rules": np.full(size, "", object), "lost_s": np.zeros(size)}
    for phase_name in PHASES:
        kinds = _PHASE_COLUMNS | {"flagged": bool}
        verdicts |= {f"{phase_name}_{name}": np.zeros(size, kind) for name, kind in kinds.items()}
    for rows, identity_id in run_sets_in(columns, identities, notices):
        own = {name: values[rows] for name, values in verdicts.items()}
        for phase in identity_id.phases:
            for name in _PHASE_COLUMNS:
                own[f"{phase.name}_{name}"][:] = getattr(phase, name)
            own["lost_s"] += phase.seconds_lost(phase.expected_tps) * phase.judged
        for rule in RULES:
            _apply(rule, identity_id, own)
    return verdicts | {"flagged": verdicts["prefill_flagged"] | verdicts["decode_flagged"]}


def run_sets_in(
    columns: Columns, identities: Mapping[int, Identity], notices: NoticesByLog
) -> Iterator[tuple[slice, RunSet]]:
    """The rows must be in RUN_ORDER. Logs share a Cohort, which is far quicker, unless they have notices."""
    keys, log_ids = columns["identity_id"], columns["log_id"]
    if not keys.size:
        return
    is_alone = np.array([log_id in notices for log_id in log_ids.tolist()])
    is_apart = (keys[1:] != keys[:-1]) | ((log_ids[1:] != log_ids[:-1]) & (is_alone[1:] | is_alone[:-1]))
    for start, end in pairwise(np.flatnonzero(np.r_[True, is_apart, True])):
        own = {name: values[start:end] for name, values in columns.items()}
        yield slice(start, end), RunSet(identities[int(keys[start])], own, notices.get(log_ids[start], ()))


def _apply(rule: RunRule, identity_id: RunSet, verdicts: Columns) -> None:
    fired = rule.fires(identity_id) & identity_id.included
    if not fired.any():
        return
    names = verdicts["rules"]
    names[fired] = [f"{earlier} {rule.name}".lstrip() for earlier in names[fired]]
    alarms = rule.alarms(identity_id, fired) & fired
    for phase_name in [rule.phase_name] if rule.phase_name else PHASES:
        verdicts[f"{phase_name}_flagged"][:] |= alarms
