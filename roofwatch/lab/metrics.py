"""Runs, load tests and kernels as one SQL relation, with a row for each figure that can regress.

A series is the rows that may be compared with each other: one set-up, metric and workload.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from estimator.workload import PHASES
from ingest.errors import UnusableInput
from ingest.records import Kind
from ingest.records.kinds import KERNELS, LOADS, RUNS
from roofwatch.diagnose.predictions import PREDICTED_SPEEDS
from roofwatch.diagnose.workloads import Timed
from roofwatch.stats.difference import ASSUMED_NOISE
from roofwatch.wording import figure, time_unit

TABLES = ("runs", "kernels", "loads")


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    unit: str
    least_step: float = 0.02  # in a history
    assumed_noise: float = ASSUMED_NOISE
    is_of_process: bool = False  # printed with every run, whatever its workload
    is_of_load: bool = False
    least_change: float = 0  # in a comparison, whatever it asks for

    @property
    def is_time(self) -> bool:
        """Says whether more is worse."""
        return self.unit != "tokens/s"

    @property
    def kind(self) -> Kind:
        return LOADS if self.is_of_load else KERNELS if self.name == "time_ms" else RUNS

    @property
    def timed(self) -> Timed:
        """What its workload is counted by."""
        if self.name == "blended_tps" or self.is_of_load:
            return "blended"
        return "decode" if self.name == "decode_tps" else "prefill"

    def gates(self, asked_for: tuple[str, ...]) -> bool:
        return self.name in asked_for or not self.is_of_process

    def unit_for(self, value: float) -> tuple[str, float]:
        """The unit that suits a value of this metric, and what to divide the value by."""
        if self.unit != "ms":
            return self.unit, 1
        unit, size_s = time_unit(value / 1000)
        return unit, 1000 * size_s

    def text(self, value: float) -> str:
        unit, size = self.unit_for(value)
        return f"{figure(value / size)} {unit}"


METRICS = {
    metric.name: metric
    for metric in (
        Metric("prefill_tps", "Prefill", "tokens/s"),
        Metric("decode_tps", "Decode", "tokens/s"),
        Metric("blended_tps", "Prefill and decode", "tokens/s"),
        Metric("ttft_ms", "Time to first token", "ms"),
        Metric("time_ms", "Kernel time", "ms"),
        Metric("load_ms", "Load time", "ms", least_step=0.1, assumed_noise=0.25, is_of_process=True),
        Metric("memory_mb", "Peak memory", "MB", is_of_process=True),
        Metric("output_tps", "Throughput", "tokens/s", is_of_load=True),
        Metric(
            "ttft_ms_median",
            "Median time to first token",
            "ms",
            least_step=0.1,
            assumed_noise=0.15,
            is_of_load=True,
        ),
        Metric("tpot_ms_median", "Median time per token", "ms", is_of_load=True),
        *(
            # A few requests decide these, so they vary by tens of per cent.
            Metric(name, title, "ms", least_step=0.3, assumed_noise=0.3, is_of_load=True, least_change=0.5)
            for name, title in (
                ("ttft_ms_p99", "P99 time to first token"),
                ("tpot_ms_p99", "P99 time per token"),
            )
        ),
        # These two stand in where a test gives no output rate.
        Metric("total_tps", "Throughput with prompts", "tokens/s", is_of_load=True),
        Metric("e2e_ms_median", "Median request time", "ms", is_of_load=True),
    )
}


def metrics_named(words: Iterable[str]) -> tuple[str, ...]:
    """Takes them with or without their unit: decode or decode_tps.

    Without it, ttft is that of runs and of load tests.
    """
    spellings = defaultdict(list)
    for name in METRICS:
        for spelling in (name, name.partition("_")[0]):
            spellings[spelling].append(name)
    try:
        return tuple(name for word in words for name in dict(spellings)[word.strip().lower()])
    except KeyError as error:
        raise UnusableInput(f"There is no metric {error}. The metrics are {', '.join(METRICS)}.") from None


# What tells a run's place in its history, the strongest evidence first.
ORDERED_BY = ("git", "commit-date", "build-number", "first-measured", "time", "arrival")
_ORDERED_BY = """CASE WHEN commit_number IS NOT NULL THEN 0 WHEN committed_at IS NOT NULL THEN 1
    WHEN ordering_build IS NOT NULL THEN 2 WHEN measured_at_origin = 'ingest' THEN 5 WHEN commit IS NOT NULL THEN 3
    ELSE 4 END"""
_SHARED = f"""id, log_id, line, byte_offset, position, identity_id, setup_id, model, shape, quant, device, backend,
    runtime, machine, label, commit, on_branch, build, measured_at, stored_at, excluded,
    {_ORDERED_BY} AS ordered_by"""
# By identified names and not `setup_id`: two builds may spell one device differently.
_SUBJECT = "model, quant, device, coalesce(device_count, 1), backend, runtime, machine"
_SETTINGS = "settings, host, host_memory"


def _keys(work: str) -> str:
    """Series of one family differ only in their settings."""
    return f"hash({_SUBJECT}, {work}) AS family, hash({_SUBJECT}, {work}, {_SETTINGS}) AS series"


def _run_rows(metric: str, tokens: str, depth: str) -> str:
    timed = METRICS[metric].timed
    predictions = ", ".join(
        f"nullif({timed}_{name}, 'nan') AS {name}" if metric.startswith(PHASES) else f"NULL::DOUBLE AS {name}"
        for name in PREDICTED_SPEEDS
    )
    workload = f"hash({timed}_workload)"
    return f"""
        SELECT {_SHARED}, '{metric}' AS metric, {metric} AS value, {tokens} AS tokens, {depth} AS depth,
            sequences, speculative, overlapped, watched, {workload} AS workload,
            {_keys(f"'{metric}', sequences, speculative, {workload}")},
            {predictions}, samples_tps AS samples, stddev_tps AS stddev, false AS is_quoted
        FROM runs WHERE {metric} IS NOT NULL"""


def _process_rows(metric: str) -> str:
    return f"""
        SELECT {_SHARED}, '{metric}' AS metric, {metric} AS value, overlapped, watched, {_keys(f"'{metric}'")},
            false AS is_quoted
        FROM runs WHERE {metric} IS NOT NULL"""


def _load_rows(metric: str, condition: str = "true") -> str:
    """The offered load is a parameter, so tests pair up only at the same one. `depth` is the mean prompt."""
    offered = """json_merge_patch('{}', json_object('concurrency', max_concurrency, 'request_rate', request_rate,
        'requests', if(coalesce(max_concurrency, request_rate) IS NULL, requests, NULL)))::VARCHAR"""
    workload = "hash(round(2 * log2(tokens + 1)), round(2 * log2(depth + 1)), format = 'vllm-latency')"
    return f"""
        SELECT {_SHARED}, '{metric}' AS metric, {metric} AS value, tokens, depth, speculative, params,
            false AS overlapped, false AS is_quoted, {workload} AS workload,
            {_keys(f"'{metric}', speculative, params, {workload}")}
        FROM (SELECT *, round(output_tokens / requests)::BIGINT AS tokens,
                round(input_tokens / requests)::BIGINT AS depth, {offered} AS params FROM loads)
        WHERE {metric} IS NOT NULL AND {condition}"""


_DEPTH = "coalesce(depth, 0)"
_KERNEL_ROWS = f"""
    SELECT {_SHARED}, 'time_ms' AS metric, time_ms AS value, name, variant, params, details,
        false AS overlapped, {_keys("name, variant, params")},
        contains(details, '"saved_run":') AS is_quoted, (details ->> 'step_share')::DOUBLE AS step_share
    FROM kernels WHERE time_ms IS NOT NULL"""

# Of a profile's time. Smaller operators take microseconds, scatter widely and cannot matter.
LEAST_STEP_SHARE = 0.02
NOTABLE_FAILED_SHARE = 0.01  # of a load test's requests

# `is_quoted`: pytest-benchmark printed the row again from an earlier, saved run.
_ROWS_BY_METRIC = {
    "prefill_tps": _run_rows("prefill_tps", "prompt_tokens", _DEPTH),
    "decode_tps": _run_rows(
        "decode_tps",
        "generated_tokens",
        f"{_DEPTH} + coalesce(prompt_tokens, 0) // if(shared_prompt, 1, greatest(sequences, 1))",
    ),
    "blended_tps": _run_rows("blended_tps", "generated_tokens", f"{_DEPTH} + prompt_tokens"),
    "ttft_ms": _run_rows("ttft_ms", "prompt_tokens", _DEPTH),
    **{metric: _process_rows(metric) for metric in ("load_ms", "memory_mb")},
    **{
        metric: _load_rows(metric)
        for metric in ("output_tps", "ttft_ms_median", "tpot_ms_median", "ttft_ms_p99", "tpot_ms_p99")
    },
    **{metric: _load_rows(metric, "output_tps IS NULL") for metric in ("total_tps", "e2e_ms_median")},
    "time_ms": _KERNEL_ROWS,
}
_GIVING_ALL_COLUMNS = ("prefill_tps", "time_ms")


def measurements_sql(metrics: Collection[str] = METRICS) -> str:
    """DuckDB takes a few milliseconds to plan each metric's rows, even if a condition then rules them out."""
    return "({})".format(
        " UNION ALL BY NAME ".join(
            rows if metric in metrics else f"({rows} LIMIT 0)"
            for metric, rows in _ROWS_BY_METRIC.items()
            if metric in metrics or metric in _GIVING_ALL_COLUMNS
        )
    )


# Aggregates over the rows of one series, for `Series.of`.
DESCRIPTION_SQL = """series, any_value(family) AS family, any_value(metric) AS metric,
    min(identity_id) AS identity_id, count(*) AS count, min(tokens) AS fewest_tokens, max(tokens) AS most_tokens,
    min(depth) AS least_depth, max(depth) AS most_depth, max(measured_at) AS last_at, max(ordered_by) AS ordered_by,
    any_value(sequences) AS sequences, any_value(speculative) AS speculative, any_value(workload) AS workload,
    any_value(name) AS name, any_value(variant) AS variant, any_value(params) AS params"""


def read_min_change(typed: str) -> float:
    """Reads it in per cent, with or without the sign. A bare 0.05 could mean either, so it is refused."""
    text = typed.strip().replace(",", ".")
    try:
        per_cent = float(text.removesuffix("%"))
    except ValueError:
        per_cent = math.nan
    if not 0 <= per_cent < 100:
        raise UnusableInput(
            f"The minimum change cannot be {typed!r}. Give it in per cent, from 0 to 99, such as 5%."
        )
    if 0 < per_cent < 1 and not text.endswith("%"):
        raise UnusableInput(f"The minimum change is in per cent. Write {per_cent:g}% or {100 * per_cent:g}%.")
    return per_cent / 100
