"""Finds the fastest settings in few noisy trials, by changing one setting at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from roofwatch.collect.tuning.space import Point, Space, Trial

# These are shares of the time of the phases that a change can affect.
LEAST_GAIN = 0.01  # for which a setting is changed
CLEAR = 0.1  # a difference that one trial's noise does not make
LEAST_STAKE = 0.02  # of the whole request, for which trials are repeated
# Going up, these can get worse and then better: on a CPU with two kinds of core, on a card that spills, and where a
# larger micro-batch costs a layer.
UNEVEN_AXES = ("prefill_threads", "more_layers", "micro_batch")


class Search:
    """`measure` gives a trial's part of the request's time, or infinity. It may raise to end the search."""

    def __init__(self, space: Space, start: Point, measure: Callable[[Trial], float]) -> None:
        self.space, self.best, self._measure = space, start, measure
        self._times: dict[Trial, list[float]] = defaultdict(list)

    def run(self) -> Point:
        self.seconds(self.best)
        settled: dict[str, Point] = {}
        for axis in self.space.axes:
            self._improve(axis)
            settled[axis] = self.best
        for axis, then in settled.items():
            if self.space.work_of(then) != self.space.work_of(self.best):
                self._improve(axis)
        return self.best

    def prefer(self, point: Point) -> None:
        """Takes it, unless the best is clearly faster."""
        self.seconds(point)
        found, self.best = self.best, point
        self.best = self._winner([found])

    def has_measured(self, point: Point) -> bool:
        return all(min(self._times[trial], default=math.inf) < math.inf for trial in self.space.trials(point))

    def seconds(self, point: Point, but_for: Sequence[Trial] = ()) -> float:
        """Measures what has not been measured."""
        total_s = 0.0
        for trial in self.space.trials(point):
            if not self._times[trial] and total_s < math.inf:
                self._times[trial].append(self._measure(trial))
            if trial not in but_for and (times := self._times[trial]):
                total_s += fmean(one for one in times if one <= (1 + CLEAR) * min(times))  # without stalls
        return total_s or math.inf

    def _improve(self, axis: str) -> None:
        tried = [self.best]
        try:
            for outward in self.space.lines(self.best, axis):
                losses = 0
                for point in outward:
                    is_worse = self._lead(min(tried, key=self.seconds), point) > CLEAR
                    tried.append(point)
                    losses = losses + 1 if is_worse else 0
                    if losses > (axis in UNEVEN_AXES and point > self.best):
                        break
            self._repeat_close_calls(tried)
        finally:
            self.best = self._winner(tried)

    def _repeat_close_calls(self, tried: Sequence[Point]) -> None:
        """The fastest of several noisy trials is likely a lucky one."""
        for _ in range(len(tried) - 1):
            leader, second = sorted(tried, key=self.seconds)[:2]
            trials = [*self.space.trials(leader), *self.space.trials(second)]
            own = [trial for trial in trials if trials.count(trial) == 1]
            once = [trial for trial in own if len(self._times[trial]) == 1]
            share = self.seconds(leader, [one for one in trials if one not in own]) / self.seconds(leader)
            if not once or share * (CLEAR - self._lead(leader, second)) < LEAST_STAKE:
                return
            for trial in once:
                self._times[trial].append(self._measure(trial))

    def _winner(self, tried: Sequence[Point]) -> Point:
        leader = min(tried, key=self.seconds)
        return leader if leader != self.best and self._lead(leader, self.best) > LEAST_GAIN else self.best

    def _lead(self, one: Point, other: Point) -> float:
        """Says by what share `other` takes longer, in the phases in which they differ."""
        shared = [trial for trial in self.space.trials(one) if trial in self.space.trials(other)]
        own_s, others_s = self.seconds(one, shared), self.seconds(other, shared)
        return 0 if own_s == others_s else others_s / own_s - 1
