"""What a log said: runs, kernel timings, and warnings about what could not be read."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, PositiveFloat, SkipValidation

from ingest.lines import Excerpt
from ingest.setups import Frozen, Setup

Count = Annotated[int, Field(ge=0, lt=2**31)]
TimeUnit = Literal["ns", "us", "ms", "s"]
ProfileRow = Literal["host operator", "device operator", "device kernel"]


class Measurement(Frozen):
    format: str
    sources: SkipValidation[tuple[Excerpt, ...]] = Field(exclude=True, repr=False)  # in the log's order
    setup: Setup = Setup()
    at: AwareDatetime | None = None
    label: str | None = None
    commit: str | None = None  # of the user's own work, or of the runtime where a log gives only that
    build: str | None = None  # the runtime's build number or version

    @property
    def line(self) -> int:
        return self.sources[0].line.number


class Run(Measurement):
    """One LLM measurement. With several sequences, counts and rates are totals over them."""

    prompt_tokens: Count | None = None
    prefill_tps: PositiveFloat | None = None
    generated_tokens: Count | None = None
    decode_tps: PositiveFloat | None = None
    blended_tps: PositiveFloat | None = None  # a pp+tg row: neither a prefill nor a decode rate
    load_ms: PositiveFloat | None = None
    ttft_ms: PositiveFloat | None = None
    depth: Count | None = None  # tokens in a sequence's context before this prompt
    sequences: Count = 1
    shared_prompt: bool = False  # the sequences share one prompt, evaluated once
    overlapped: bool = False  # other requests ran during this one
    speculative: bool = False
    prompt_is_sum: bool = False  # of several turns or chunks, so not one prompt of this length
    warmed_up: bool | None = None
    runtime_year: int | None = None
    # A benchmark's repetitions of whichever one rate this run has.
    samples_tps: tuple[PositiveFloat, ...] = ()
    stddev_tps: Annotated[float, Field(ge=0)] | None = None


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


class LogWarning(Frozen):
    line: int | None
    message: str


Record = Run | Kernel | LogWarning
