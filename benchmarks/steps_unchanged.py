"""False verdicts and false steps on a real benchmark that was repeated with nothing changed.

Run: python -m benchmarks.steps_unchanged [LLAMA_BENCH_JSONL]
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from roofwatch.stats.difference import Difference, Invocations, difference_between
from roofwatch.stats.noise import Floats, Indexes, local_residuals
from roofwatch.stats.steps import find_steps

CAPTURE = Path(__file__).with_name("steps_unchanged.jsonl")


def rates_by_test(path: Path) -> dict[str, Floats]:
    tests: dict[str, list[float]] = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("{"):
            row = json.loads(line)
            tests.setdefault(f"pp{row['n_prompt']} tg{row['n_gen']}", []).append(row["avg_ts"])
    return {name: np.array(rates) for name, rates in tests.items()}


def judgements(
    rates: Floats, sides: Iterable[tuple[Indexes, Indexes]], with_history: bool
) -> Iterator[Difference]:
    for base, new in sides:
        history = local_residuals(np.log(np.delete(rates, [*base, *new]))) if with_history else None
        yield difference_between(Invocations(rates[base]), Invocations(rates[new]), history=history)


def false_share(judged: Sequence[Difference]) -> float:
    return float(np.mean([one.verdict in ("faster", "slower") for one in judged]))


def tripped_share(judged: Sequence[Difference]) -> float:
    return float(np.mean([one.verdict == "slower" or one.needs_repeating for one in judged]))


def arrangements(count: int, runs: int) -> dict[str, list[tuple[Indexes, Indexes]]]:
    """Every way to take two sides of so many runs out of the series."""
    block, starts = np.arange(runs), range(count - 2 * runs + 1)
    return {
        "alternating": [(start + 2 * block, start + 2 * block + 1) for start in starts],
        "back to back": [(start + block, start + runs + block) for start in starts],
        "any time apart": [
            (start + block, later + runs + block) for start in starts for later in starts[start:]
        ],
    }


if __name__ == "__main__":
    tests = rates_by_test(Path(sys.argv[1]) if sys.argv[1:] else CAPTURE)
    for name, rates in tests.items():
        print(f"{name}: {len(rates)} runs, scatter {np.log(rates).std():.0%}, {len(find_steps(rates))} steps")
        gaps = np.quantile(np.abs(np.diff(np.log(rates))), [0.5, 0.9, 0.95])
        print(
            "  Half, 90% and 95% of its neighbours lie within {:.2f}, {:.2f} and {:.2f} in logarithms".format(
                *gaps
            )
        )
    count = min(map(len, tests.values()))
    print(
        "False verdicts, without history and with the other runs as history; then the same for tripped gates:"
    )
    for runs in (1, 3, 5, 10):
        for arrangement, sides in arrangements(count, runs).items():
            judged = [
                [one for rates in tests.values() for one in judgements(rates, sides, with_history)]
                for with_history in (False, True)
            ]
            shares = (f"{share(own):6.1%}" for share in (false_share, tripped_share) for own in judged)
            print(f"{runs:3} a side, {arrangement:15}", *shares)
