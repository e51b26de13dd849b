"""How long finding steps takes. Run: python -m benchmarks.steps_speed"""

import sys
import time

import numpy as np

from benchmarks.steps_series import history
from roofwatch.stats.steps import find_steps

BAR_S = 10.0


def seconds_for(series_count: int, runs: int) -> float:
    random = np.random.default_rng(0)
    all_speeds = [history(random, runs, step_count=index % 3)[0] for index in range(series_count)]
    started = time.perf_counter()
    found = sum(len(find_steps(speeds)) for speeds in all_speeds)
    seconds = time.perf_counter() - started
    print(f"{series_count:,} series of {runs:,} runs: {found:,} steps in {seconds:.2f} s")
    return seconds


if __name__ == "__main__":
    seconds = seconds_for(1_000, 200)
    seconds_for(1_000, 1_000)
    seconds_for(10, 100_000)
    sys.exit(seconds > BAR_S)
