"""Facts that hold from one line of a log onwards, whatever format the measurements after it have."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any, TypeVar

from ingest.machines import Arrival, Command, Context, Machine, Watch, on_machine, with_model_file
from ingest.records import Kernel, Measurement, Run
from ingest.records.kinds import Interval
from ingest.setups import IDENTITY_FIELDS, Setup

AnyMeasurement = TypeVar("AnyMeasurement", bound=Measurement)


@dataclass(frozen=True)
class _Layer:
    line_number: int
    directed: dict[str, Any] = field(default_factory=dict)
    guessed: dict[str, Any] = field(default_factory=dict)
    machine: Machine | None = None
    context: Context | None = None

    @property
    def said(self) -> dict[str, Any]:
        """The user's flags outweigh a directive that the command printed."""
        return self.directed | (self.context.given.model_dump(exclude_none=True) if self.context else {})


class Overlay:
    """Goes by line number, since a parser may hold a measurement back until after the next directive."""

    def __init__(self) -> None:
        self._layers = [_Layer(0)]
        self._arrivals: list[tuple[int, Arrival]] = []
        self._last: tuple[Setup | None, _Layer | None, bool, Setup] = (None, None, False, Setup())

    def direct(self, line_number: int, facts: dict[str, Any]) -> None:
        """A fact of None withdraws an earlier one."""
        top = self._layers[-1]
        self._push(replace(top, line_number=line_number, directed=_merged(top.directed, facts)))

    def guess(self, line_number: int, facts: dict[str, Any]) -> None:
        """Guesses fill what a run's own lines leave open. They never touch kernels."""
        top = self._layers[-1]
        self._push(replace(top, line_number=line_number, guessed=_merged(top.guessed, facts)))

    def record(self, line_number: int, machine: Machine | None, context: Context | None) -> None:
        """Starts or, with None, ends the output of a program that was run or watched."""
        self._push(replace(self._layers[-1], line_number=line_number, machine=machine, context=context))

    def arrive(self, line_number: int, arrival: Arrival) -> None:
        self._arrivals.append((line_number, arrival))

    def arrival_of(self, line_number: int) -> Arrival | None:
        index = bisect_left(self._arrivals, line_number, key=itemgetter(0))
        return self._arrivals[index - 1][1] if index else None

    def apply(self, measurement: AnyMeasurement) -> AnyMeasurement:
        if len(self._layers) == 1:
            return measurement
        index = bisect_left(self._layers, measurement.line, key=lambda layer: layer.line_number)
        layer = self._layers[index - 1]
        changes = {key: value for key, value in layer.said.items() if key not in IDENTITY_FIELDS}
        committed_at = None
        if isinstance(watch := layer.context, Watch):
            arrival = self.arrival_of(measurement.line)
            changes.setdefault("at", arrival.time_of(measurement.at) if arrival else measurement.at)
            changes |= {"build": measurement.build or watch.build}
            changes |= {"watched": watch.source} if isinstance(measurement, Run | Interval) else {}
        elif isinstance(command := layer.context, Command):
            changes.setdefault("at", command.time_of(measurement.at))
            if command.commit and "commit" not in changes:
                changes["commit"], committed_at = command.commit, command.committed_at
        if "commit" in changes and not measurement.is_of_commit(changes["commit"]):
            changes |= {"commit_origin": "directive", "committed_at": committed_at, "commit_subject": None}
        setup = self._setup_under(layer, measurement.setup, not isinstance(measurement, Kernel))
        return measurement.model_copy(update=changes | {"setup": setup})

    def _push(self, layer: _Layer) -> None:
        if layer != replace(self._layers[-1], line_number=layer.line_number):
            self._layers.append(layer)

    def _setup_under(self, layer: _Layer, setup: Setup, takes_guesses: bool) -> Setup:
        last_setup, last_layer, took_guesses, result = self._last
        if setup is not last_setup or layer is not last_layer or takes_guesses != took_guesses:
            open_fields = {
                key: value
                for key, value in layer.guessed.items()
                if takes_guesses and not getattr(setup, key)
            }
            identity = {key: value for key, value in layer.said.items() if key in IDENTITY_FIELDS}
            result = setup.with_identity("guess", **open_fields)
            if layer.context and takes_guesses:
                result = with_model_file(result, layer.context.models)
            result = result.directed(**identity)
            if layer.context and layer.machine and not layer.context.is_remote:
                result = on_machine(result, layer.machine, layer.context)
            self._last = (setup, layer, takes_guesses, result)
        return result


def _merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (old | new).items() if value is not None}
