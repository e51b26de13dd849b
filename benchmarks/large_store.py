"""Makes a constructed store: a lab's nightly runs of 20 models on 50 devices, through the ordinary ingest.

Run: python -m benchmarks.large_store FILE [RUNS]
"""

import io
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from estimator import estimate
from estimator.catalog import Catalog
from ingest.store.database import Store
from ingest.store.edits import Edit
from ingest.store.logs import add_log

DEVICES, MODELS, NIGHTS = 50, 20, 200
PROMPT_TOKENS, REPLY_TOKENS = 512, 128
SLOW_SHARE = 0.03  # of the set-ups: from some night on, they run at a third of their speed


def timing_block(prefill_tps: float, decode_tps: float) -> str:
    return "".join(
        f"llama_perf_context_print: {name} time = {1000 * tokens / tps:.2f} ms / {tokens} {unit} "
        f"({1000 / tps:.2f} ms per token, {tps:.2f} tokens per second)\n"
        for name, tokens, unit, tps in (
            ("prompt eval", PROMPT_TOKENS, "tokens", prefill_tps),
            ("eval", REPLY_TOKENS, "runs", decode_tps),
        )
    )


def healthy_speeds() -> dict[str, tuple[float, float]]:
    """By the directive that names each set-up."""
    catalog = Catalog.bundled()
    devices = [device for device in catalog.devices if device.kind == "gpu" and (device.memory_gb or 0) >= 16]
    speeds = {}
    for device in devices[:DEVICES]:
        for model in sorted(catalog.models, key=lambda model: model.parameters)[:MODELS]:
            estimated = estimate(model, "Q4_K_M", device)
            directive = f'# roofwatch: model="{model.name}" quant=Q4_K_M device={device.id}\n'
            speeds[directive] = (estimated.prefill.expected_tps, estimated.decode.expected_tps)
    return speeds


def make_store(path: Path, runs: int) -> None:
    random, store, speeds = np.random.default_rng(0), Store(path), healthy_speeds()
    slow_from = np.where(
        random.random(len(speeds)) < SLOW_SHARE, random.integers(NIGHTS, size=len(speeds)), NIGHTS
    )
    repeats = runs // (NIGHTS * len(speeds))
    for night in range(NIGHTS):
        lines = []
        for (directive, healthy), first_slow in zip(speeds.items(), slow_from, strict=True):
            rates = np.exp(random.normal(0, 0.02, (repeats, 2))) * healthy / (3 if night >= first_slow else 1)
            lines += [directive, *(timing_block(*pair) for pair in rates.tolist())]
        day = date(2026, 1, 1) + timedelta(days=night)
        overrides = Edit.typed(at=day.isoformat(), commit=f"c{night:06}")
        add_log(store, io.BytesIO("".join(lines).encode()), f"nightly-{day}.log", overrides)


if __name__ == "__main__":
    make_store(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
