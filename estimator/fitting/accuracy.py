"""How well a calibration predicts and flags published runs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from estimator.calibration.published import PublishedRun
from estimator.runtime import find_runtime
from estimator.speeds import Speeds

EXTRA = "extra "  # starts the group of a run that is not in the catalog


class Outcome(NamedTuple):
    run: PublishedRun
    speeds: Speeds  # of that one run

    @property
    def ratio(self) -> float:
        """Expected over measured."""
        return float(self.speeds.expected_tps[0]) / self.run.tokens_per_second


@dataclass(frozen=True)
class Accuracy:
    runs: int
    devices: int
    median_error: float
    in_range: float  # this and the rest are shares of the runs
    above_ceiling: float
    false_alarms: float
    caught_at_2x: float
    caught_at_3x: float


def accuracy(outcomes: Sequence[Outcome]) -> Accuracy:
    def share(holds: Callable[[float, Speeds], object]) -> float:
        return sum(bool(holds(run.tokens_per_second, speeds)) for run, speeds in outcomes) / len(outcomes)

    return Accuracy(
        runs=len(outcomes),
        devices=len({outcome.run.device for outcome in outcomes}),
        median_error=median(abs(outcome.ratio - 1) for outcome in outcomes),
        in_range=share(lambda tps, speeds: speeds.expected_low_tps <= tps <= speeds.expected_high_tps),
        above_ceiling=share(lambda tps, speeds: tps > speeds.ceiling_tps),
        false_alarms=share(lambda tps, speeds: tps < speeds.alarm_tps),
        caught_at_2x=share(lambda tps, speeds: tps / 2 < speeds.alarm_tps),
        caught_at_3x=share(lambda tps, speeds: tps / 3 < speeds.alarm_tps),
    )


def accuracy_table(outcomes: Iterable[Outcome]) -> dict[tuple[str, str, str], Accuracy]:
    """Gives the accuracy by runtime, back end and phase. The back end "all" sums up a runtime."""
    groups = defaultdict(list)
    for outcome in outcomes:
        for backend in ("all", outcome.run.backend):
            groups[find_runtime(outcome.run.runtime).name, backend, outcome.run.phase].append(outcome)
    return {key: accuracy(groups[key]) for key in sorted(groups)}


def accuracy_by_group(outcomes: Iterable[Outcome]) -> dict[str, Accuracy]:
    """Gives the accuracy by kind of set-up.

    Standard benchmarks are told apart by phase. The other kinds, and the extra tables, are also summed up.
    """
    groups = defaultdict(list)
    for outcome in outcomes:
        run = outcome.run
        total = "all extra" if run.group.startswith(EXTRA) else "all but plain"
        for name in (run.group, total) if run.group else (f"plain {run.phase}",):
            groups[name].append(outcome)
    return {name: accuracy(groups[name]) for name in sorted(groups)}
