"""What a log says, in its own words: the answer of `roofwatch parse`."""

from collections.abc import Mapping, Sequence
from typing import Any

from ingest.records import KIND_OF, Kind, Measurement
from ingest.setups import IDENTITY_FIELDS, Setup
from roofwatch.present.document import Block, Column, Table

Json = dict[str, Any]

# The public keys, besides those of the set-up.
MEASUREMENT_KEYS = ("line", "format", "label", "commit", "build")

_RUN_COLUMNS = {
    "model": Column("Model"),
    "quant": Column("Quantisation"),
    "device": Column("Device"),
    "depth": Column("Depth", "count"),
    "prompt_tokens": Column("Prompt (tokens)", "count"),
    "prefill_tps": Column("Prefill (tokens/s)", "figure"),
    "generated_tokens": Column("Generated (tokens)", "count"),
    "decode_tps": Column("Decode (tokens/s)", "figure"),
    "blended_tps": Column("Both (tokens/s)", "figure"),
    "ttft_ms": Column("First token", "duration"),
}
_SERVED_COLUMNS = {
    "loads": {
        **{key: _RUN_COLUMNS[key] for key in ("model", "quant", "device")},
        "requests": Column("Requests", "count"),
        "max_concurrency": Column("Clients", "count"),
        "request_rate": Column("Offered (requests/s)", "figure"),
        "duration_s": Column("Duration (s)", "figure"),
        "output_tps": Column("Output (tokens/s)", "figure"),
        "total_tps": Column("With prompts (tokens/s)", "figure"),
        "ttft_ms_median": Column("Median TTFT", "duration"),
        "tpot_ms_median": Column("Median TPOT", "duration"),
    },
    "intervals": {
        "prompt_tps": Column("Prompt (tokens/s)", "figure"),
        "output_tps": Column("Output (tokens/s)", "figure"),
        "running": Column("Running", "count"),
        "waiting": Column("Waiting", "count"),
        "kv_cache_share": Column("KV cache", "percent"),
    },
}


def setup_json(setup: Setup) -> Json:
    identity = {field: getattr(setup, field) for field in IDENTITY_FIELDS}
    return identity | {"params_b": setup.params_b, "origins": setup.origins.model_dump()}


def record_json(log_name: str, record: Measurement) -> Json:
    keys = (*MEASUREMENT_KEYS, "at", *KIND_OF[type(record)].json_keys)
    return {"log": log_name} | {key: getattr(record, key) for key in keys} | setup_json(record.setup)


def record_table(
    kind: Kind, records: Sequence[Mapping[str, Any]], more: Mapping[str, Column] = {}
) -> list[Block]:
    if own_table := {"runs": run_table, "kernels": kernel_table}.get(kind.name):
        return own_table(records, more)
    columns = _place_columns(records) | _SERVED_COLUMNS[kind.name] | dict(more)
    rows = [[record[key] for key in columns] for record in records]
    return [Table(kind.name, list(columns.values()), rows).without_empty_columns()] if records else []


def run_table(runs: Sequence[Mapping[str, Any]], more: Mapping[str, Column] = {}) -> list[Block]:
    columns = _place_columns(runs) | _RUN_COLUMNS | dict(more)
    rows = [[run[key] for key in columns] for run in runs]
    return [Table("runs", list(columns.values()), rows).without_empty_columns()] if runs else []


def kernel_table(kernels: Sequence[Mapping[str, Any]], more: Mapping[str, Column] = {}) -> list[Block]:
    columns = _place_columns(kernels) | {
        "name": Column("Kernel"),
        "variant": Column("Variant"),
        "time_ms": Column("Time", "duration"),
        "params": Column("Parameters"),
        **more,
    }
    spelled = [
        {**k, "params": " ".join(f"{name}={value}" for name, value in k["params"].items())} for k in kernels
    ]
    rows = [[kernel[key] for key in columns] for kernel in spelled]
    return [Table("kernels", list(columns.values()), rows).without_empty_columns()] if kernels else []


def _place_columns(records: Sequence[Mapping[str, Any]]) -> dict[str, Column]:
    several_logs = len({record.get("log") for record in records}) > 1
    return ({"log": Column("Log")} if several_logs else {}) | {"line": Column("Line", "count")}
