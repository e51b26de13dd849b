"""How often `bisect` and `compare` with a command are right, on constructed repositories of 64 commits.

Run: python -m benchmarks.commits [REPOSITORIES] [SEED]. Each run's log goes through the commands' own parser, matching
and search; only git and the benchmark's process are left out. A run has 3% noise. The machine drifts by up to 12% over
100 to 300 runs and wanders by 0.5% a run, and one run in twenty is throttled to take 20 to 100% longer.
"""

import math
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from roofwatch.cli.bisect import USUAL_RUNS as BISECT_RUNS
from roofwatch.cli.compare import USUAL_RUNS as COMPARE_RUNS
from roofwatch.collect.refs import Turns
from roofwatch.diagnose.catalog import UserCatalog
from roofwatch.lab.comparing.in_turn import Executions, Question

COMMITS, STEP = 64, 0.15
PATH = [f"{number:040x}" for number in range(COMMITS)]
NAMES = ("base", "new")


class Machine:
    def __init__(self, draw: random.Random, guilty: int) -> None:
        self.draw, self.guilty, self.runs, self.wander = draw, guilty, 0, 0.0
        self.period, self.phase = draw.uniform(100, 300), draw.uniform(0, 2 * math.pi)

    def cost(self, number: int) -> float:
        draw, self.runs, self.wander = self.draw, self.runs + 1, self.wander + self.draw.gauss(0, 0.005)
        drift = (1 + 0.12 * math.sin(self.phase + 2 * math.pi * self.runs / self.period)) * math.exp(
            self.wander
        )
        throttling = draw.uniform(1.2, 2) if draw.random() < 0.05 else 1
        return drift * draw.gauss(1, 0.03) * throttling * (1 + STEP * (number >= self.guilty))

    def measure(self, commit: str) -> bytes:
        ms = 1000 * self.cost(int(commit, 16))
        said = f"# roofwatch: commit={commit} at={1_780_000_000 + self.runs}"
        return f"{said}\nllama_print_timings: eval time = {ms:.2f} ms / 128 runs\n".encode()

    def turns(self, most_runs: int) -> Turns:
        executions = Executions(UserCatalog(), None)
        return Turns(
            self.measure, lambda _: None, executions, Question(), most_runs, math.inf, lambda _: None
        )


def bisection(seed: int) -> tuple[str, int]:
    guilty = (draw := random.Random(seed)).randrange(1, COMMITS)
    bisected = Machine(draw, guilty).turns(BISECT_RUNS).bisect(PATH, NAMES)
    return {PATH[guilty]: "right", None: "none"}.get(bisected.commit, "wrong"), bisected.runs


def unchanged(seed: int) -> tuple[str, int]:
    turns = Machine(random.Random(-seed), COMMITS).turns(COMPARE_RUNS)
    result = turns.compare((PATH[0], PATH[1]), NAMES, COMPARE_RUNS // 2)
    return "gate failed" if result.regressed else result.rows[0].judgement.verdict, turns.runs


def main(count: int = 200, seed: int = 0) -> None:
    seeds, tallies = range(seed * count + 1, (seed + 1) * count + 1), []
    with ProcessPoolExecutor() as pool:
        for title, trial in (("Bisecting a 15% step", bisection), ("Comparing equal commits", unchanged)):
            outcomes, runs = zip(*pool.map(trial, seeds), strict=True)
            tallies.append((Counter(outcomes), median(runs)))
            print(
                f"{title}: {dict(Counter(outcomes))} of {count}, in a median of {median(runs):g} runs",
                flush=True,
            )
    (found, runs_taken), (verdicts, _) = tallies
    false_verdicts = verdicts["gate failed"] + verdicts["faster"]
    sys.exit(
        found["right"] < 0.95 * count
        or found["wrong"] > 0.01 * count
        or runs_taken > 50
        or false_verdicts >= 0.05 * count
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
