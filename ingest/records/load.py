"""A load test: totals and latencies over many requests that overlap."""

from typing import Annotated

from pydantic import Field, PositiveFloat

from ingest.records.base import Count, Kind, Measurement

Total = Annotated[int, Field(ge=0, lt=2**53)]


class Load(Measurement):
    """Counts and rates are for all requests and all devices together."""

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


LOADS = Kind(Load, noun="load test", id_mark="l", main_figures=("output_tps", "total_tps", "duration_s"))
