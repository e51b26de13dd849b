"""A constructed phone lab with planted faults, as ExecuTorch would print it, and how the gates do on it.

`python -m benchmarks.lab` measures the gates. `python -m benchmarks.lab --sample` prints the lab of sample_logs.
"""

import io
import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from ingest.edits import Edit
from ingest.store.database import Store
from ingest.store.logs import add_log
from roofwatch.lab.cache.workspace import Workspace
from roofwatch.lab.comparing.comparison import compare
from roofwatch.lab.comparing.sources import stored_source
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection

START = datetime(2026, 3, 1, 2, tzinfo=UTC)
NIGHTS = 24
PHONES = {"demo-phone-1": ("SM8650", 1.0), "demo-phone-2": ("SM8650", 1.0), "demo-phone-3": ("SM8550", 0.85)}
MODELS = {"Llama-3.2-1B": 1.0, "Llama-3.2-3B": 0.4}  # speed against the first
BACKENDS = {"xnnpack": ("8da4w", 260, 44), "qnn": ("16a4w", 1100, 52)}  # prefill and decode tokens/s
TOKENS = 128


def commit(night: int) -> str:
    return f"demo{night:03}"


def lab_log(nights: Iterable[int] = range(NIGHTS), seed: int = 0, has_faults: bool = True) -> str:
    return "".join(line for night in nights for line in _night(night, seed, has_faults))


def _faults(night: int, phone: str, model: str, backend: str) -> dict[str, float]:
    """Factors on the usual figures."""
    is_slow_once = (night, phone, model, backend) == (NIGHTS - 1, "demo-phone-3", "Llama-3.2-1B", "qnn")
    return {
        "decode": (0.88 if night >= 14 and backend == "xnnpack" else 1)
        * (0.8 if night >= 19 and phone == "demo-phone-2" else 1)
        * (0.55 if is_slow_once else 1),
        "memory": 1.5 if night >= 10 and model == "Llama-3.2-1B" else 1,
    }


def _night(night: int, seed: int, has_faults: bool) -> Iterator[str]:
    random = np.random.default_rng([seed, night])
    for minute, (phone, model, backend) in enumerate(product(PHONES, MODELS, BACKENDS)):
        (chip, pace), (quant, prefill_tps, decode_tps) = PHONES[phone], BACKENDS[backend]
        prefill, decode, load, memory = np.exp(random.standard_normal(4) * (0.015, 0.015, 0.08, 0.002))
        if has_faults:
            if night >= NIGHTS - 5 and (phone, model, backend) == ("demo-phone-3", "Llama-3.2-3B", "qnn"):
                continue
            faults = _faults(night, phone, model, backend)
            decode, memory = decode * faults["decode"], memory * faults["memory"]
        started = int((START + timedelta(days=night, minutes=minute)).timestamp() * 1000)
        loaded = started + round(load * 900 / MODELS[model])
        prefilled = loaded + round(1000 * TOKENS / (prefill * prefill_tps * pace * MODELS[model]))
        stats = {
            "prompt_tokens": TOKENS,
            "generated_tokens": TOKENS,
            "model_load_start_ms": started,
            "model_load_end_ms": loaded,
            "inference_start_ms": loaded,
            "inference_end_ms": prefilled
            + round(1000 * TOKENS / (decode * decode_tps * pace * MODELS[model])),
            "prompt_eval_end_ms": prefilled,
            "first_token_ms": prefilled,
        }
        yield (
            f"# roofwatch: model={model} quant={quant} device={chip} machine={phone} backend={backend} "
            f"commit={commit(night)}\n"
            f"RSS after finishing text generation: {memory * 1200 / MODELS[model]:.1f} MiB (0 if unsupported)\n"
            f"PyTorchObserver {json.dumps(stats, separators=(',', ':'))}\n"
        )


def trips_on_unchanged_nights(seed: int, nights: int) -> tuple[int, int]:
    """Of `compare` with the night before, and of `changes` as it stood each morning."""
    with tempfile.TemporaryDirectory() as folder:
        workspace, by_compare, by_changes = Workspace(Store(Path(folder, "lab.duckdb"))), 0, 0
        for night in range(nights + 1):
            text = lab_log([night], seed, has_faults=False)
            add_log(workspace.store, io.BytesIO(text.encode()), commit(night), Edit())
            workspace.refresh()
            if night:
                sides = (stored_source(workspace, commit(one), {}) for one in (night - 1, night))
                by_compare += compare(next(sides), next(sides), lambda: workspace).regressed
                by_changes += history_of(Timeline(workspace, Selection())).regressed
    return by_compare, by_changes


if __name__ == "__main__":
    if sys.argv[1:] == ["--sample"]:
        print(
            "# Constructed by benchmarks/lab.py. No phone produced these figures.",
            lab_log(),
            sep="\n",
            end="",
        )
    else:
        trips = np.sum([trips_on_unchanged_nights(seed, 40) for seed in range(5)], axis=0)
        print("Of 200 unchanged nights, compare tripped on {} and changes on {}".format(*trips))
