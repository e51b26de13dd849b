"""The summary that `ingest.traces` makes of a PyTorch Chrome trace."""

from pydantic import BaseModel, FiniteFloat, ValidationError

from ingest.lines import Line
from ingest.parsers.kernels.profiles.tally import ProfileParser, ProfileTotals
from ingest.parsers.kernels.units import MS_PER_UNIT, scaled
from ingest.setups import Setup


class _Facts(BaseModel, defer_build=True):
    on_device: bool
    device: str | None = None
    wall_us: FiniteFloat | None = None
    busy_us: FiniteFloat | None = None


class _Head(BaseModel, defer_build=True):
    pytorch_trace: _Facts


class _Row(BaseModel, defer_build=True):
    operator: str
    params: dict[str, str | int | FiniteFloat]
    calls: int
    us: FiniteFloat


class TorchTrace(ProfileParser):
    format = "torch-trace"
    markers = ('{"pytorch_trace": ',)

    def read(self, line: Line) -> bool:
        try:
            if self.markers[0] in line.text or self.tally is None:
                self.finish()
                self._start(line, _Head.model_validate_json(line.text).pytorch_trace)
            else:
                row = _Row.model_validate_json(line.text)
                self.tally.add(
                    row.operator, row.params, row.calls, row.us * MS_PER_UNIT["us"], line.excerpt()
                )
        except ValidationError:
            self.finish()
        return self.following

    def _start(self, line: Line, facts: _Facts) -> None:
        backend = None if facts.on_device else "cpu"
        self.following = True
        self.tally = ProfileTotals(
            line.number,
            format=self.format,
            setup=Setup().with_identity("log", runtime="pytorch", device=facts.device, backend=backend),
            profile_row="device operator" if facts.on_device else "host operator",
            wall_ms=scaled(facts.wall_us, MS_PER_UNIT["us"]),
            busy_ms=scaled(facts.busy_us, MS_PER_UNIT["us"]),
        )
