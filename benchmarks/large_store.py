"""Makes a constructed store: a lab's nightly runs of 20 models on 50 devices, and 50,000 kernel timings.

Run: python -m benchmarks.large_store FILE [RUNS]. Each night's log goes through the ordinary ingest with one run
of each set-up. Its repeats are then copied in with SQL, as parsing ten million runs takes a quarter of an hour.
"""

import io
import json
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from estimator import estimate
from estimator.catalog import Catalog
from ingest.edits import Edit
from ingest.store.database import Store
from ingest.store.logs import add_log

DEVICES, MODELS, NIGHTS = 50, 20, 200
PROMPT_TOKENS, REPLY_TOKENS = 512, 128
NOISE = 0.02
SLOW_SHARE = 0.03  # of the set-ups: from some night on, they run at a third of their speed
KERNELS, VARIANTS, SIZES = 25, ("reference", "fused"), (128, 256, 512, 1024, 2048)
FIRST_NIGHT = date(2026, 1, 1)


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


def runs_log(speeds: dict[str, tuple[float, float]], night: int) -> str:
    """One run of each set-up."""
    lasting, random = np.random.default_rng(0), np.random.default_rng([1, night])
    is_slow = (lasting.random(len(speeds)) < SLOW_SHARE) & (
        lasting.integers(NIGHTS, size=len(speeds)) <= night
    )
    rates = np.exp(random.normal(0, NOISE, (len(speeds), 2))) * list(speeds.values())
    rates[is_slow] /= 3
    return "".join(
        directive + timing_block(*pair) for directive, pair in zip(speeds, rates.tolist(), strict=True)
    )


def kernels_log(night: int) -> str:
    """pytest-benchmark's JSON."""
    random = np.random.default_rng([2, night])
    benchmarks = [
        {
            "name": f"test_op{kernel}[{variant}-{size}]",
            "params": {"impl": variant, "size": size},
            "stats": {
                "median": time_s,
                "mean": time_s,
                "stddev": time_s / 20,
                "iqr": time_s / 50,
                "rounds": 500,
            },
        }
        for kernel in range(KERNELS)
        for place, variant in enumerate(VARIANTS, start=1)
        for size in SIZES
        for time_s in [1e-6 * size / place * float(np.exp(random.normal(0, NOISE)))]
    ]
    return json.dumps({"machine_info": {}, "commit_info": {}, "benchmarks": benchmarks}, indent=4)


def facts_of(night: int) -> dict[str, str]:
    return {"at": (FIRST_NIGHT + timedelta(days=night)).isoformat(), "commit": f"c{night:06}"}


def make_store(path: Path, runs: int) -> None:
    store, speeds = Store(path), healthy_speeds()
    for night in range(NIGHTS):
        facts = facts_of(night)
        add_log(
            store,
            io.BytesIO(runs_log(speeds, night).encode()),
            f"nightly-{facts['at']}.log",
            Edit.typed(**facts),
        )
        on_gpu = Edit.typed(**facts, device="rtx-4090")
        add_log(store, io.BytesIO(kernels_log(night).encode()), f"kernels-{facts['at']}.json", on_gpu)
    repeat_runs(store, runs // (NIGHTS * len(speeds)))


def repeat_runs(store: Store, repeats: int) -> None:
    """The repeats cite the first one's lines, and scatter as nights do."""
    scatter = f"exp({NOISE} * sqrt(12) * (hash(hash(id, repeat, '{{0}}')) / 2.0 ** 64 - 0.5))"
    with store.writing() as cursor:
        cursor.execute("CREATE TEMP TABLE firsts AS FROM log_runs; DELETE FROM log_runs")
        for (log_id,) in cursor.execute("SELECT log_id FROM log_files ORDER BY stored_at").fetchall():
            cursor.execute(
                f"""INSERT INTO log_runs SELECT firsts.* REPLACE (
                        concat(log_id, '-', byte_offset, '-', repeat) AS id, position * {repeats} + repeat AS position,
                        prefill_tps * {scatter.format("prefill")} AS prefill_tps,
                        decode_tps * {scatter.format("decode")} AS decode_tps)
                    FROM firsts, range({repeats}) AS repeats(repeat) WHERE log_id = ?
                    ORDER BY firsts.position, repeat""",
                [log_id],
            )


if __name__ == "__main__":
    make_store(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
