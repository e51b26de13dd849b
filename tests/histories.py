"""Constructed logs for the tests of comparisons and histories."""

import csv
import json
from datetime import UTC, datetime, timedelta

import numpy as np

START = datetime(2026, 1, 1, tzinfo=UTC)
FIXED = {"runtime": "llama.cpp", "model": "Llama-3-8B", "quant": "Q4_K_M", "device": "RTX 4090"}


def around(rate, count=5, noise=0.005, seed=0):
    return (rate * np.exp(noise * np.random.default_rng(seed).standard_normal(count))).round(4).tolist()


def rows(rates, **columns):
    """Rows of a results table."""
    return [FIXED | {"phase": "decode", "tokens": 128, "tokens_per_second": rate} | columns for rate in rates]


def nightly(rates, first_day=0, **columns):
    """One a day, each of its own commit: day 20 is `c020`."""
    return [
        row | {"at": (START + timedelta(days=day)).isoformat(), "commit": f"c{day:03}"}
        for day, row in enumerate(rows(rates, **columns), first_day)
    ]


def table(path, *row_lists):
    all_rows = [row for own in row_lists for row in own]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, {column: None for row in all_rows for column in row})
        writer.writeheader()
        writer.writerows(all_rows)
    return path


def bench(path, *tests):
    """llama-bench's JSON lines. Each test gives `samples_ts`, and whatever else differs from the usual."""
    usual = {
        "build_commit": "3c585b3",
        "build_number": 9222,
        "cpu_info": "AMD EPYC",
        "gpu_info": "NVIDIA GeForce RTX 4090",
        "backends": "CUDA",
        "model_filename": "Meta-Llama-3-8B-Q4_K_M.gguf",
        "model_type": "llama 8B Q4_K - Medium",
        "model_n_params": 8030261248,
        "n_threads": 8,
        "n_gpu_layers": 99,
        "flash_attn": True,
        "n_prompt": 0,
        "n_gen": 128,
    }
    lines = [
        usual
        | {"avg_ts": np.mean(test["samples_ts"]), "stddev_ts": np.std(test["samples_ts"], ddof=1)}
        | test
        for test in tests
    ]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


def requests(path, *timings):
    """ExecuTorch's output. Each timing is (prompt tokens, prefill ms, generated tokens, decode ms)."""
    lines = []
    for number, (prompt_tokens, prefill_ms, generated_tokens, decode_ms) in enumerate(timings):
        start_ms = int(START.timestamp() + 600 * number) * 1000
        first_ms = start_ms + round(prefill_ms)
        fields = {
            "prompt_tokens": int(prompt_tokens),
            "generated_tokens": int(generated_tokens),
            "inference_start_ms": start_ms,
            "prompt_eval_end_ms": first_ms,
            "first_token_ms": first_ms,
            "inference_end_ms": first_ms + round(decode_ms),
            "SCALING_FACTOR_UNITS_PER_SECOND": 1000,
        }
        lines.append(f"PyTorchObserver {json.dumps(fields, separators=(',', ':'))}\n")
    path.write_text("".join(lines))
    return path


def kernels(path, *timings):
    """pytest-benchmark's JSON. Each timing is (size, median in seconds)."""
    benchmarks = [
        {
            "name": f"test_matmul[{size}]",
            "params": {"size": size},
            "stats": {
                "median": time_s,
                "mean": time_s,
                "stddev": time_s / 2,
                "iqr": time_s / 100,
                "rounds": 500,
            },
        }
        for size, time_s in timings
    ]
    path.write_text(json.dumps({"machine_info": {}, "commit_info": {}, "benchmarks": benchmarks}, indent=4))
    return path
