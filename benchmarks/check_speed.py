"""CPU time of checking a small paste, warm and as a command, beside release 0.2.0 in the same run.

Run: python -m benchmarks.check_speed. It needs the repository's history, and a Unix.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.ingest_speed import cost_of

ROOT, RELEASE = Path(__file__).parent.parent, "3aefc81"
ROUNDS, WARM_CHECKS = 9, 10
BARS = {"warm": 0.1, "command": 0.5}  # as shares of the release's time
PASTE = """Prompt processing is very slow with Llama-3-70B Q6_K on 2x MI60. Is this normal?

llama_print_timings: prompt eval time = {:.2f} ms / 18 tokens ( 206.81 ms per token, 4.84 tokens per second)
llama_print_timings: eval time = 4274.60 ms / 35 runs ( 122.13 ms per token, 8.19 tokens per second)
"""
COMMAND = "import sys; sys.path.insert(0, {tree!r}); from {package}.cli.main import main, run; "
# Each paste differs, so that no result is simply remembered. The first check is not counted.
WARM = """import contextlib, time
for number, paste in enumerate(sys.argv[1:]):
    with contextlib.suppress(SystemExit):
        run(["check", paste, "--markdown"])
    started = started if number else time.process_time()
print((time.process_time() - started) / number, file=sys.stderr)"""


def seconds_of(start: str, pastes: list[Path]) -> dict[str, float]:
    warm = subprocess.run(
        [sys.executable, "-c", start + WARM, *pastes], capture_output=True, text=True, check=True
    )
    assert warm.stdout.count("1.5% of its ceiling") >= len(pastes), warm.stdout
    return {
        "warm": float(warm.stderr),
        "command": cost_of(sys.executable, "-c", start + "main()", "check", pastes[0])[0],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ROOFWATCH_DB"] = f"{folder}/none.duckdb"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        pastes = [Path(folder, f"{number}.txt") for number in range(1 + WARM_CHECKS)]
        for number, paste in enumerate(pastes):
            paste.write_text(PASTE.format(3722.63 + number / 100))
        starts = [
            COMMAND.format(tree=folder, package="dashboard"),
            COMMAND.format(tree=str(ROOT), package="roofwatch"),
        ]
        _, *rounds = (
            [seconds_of(start, pastes) for start in starts] for _ in range(1 + ROUNDS)
        )  # the first compiles
    misses = 0
    for name, bar in BARS.items():
        before_s, now_s = (median(one[side][name] for one in rounds) for side in (0, 1))
        print(
            f"{name}: {now_s:.3f} s, against {before_s:.3f} s at {RELEASE}: {now_s / before_s:.2f} of it (bar {bar})"
        )
        misses += now_s > bar * before_s
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
