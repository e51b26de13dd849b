"""The kinds of record that a log can hold."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from ingest.records.base import Count, Kind, Measurement, Record

ProfileRow = Literal["host operator", "device operator", "device kernel"]

Total = Annotated[int, Field(ge=0, lt=2**53)]

# A label introduces what follows it. A field is a line of a list, a form or a system report. Config is an environment
# variable or a line of a config file.
Role = Literal["title", "heading", "label", "command", "config", "field", "sentence"]

Share = Annotated[float, Field(ge=0, le=1)]
AcceptLength = Annotated[float, Field(ge=1, le=10_000)]

TYPED = "typed"  # the format of a speed that a person wrote, or a program that has no parser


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
    stddev_tps: Annotated[float, Field(ge=0)] | None = None
    samples_tps: tuple[PositiveFloat, ...] = ()
    memory_mb: PositiveFloat | None = None  # the peak
    draft_acceptance: Share | None = None  # accepted tokens over drafted ones
    accept_length: AcceptLength | None = None  # one plus the accepted tokens of the mean verification
    drafted_share: Share | None = None  # of the passes, where not all had a draft to verify
    draft_method: str | None = None  # in the runtime's own word
    watched: str | None = None  # the name of the source, if `roofwatch watch` read it


# A benchmark's token counts are chosen on purpose, and its rows are meant to be compared with each other.
BENCHMARK_FORMATS = frozenset(
    (
        *("llama-bench", "llama-batched-bench", "results-table", "mlx-benchmark", "mnn-bench"),
        *("litert-lm-benchmark", "onnxruntime", "sglang-one-batch", "sglang-one-batch-server"),
    )
)

RUNS = Kind(
    Run,
    noun="run",
    id_mark="",
    main_figures=("prefill_tps", "decode_tps"),
)


class Kernel(Measurement):
    """One timing of one operator or benchmark. It has a time, or else the rate that was printed in its place."""

    name: str
    variant: str | None = None
    params: dict[str, str | int | float] = Field(default_factory=dict)
    time_ms: PositiveFloat | None = None  # one call: the median, else the mean
    tflops: PositiveFloat | None = None
    gb_s: PositiveFloat | None = None
    is_unit_assumed: bool = False  # its table prints none
    table_line: int | None = None  # of such a table, or one of rates: a second under its title is another run
    caption_precision: str | None = None  # the number format that the text above its table names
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
    column_fields=("name", "variant", "params", "time_ms", "tflops", "gb_s"),
    main_figures=("time_ms", "tflops", "gb_s"),
)


class Load(Measurement):
    """A load test. Counts and rates are for all requests and all devices together."""

    requests: Count | None = None  # that succeeded
    failed_requests: Count | None = None
    duration_s: PositiveFloat | None = None
    input_tokens: Total | None = None
    output_tokens: Total | None = None
    request_rate: PositiveFloat | None = None  # offered; None is unlimited, or not printed
    max_concurrency: Count | None = None  # the same
    requests_per_s: PositiveFloat | None = None
    output_tps: PositiveFloat | None = None
    total_tps: PositiveFloat | None = None  # input and output
    ttft_ms_mean: PositiveFloat | None = None
    ttft_ms_median: PositiveFloat | None = None
    ttft_ms_p99: PositiveFloat | None = None
    tpot_ms_mean: PositiveFloat | None = None
    tpot_ms_median: PositiveFloat | None = None
    tpot_ms_p99: PositiveFloat | None = None
    itl_ms_median: PositiveFloat | None = None
    e2e_ms_mean: PositiveFloat | None = None
    e2e_ms_median: PositiveFloat | None = None
    speculative: bool = False
    draft_acceptance: Share | None = None  # these are as in a run
    accept_length: AcceptLength | None = None
    drafted_share: Share | None = None
    draft_method: str | None = None


LOADS = Kind(Load, noun="load test", id_mark="l", main_figures=("output_tps", "total_tps", "duration_s"))


class Interval(Measurement):
    """One of a server's periodic lines, or the time between two readings of its metrics.

    Rates are means over a window that may be partly idle. The rest is the state at its end.
    """

    prompt_tps: NonNegativeFloat | None = None
    output_tps: NonNegativeFloat | None = None
    running: Count
    waiting: Count | None = None
    kv_cache_share: NonNegativeFloat | None = None  # of the cache's pool, not of the memory
    kv_cache_tokens: Count | None = None  # in use
    preemptions: Count | None = None
    cuda_graph: bool | None = None
    speculative: bool = False
    steady: bool = False  # the same batch decoded throughout, so `output_tps` is a decode speed
    replica: Count = 0  # data-parallel replicas report apart
    clock_s: NonNegativeFloat | None = None  # since 1 January, as vLLM prints no year
    draft_acceptance: Share | None = None  # these are as in a run
    accept_length: AcceptLength | None = None
    drafted_share: Share | None = None
    draft_method: str | None = None
    # Only a server's metrics give these. The speeds are those of one sequence, while it was worked on.
    prefill_tps: PositiveFloat | None = None
    decode_tps: PositiveFloat | None = None
    batch: PositiveFloat | None = None  # the mean number of sequences in a step
    context_tokens: NonNegativeFloat | None = None  # of each of them; llama.cpp's may be an upper bound
    ttft_ms: PositiveFloat | None = None
    cache_hit_share: Share | None = None  # of the prompts' tokens
    prompt_tokens: Total | None = None  # with the cached ones
    gpu_share: Share | None = None  # of the model's memory
    is_down: bool = False  # the server did not answer
    watched: str | None = None  # as in a run


INTERVALS = Kind(Interval, noun="interval", id_mark="i", main_figures=("output_tps",))


class Notice(Record):
    """A line that tells why runs may be slow. It is no part of their set-up."""

    cause: str
    values: dict[str, str | int | float] = Field(default_factory=dict)  # read from the line
    # It holds for the runs of its log that start within these lines, both included.
    first_line: int
    last_line: int | None = None  # None is the log's end


NOTICES = Kind(Notice, noun="notice", id_mark="n")


class Passage(Record):
    """A line of a report's own text, or a command. The diagnosis looks in it for names and settings."""

    text: str  # never shown, but for the names that are found in it
    role: Role
    # The lines at which it starts and stops to hold, in turn: its quotation, or its author's comments.
    edges: tuple[int, ...] = (1,)
    section_end: int | None = None  # of a heading, the last line under it


PASSAGES = Kind(Passage, noun="passage", id_mark="p")
