"""The typed parts of a report. Their fields are the public keys of its JSON, which docs/reference.md explains."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from estimator.serving.load import PredictedLoad
from ingest.records import Kind
from ingest.records.kinds import INTERVALS, KERNELS, LOADS, RUNS
from ingest.setups import Origins
from roofwatch.diagnose.findings import Severity


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)


class PredictionResult(Result):
    ceiling_tps: float
    expected_tps: float
    expected_low_tps: float
    expected_high_tps: float
    bound: Literal["memory", "compute"]


class IdentityResult(Result):
    model: str | None
    quant: str | None
    device: str | None
    device_count: int | None
    backend: str | None
    runtime: str | None
    machine: str | None
    host: str | None
    host_memory: str | None


class MeasurementResult(IdentityResult):
    log: str
    line: int
    format: str
    label: str | None
    commit: str | None
    build: str | None
    at: datetime | None
    params_b: float | None
    origins: Origins
    shape: str | None = None


class RunResult(MeasurementResult):
    prompt_tokens: int | None
    prefill_tps: float | None
    generated_tokens: int | None
    decode_tps: float | None
    blended_tps: float | None
    load_ms: float | None
    ttft_ms: float | None
    memory_mb: float | None
    depth: int | None
    sequences: int
    draft_acceptance: float | None
    accept_length: float | None
    prefill: PredictionResult | None = None
    decode: PredictionResult | None = None


class KernelResult(MeasurementResult):
    name: str
    variant: str | None
    params: dict[str, str | int | float]
    time_ms: float | None
    tflops: float | None
    gb_s: float | None


class LoadResult(MeasurementResult):
    requests: int | None
    failed_requests: int | None
    duration_s: float | None
    input_tokens: int | None
    output_tokens: int | None
    request_rate: float | None
    max_concurrency: int | None
    requests_per_s: float | None
    output_tps: float | None
    total_tps: float | None
    ttft_ms_mean: float | None
    ttft_ms_median: float | None
    ttft_ms_p99: float | None
    tpot_ms_mean: float | None
    tpot_ms_median: float | None
    tpot_ms_p99: float | None
    itl_ms_median: float | None
    e2e_ms_mean: float | None
    e2e_ms_median: float | None
    speculative: bool
    draft_acceptance: float | None
    accept_length: float | None
    prediction: PredictedLoad | None = None


class IntervalResult(MeasurementResult):
    prompt_tps: float | None
    output_tps: float | None
    prefill_tps: float | None
    decode_tps: float | None
    running: int
    waiting: int | None
    kv_cache_share: float | None
    kv_cache_tokens: int | None
    preemptions: int | None
    cuda_graph: bool | None
    speculative: bool
    draft_acceptance: float | None
    accept_length: float | None
    steady: bool
    replica: int
    clock_s: float | None


class FindingResult(Result):
    rule: str
    severity: Severity
    subject: str
    message: str
    next_step: str
    caused_by: str | None
    likely_cause: str | None
    evidence: list[str]
    caveats: list[str]
    # Indexes into the report's lists.
    runs: list[int] = Field(default_factory=list)
    kernels: list[int] = Field(default_factory=list)
    loads: list[int] = Field(default_factory=list)
    intervals: list[int] = Field(default_factory=list)


class BestSettings(Result):
    prefill: dict[str, int | str] | None = None
    decode: dict[str, int | str] | None = None


class BestForRequest(Result):
    prompt_tokens: int
    generated_tokens: int
    settings: dict[str, int | str]
    seconds: float | None
    command: str | None
    gain: float | None  # over the runtime's defaults, where those were tried
    gain_over_slowest: float | None


class SweepResult(Result):
    subject: str
    settings: list[str]
    best: BestSettings
    request: BestForRequest
    warnings: list[str]


class CapacityResult(Result):
    subject: str
    max_ttft_ms: float | None
    max_tpot_ms: float | None
    max_concurrency: int | None
    request_rate: float | None
    output_tps: float | None
    is_met: bool
    message: str


class Percentiles(Result):
    median: float | None
    p95: float | None
    p99: float | None
    max: float | None


class LatencyResult(Result):
    subject: str
    requests: int
    total_ms: Percentiles
    prefill_ms: Percentiles
    token_ms: Percentiles


class OperatorResult(Result):
    log: str
    profile_line: int | None
    name: str
    calls: int
    total_ms: float
    ceiling_ms: float | None
    lost_ms: float | None
    params: dict[str, str | int | float]
    bound: str | None


class ModelOperatorResult(Result):
    log: str
    profile_line: int | None
    name: str
    measured_ms: float
    measured_share: float
    predicted_ms: float | None
    predicted_share: float | None


class OperatorChangeResult(Result):
    name: str
    shape: str
    base_ms: float
    new_ms: float


class WarningResult(Result):
    log: str
    line: int | None
    message: str


class SkippedResult(Result):
    name: str
    reason: str
    cause: str


class SeriesResult(IdentityResult):
    """A run or load test has a `workload`, and a kernel the three fields after it."""

    metric: str
    shape: str | None
    settings: str
    workload: str | None = None
    name: str | None = None
    variant: str | None = None
    params: dict[str, Any] | None = None


class UnmatchedResult(SeriesResult):
    side: Literal["base", "new"]


class ComparisonResult(SeriesResult):
    base: float
    new: float
    relative_change: float
    interval: tuple[float, float]
    verdict: Literal["faster", "slower", "same", "unclear"]
    base_runs: int
    new_runs: int
    base_ceiling_share: float | None
    new_ceiling_share: float | None
    noise: float
    noise_from: str
    runs_needed: int | None
    needs_repeating: bool
    base_failed_requests: int | None
    new_failed_requests: int | None
    differences: list[str]
    warnings: list[str]


class PreviousRun(Result):
    commit: str | None
    build: str | None
    at: datetime
    run: str


class EventResult(SeriesResult, PreviousRun):
    id: str
    base: float
    new: float | None
    relative_change: float | None
    previous: PreviousRun | None
    severity: Severity
    commits_link: str | None
    status: str
    note: str


class ChangeResult(EventResult):
    verdict: Literal["faster", "slower"]
    gradual: bool
    undone: bool
    confirmed: bool
    differences: list[str]
    skips_commits: bool
    unmeasured_commits: int | None
    commit_subject: str | None
    bisect: str | None
    reopened: bool
    ordered_by: str


class AlertResult(EventResult):
    kind: str


RESULT_OF: dict[Kind, type[MeasurementResult]] = {
    RUNS: RunResult,
    KERNELS: KernelResult,
    LOADS: LoadResult,
    INTERVALS: IntervalResult,
}
