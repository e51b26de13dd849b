"""A run: one LLM measurement."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from ingest.records.base import Count, Kind, Measurement


class Run(Measurement):
    """With several sequences, counts and rates are totals over them."""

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
    draft_acceptance: Annotated[float, Field(ge=0, le=1)] | None = None  # accepted tokens over drafted ones


RUNS = Kind(
    Run,
    noun="run",
    id_mark="",
    json_fields=(
        *("prompt_tokens", "prefill_tps", "generated_tokens", "decode_tps", "blended_tps"),
        *("load_ms", "ttft_ms", "memory_mb", "depth", "sequences"),
    ),
    main_figures=("prefill_tps", "decode_tps"),
)
