"""A kernel timing: one operator or benchmark."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from ingest.records.base import Count, Kind, Measurement

ProfileRow = Literal["host operator", "device operator", "device kernel"]


class Kernel(Measurement):
    """One timing of one operator or benchmark."""

    name: str
    variant: str | None = None
    params: dict[str, str | int | float] = Field(default_factory=dict)
    time_ms: PositiveFloat  # one call: the median, else the mean
    samples_ms: tuple[float, ...] = ()
    stddev_ms: Annotated[float, Field(ge=0)] | None = None
    rounds: Count | None = None
    iqr_ms: Annotated[float, Field(ge=0)] | None = None
    min_ms: PositiveFloat | None = None  # the fastest round, which no disturbance makes faster
    resolution_ms: PositiveFloat | None = None  # one unit of the last printed digit
    maybe_loop: bool = False  # the log does not say whether it timed one call or a loop of them
    saved_run: str | None = None  # the earlier run that a comparison repeats; `label` starts out the same
    group: str | None = None  # pytest-benchmark's: its tests are meant to be compared
    # Rows of a profile only.
    profile_line: int | None = None  # where its table starts: the rows of one profile share it
    profile_row: ProfileRow | None = None
    calls: Count | None = None
    self_ms: Annotated[float, Field(ge=0)] | None = None  # of all calls, without child operators
    flops: PositiveFloat | None = None  # of one call, as the profiler counted them
    moved_bytes: PositiveFloat | None = None  # the same
    step_share: PositiveFloat | None = None  # of its profile's time, where no row holds another
    rows_total_ms: PositiveFloat | None = None  # of all its profile's rows, by a footer or their shares
    wall_ms: PositiveFloat | None = None  # of the whole profile; in PyTorch's table, the host's total
    busy_ms: PositiveFloat | None = None  # of that, the time in which the device worked


KERNELS = Kind(
    Kernel,
    noun="kernel timing",
    id_mark="k",
    column_fields=("name", "variant", "params", "time_ms"),
    main_figures=("time_ms",),
)
