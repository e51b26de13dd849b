"""Tables of measurements: as their logs have them, and beside their predictions."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any

from estimator.vocabulary.backends import backend_title
from estimator.workload import PHASES, Phase
from ingest.records import KIND_OF, Kind, Measurement
from ingest.records.arrays import Row
from ingest.records.kinds import KERNELS, LOADS, RUNS
from roofwatch.diagnose.identity.identify import Identity
from roofwatch.diagnose.measurements import ALL, Measurements
from roofwatch.diagnose.predictions import PREDICTED_SPEEDS
from roofwatch.diagnose.serving.results import ServingResults
from roofwatch.present.document import Block, Column, Table, Text
from roofwatch.present.results import RESULT_OF
from roofwatch.wording import counted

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
        "prefill_tps": Column("Prefill (tokens/s)", "figure"),
        "decode_tps": Column("Decode (tokens/s)", "figure"),
        "running": Column("Running", "count"),
        "waiting": Column("Waiting", "count"),
        "kv_cache_share": Column("KV cache", "percent"),
    },
}

MOST_SHOWN = 40
_COLUMNS = (
    Column("Line", "count"),
    Column("Settings"),
    Column("Phase"),
    Column("Tokens", "count"),
    Column("Depth", "count"),
    Column("Measured (tokens/s)", "figure"),
    Column("Expected (tokens/s)", "figure"),
    Column("Ceiling (tokens/s)", "figure"),
    Column("Of ceiling", "percent"),
)


def record_json(log_name: str, record: Measurement) -> Row:
    """Gives it as its log has it, without the keys that judging adds."""
    cells = vars(record) | vars(record.setup) | {"log": log_name, "line": record.line}
    return (
        RESULT_OF[KIND_OF[type(record)]]
        .model_validate(cells)
        .model_dump(exclude={"shape", *PHASES, "prediction"})
    )


def measurement_results(measured: Measurements, kind: Kind, serving: ServingResults) -> dict[str, Any]:
    """Gives each measurement of that kind with its prediction, by id."""
    predicted = {load.row["id"]: load.expected for load in serving.loads} if kind is LOADS else {}
    results = {}
    for row in measured.rows(kind):
        setup, is_timed = measured.identities[row["identity_id"]].setup, row["measured_at_origin"] != "ingest"
        row |= {
            "log": measured.logs[row["log_id"]]["name"],
            "params_b": setup.params_b,
            "origins": setup.origins,
        }
        row |= {"at": row["measured_at"].replace(tzinfo=UTC) if is_timed else None}
        if kind is RUNS:
            row |= {phase: _prediction(row, phase) for phase in PHASES}
        elif kind is KERNELS:
            row["params"] = json.loads(row["params"])
        results[row["id"]] = RESULT_OF[kind].model_validate(row | {"prediction": predicted.get(row["id"])})
    return results


def _prediction(run: Row, phase: Phase) -> Row | None:
    if run[f"{phase}_ceiling_tps"] is None:
        return None
    speeds = {speed: run[f"{phase}_{speed}"] for speed in PREDICTED_SPEEDS}
    return speeds | {"bound": "memory" if run[f"{phase}_memory_bound"] else "compute"}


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
        "tflops": Column("TFLOP/s", "figure"),
        "gb_s": Column("GB/s", "figure"),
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


def speed_tables(measured: Measurements) -> list[Block]:
    """One for each set-up, with a row for each measured phase, and one of kernels."""
    runs, kernels = (measured.rows(kind, ALL, MOST_SHOWN) for kind in (RUNS, KERNELS))
    by_setup: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for run in runs:
        by_setup.setdefault((run["title"], run["log_id"]), []).append(run)
    are_logs_several = len({run["log_id"] for run in runs}) > 1
    blocks: list[Block] = []
    for (title, log_id), own in by_setup.items():
        rows = [
            [run["line"], settings, *cells]
            for run, settings in zip(
                own, differing_settings([measured.identities[run["identity_id"]] for run in own]), strict=True
            )
            for cells in _phase_cells(run)
        ]
        blocks += [
            Text(f"({measured.log_name(log_id)})" * are_logs_several, lead=title),
            Table("runs", _COLUMNS, rows).without_empty_columns(),
        ]
    blocks += kernel_table(
        [
            row | {"log": measured.log_name(row["log_id"]), "params": json.loads(row["params"])}
            for row in kernels
            if "profile_row" not in json.loads(row["details"])  # a profile has its own table
        ]
    )
    for kind in (RUNS, KERNELS):
        if blocks and (total := sum(measured.counts(kind, ALL).values())) > MOST_SHOWN:
            note = f"These are the first {MOST_SHOWN} of {counted(total, kind.noun)}. The answer covers all."
            blocks.append(Text(note, muted=True))
    return blocks


def _phase_cells(run: dict[str, Any]) -> list[list[Any]]:
    rows, depth = [], run["depth"] or None
    for phase, tokens in (("prefill", run["prompt_tokens"]), ("decode", run["generated_tokens"])):
        if tps := run[f"{phase}_tps"]:
            expected, ceiling = run[f"{phase}_expected_tps"], run[f"{phase}_ceiling_tps"]
            rows.append([phase, tokens, depth, tps, expected, ceiling, ceiling and tps / ceiling])
    return rows or [
        ["both" if run["blended_tps"] else None, None, depth, run["blended_tps"], None, None, None]
    ]


def differing_settings(identities: Sequence[Identity]) -> list[str]:
    """Spells, for each, what tells it from the others."""
    words = [setting_words(identity) for identity in identities]
    common = set(words[0]).intersection(*words)
    return [" ".join(word for word in own if word not in common) for own in words]


def setting_words(identity: Identity) -> list[str]:
    names = (identity.columns["runtime"], backend_title(identity.columns["backend"]))
    return [*filter(None, names), *identity.setting_words.values()]
