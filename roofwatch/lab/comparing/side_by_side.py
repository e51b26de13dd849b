"""Several runtimes' speeds on one machine and model, each against its own ceiling."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from estimator.runtime import find_runtime
from roofwatch.lab.comparing.comparison import Comparison
from roofwatch.lab.comparing.groups import Group
from roofwatch.lab.comparing.matching import whole_machine

PHASE_TITLES = {"prefill_tps": "Prefill", "decode_tps": "Decode"}


@dataclass(frozen=True)
class SideBySideEntry:
    group: Group
    tps: float

    @property
    def phase(self) -> str:
        return PHASE_TITLES[self.group.series.metric.name]

    @property
    def runtime(self) -> str:
        return find_runtime(self.group.series.names["runtime"]).title

    @property
    def ceiling_share(self) -> float | None:
        return self.group.ceiling_tps and self.tps / self.group.ceiling_tps


def runtimes_side_by_side(comparison: Comparison) -> dict[str, list[SideBySideEntry]]:
    """Groups them by model and machine, where a pair's runtimes differ. Unmatched runs are listed beside the pairs.

    Prefill comes first, and in each phase the fastest.
    """
    entries: dict[int, SideBySideEntry] = {}
    subjects: dict[str, str] = {}  # one side may name the machine and the other only its chip
    for row in comparison.rows:
        base, new = row.pair.base, row.pair.new
        if base.series.names["runtime"] != new.series.names["runtime"]:
            subjects |= dict.fromkeys(map(_subject, (base, new)), _subject(base))
            entries[base.series.key] = SideBySideEntry(base, row.judgement.base)
            entries[new.series.key] = SideBySideEntry(new, row.judgement.new)
    if not subjects:
        return {}
    for group in (*comparison.base.groups(), *comparison.new.groups()):
        if group.series.metric.name in (comparison.metrics or PHASE_TITLES) and _subject(group) in subjects:
            entries.setdefault(
                group.series.key, SideBySideEntry(group, float(np.median(group.invocations.values)))
            )
    rates = [entry for entry in entries.values() if entry.group.series.metric.name in PHASE_TITLES]
    by_subject = defaultdict(list)
    for entry in sorted(rates, key=lambda entry: (entry.phase != "Prefill", -entry.tps)):
        by_subject[subjects[_subject(entry.group)]].append(entry)
    return {subject: own for subject, own in by_subject.items() if len({one.runtime for one in own}) > 1}


def _subject(group: Group) -> str:
    series = group.series
    return f"{series.names['model'] or 'Unknown model'} on {whole_machine(series) or 'an unknown device'}"
