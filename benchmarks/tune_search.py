"""How near `tune`'s search ends to the best settings, and in how many trials, on constructed machines.

Run: python -m benchmarks.tune_search [SEED]. The search starts from llama.cpp's defaults, with no help from the
estimator. A full grid is one llama-bench call with every value of every setting, in both phases.
"""

import math
import random
import sys
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from statistics import fmean, median
from typing import Any

from estimator.catalog import Catalog
from estimator.deployment import Deployment
from roofwatch.collect.tuning.search import Search
from roofwatch.collect.tuning.space import (
    MORE_LAYERS,
    Memory,
    Point,
    Space,
    Trial,
    axes_of,
    thread_counts,
)

MACHINES = 200  # of each kind
NOISE, STALLED_SHARE = 0.02, 0.03  # of one trial; a stall costs 10 to 40%
WITHIN, LEAST_SHARE_WITHIN, MOST_TRIAL_SHARE = 0.03, 0.95, 0.2
KINDS = {
    "CPU alone": ("Llama-3.1-8B", None),
    "all on the GPU": ("Llama-3.1-8B", "RTX 4090"),
    "layers in RAM": ("Qwen3-32B", "RTX 4070"),
    "experts in RAM": ("Qwen3-30B-A3B", "RTX 4070"),
}


def memory_for(model_name: str, card: str | None) -> Memory:
    catalog = Catalog.bundled()
    model = catalog.find_model(model_name).require()
    quant, cpu = (
        catalog.find_quant("Q4_K_M", model).require(),
        catalog.find_device("Ryzen 9 7950X", backend="cpu").require(),
    )
    on_gpu = Deployment(model, quant, catalog.find_device(card).require()) if card else None
    return Memory(Deployment(model, quant, cpu), on_gpu, 64, 8192, bool(model.experts))


def machine(space: Space, fast: int, slow: int, draw: random.Random) -> Callable[[Trial], float]:
    """Gives a trial's true seconds. None of this is the estimator's arithmetic."""
    layers, is_on_gpu = space.memory.on_cpu.model.layers, space.memory.on_gpu is not None
    saturating, crowding = draw.uniform(0.3, 1.1) * fast, draw.uniform(0.05, 0.5)
    slow_rate, smt_rate = draw.uniform(0.3, 0.6), draw.uniform(-0.15, 0.25)
    best_size, curvature = draw.choice([256, 512, 1024, 2048]), draw.uniform(0.005, 0.05)
    without_flash = {"prefill": draw.uniform(0.85, 1.4), "decode": draw.uniform(0.85, 1.2)}
    weight = {"prefill": 10 ** draw.uniform(-0.7, 0.5), "decode": 1.0}
    host_cost, spilling = draw.uniform(4, 10), draw.choice([0, 0, 0, 1, 2])
    usual = Point(1, 1)

    def on_host(settings: Any) -> int:
        return int(max(layers + 1 - settings["gpu_layers"], 0) + settings.get("cpu_expert_layers", 0))

    def cpu_time(phase: str, threads: int) -> float:
        if phase == "decode":
            return float(
                (1 + (saturating / threads) ** 3) ** (1 / 3) * (1 + crowding * max(threads / fast - 1, 0))
            )
        rate = min(threads, fast) + slow_rate * min(max(threads - fast, 0), slow)
        # The first slow cores hold up the fast ones.
        return (
            fast
            / (rate + smt_rate * max(threads - fast - slow, 0))
            * (1.25 if slow and threads > fast else 1)
        )

    def seconds(trial: Trial) -> float:
        settings: Any = trial.settings
        time = cpu_time(trial.phase, settings["threads"])
        if is_on_gpu:
            moved = on_host(settings)
            fewest = on_host(space.settings(usual._replace(micro_batch=settings["micro_batch"])))
            share = moved / layers
            time = 1 + share * host_cost * (
                time if trial.phase == "decode" else (512 / settings["micro_batch"]) ** 0.6
            )
            time *= 1.5 if fewest and moved < fewest + spilling else 1  # the driver spills into system memory
        if trial.phase == "prefill":
            time *= 1 + curvature * math.log2(settings["micro_batch"] / best_size) ** 2
        return (
            time
            * weight[trial.phase]
            * (without_flash[trial.phase] if settings["flash_attention"] == "off" else 1)
        )

    return seconds


def tuned(
    memory: Memory, placed: dict[Point, Deployment | None], draw: random.Random
) -> tuple[float, int, int]:
    """Gives how much slower than the best it ends, its trials, and the grid's."""
    fast, slow = draw.choice([(4, 0), (6, 0), (8, 0), (12, 0), (16, 0), (32, 0), (6, 8), (8, 16)])
    threads = thread_counts(fast, fast + slow, 2 * fast + slow)
    axes = axes_of(threads, draw.choice([512, 2048, 4096]), MORE_LAYERS if memory.on_gpu else [0])
    space, trials = Space(memory, axes, placed), []
    seconds = machine(space, fast, slow, draw)

    def measure(trial: Trial) -> float:
        trials.append(trial)
        stall = draw.uniform(1.1, 1.4) if draw.random() < STALLED_SHARE else 1
        return seconds(trial) * draw.lognormvariate(0, NOISE) * stall

    found = Search(space, Point(fast, fast), measure).run()
    best_s, grid = math.inf, 0
    # A model that fits whole is not split by anyone.
    is_split = (deployment := space.deployment(Point(1, 1))) and deployment.uses_host
    for shared in product(
        axes["flash_attention"], axes["micro_batch"], axes["more_layers"] if is_split else [0]
    ):
        if space.deployment(Point(1, 1, *shared)):
            times = [list(map(seconds, space.trials(Point(count, count, *shared)))) for count in threads]
            best_s, grid = min(best_s, sum(map(min, zip(*times, strict=True)))), grid + 2 * len(threads)
    return sum(map(seconds, space.trials(found))) / best_s - 1, len(trials), grid


def main(seed: int) -> None:
    draw, results = random.Random(seed), defaultdict(list)
    for kind, names in KINDS.items():
        memory, placed = memory_for(*names), dict[Point, Deployment | None]()
        results[kind] = [tuned(memory, placed, draw) for _ in range(MACHINES)]
    results["all"] = [one for own in results.values() for one in own]
    for kind, own in results.items():
        losses, trials, grids = zip(*own, strict=True)
        within, share = fmean(loss <= WITHIN for loss in losses), fmean(t / g for _, t, g in own)
        print(
            f"{kind}: {within:.1%} end within {WITHIN:.0%} of the best (median {median(losses):.1%}, worst "
            f"{max(losses):.1%}), in {fmean(trials):.0f} of {fmean(grids):.0f} trials (mean share {share:.1%}, "
            f"most {max(t / g for _, t, g in own):.1%})"
        )
    sys.exit(within < LEAST_SHARE_WITHIN or share > MOST_TRIAL_SHARE)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
