"""What `roofwatch run` adds to a command that keeps every CPU busy.

Run: python -m benchmarks.run_overhead [SECONDS]. It needs a Unix, and an otherwise idle machine.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from io import BytesIO
from pathlib import Path
from statistics import median

from roofwatch.collect.computer import this_computer
from roofwatch.collect.programs import Supervision
from roofwatch.collect.recording import Recorder
from roofwatch.stats.paired import paired_gain

PAIRS, BAR = 20, 0.02
# Its processes wait for each other after every step and print a line, so that any disturbance shows.
WORK = """
import multiprocessing, os, sys, time
def work(barrier, steps):
    for step in range(steps):
        sum(range(500_000))
        barrier.wait() or print("step", step)
print("started at", time.time())
context, count = multiprocessing.get_context("fork"), len(os.sched_getaffinity(0))
barrier = context.Barrier(count)
workers = [context.Process(target=work, args=(barrier, int(sys.argv[1]))) for _ in range(count)]
[one.start() for one in workers], [one.join() for one in workers]
print("llama_print_timings: eval time = 12800.00 ms / 128 runs")
"""


def bare_s(command: list[str]) -> float:
    started = time.monotonic()
    # In a session of its own too, since Linux shares out CPU time by session.
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True, start_new_session=True)
    return time.monotonic() - started


def recorded_s(recorder: Recorder, command: list[str]) -> tuple[float, float]:
    """Gives the time until the log is whole, and the CPU time that watching took."""
    started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_SELF)
    with Path(os.devnull).open("wb") as echo:
        assert recorder.repeat(command, 1, Supervision(echo)) is None
    return time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_SELF)[:2]) - sum(before[:2])


def start_up_s(command: list[str]) -> float:
    """From the call of `roofwatch run` to the command's first line."""
    with tempfile.TemporaryDirectory() as folder:
        run = [
            str(Path(sys.executable).with_name("roofwatch")),
            "run",
            "--db",
            f"{folder}/store.duckdb",
            "--",
        ]
        started = time.time()
        output = subprocess.run([*run, *command], capture_output=True, text=True, check=True).stdout
    return float(output.split()[2]) - started


def main(seconds: float) -> None:
    program = [sys.executable, "-c", WORK]
    command = [*program, str(round(200 * seconds / bare_s([*program, "200"])))]
    recorder, bare, recorded = (
        Recorder(BytesIO(), this_computer()),
        list[float](),
        list[tuple[float, float]](),
    )
    for pair in range(PAIRS):
        for is_bare in (pair % 2, not pair % 2):
            if is_bare:
                bare.append(bare_s(command))
            else:
                recorded.append(recorded_s(recorder, command))
    added = paired_gain([wall_s for wall_s, _ in recorded], bare)
    start_s = median(start_up_s([*program, "1"]) for _ in range(5))
    print(
        f"A command of {median(bare):.1f} s takes {added.likely:+.1%} longer (95%: {added.low:+.1%} to "
        f"{added.high:+.1%}; bar {BAR:.0%}). "
        f"Watching uses {median(cpu_s / wall_s for wall_s, cpu_s in recorded):.2%} of one CPU. "
        f"It starts {start_s:.2f} s after the call."
    )
    sys.exit(added.likely > BAR)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 5)
