"""CPU time and peak memory of `roofwatch ingest` beside a one-regex script.

Run: python -m benchmarks.ingest_speed. The logs are constructed. It needs a Unix, for wait4.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ROOFWATCH = str(Path(sys.executable).with_name("roofwatch"))
ONE_REGEX = r"""import re, sys
pattern = re.compile(r"(prompt eval|eval) time = *([0-9.]+) ms / *([0-9]+)")
print(len([found.groups() for line in open(sys.argv[1]) if (found := pattern.search(line))]))"""
# Requests, unrelated lines before each, and the bar as a multiple of the script's time.
WORKLOADS = {"logcat": (6_500, 300, 2.5), "server": (100_000, 0, 10.0)}
MEMORY_BAR_MB, TENFOLD_BAR = 500, 12
SMALL_LOGS, SMALL_LOGS_BAR = 2_000, 4


def request_lines(task: int, prompt: int, reply: int, pace: float) -> str:
    tag = f"id  0 | task {task} |"
    timings = "".join(
        f"{name:>11} time = {tokens * ms:10.2f} ms / {tokens:5} tokens "
        f"({ms:8.2f} ms per token, {1000 / ms:8.2f} tokens per second)\n"
        for name, tokens, ms in (("prompt eval", prompt, pace), ("eval", reply, 30 * pace))
    )
    return (
        f"slot launch_slot_: {tag} processing task\nslot update_slots: {tag} kv cache rm [0, end)\n"
        f"slot update_slots: {tag} prompt done, n_tokens = {prompt}\nslot print_timing: {tag} \n{timings}"
        f"      total time = {pace * (prompt + 30 * reply):10.2f} ms / {prompt + reply:5} tokens\n"
        f"slot      release: {tag} stop processing: n_tokens = {prompt + reply - 1}, truncated = 0\n"
        "srv  update_slots: all slots are idle\nsrv  log_server_r: request: POST /completion 127.0.0.1 200\n"
    )


def write_log(path: Path, requests: int, noise_lines: int) -> None:
    draw = random.Random(0)
    noise = [
        f"03-14 09:26:{draw.uniform(10, 59):.3f}  1402  {draw.randrange(1000, 9999)} D PowerManagerService: "
        f"wake lock {draw.randbytes(16).hex()} released\n"
        for _ in range(40_000)
    ]
    with path.open("w", encoding="utf-8") as log:
        for task in range(requests):
            log.writelines(draw.choices(noise, k=noise_lines))
            log.write(
                request_lines(task, draw.randrange(16, 3000), draw.randrange(16, 500), draw.uniform(0.8, 1))
            )


def cost_of(*command: str | Path) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def ingest_cost(name: str, scale: int) -> tuple[float, float, float]:
    """CPU seconds, those as a multiple of the script's, and peak megabytes."""
    requests, noise_lines, _ = WORKLOADS[name]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "input.log")
        write_log(log, scale * requests, noise_lines)
        tries = range(3 if scale == 1 else 1)  # short timings are noisy, so the best one counts
        script_s, _ = min(cost_of(sys.executable, "-c", ONE_REGEX, log) for _ in tries)
        ingest_s, memory_mb = min(
            cost_of(ROOFWATCH, "ingest", log, "--db", Path(folder, f"{n}.duckdb")) for n in tries
        )
        print(
            f"{name}, {log.stat().st_size / 1e6:,.0f} MB, {scale * requests:,} runs: {ingest_s:.1f} s, "
            f"{ingest_s / script_s:.1f}x the script, {memory_mb:.0f} MB",
            flush=True,
        )
    return ingest_s, ingest_s / script_s, memory_mb


def ingest_holds(name: str) -> bool:
    (seconds, multiple, memory_mb), (tenfold_s, _, tenfold_mb) = ingest_cost(name, 1), ingest_cost(name, 10)
    is_in_proportion = tenfold_s <= TENFOLD_BAR * seconds
    return (
        multiple <= WORKLOADS[name][-1] and is_in_proportion and max(memory_mb, tenfold_mb) <= MEMORY_BAR_MB
    )


def small_logs_hold() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        joined, small = Path(folder, "joined.log"), Path(folder, "small")
        write_log(joined, SMALL_LOGS, 0)
        lines = joined.read_text().splitlines(keepends=True)
        lines_each = len(lines) // SMALL_LOGS
        small.mkdir()
        for start in range(0, SMALL_LOGS * lines_each, lines_each):
            (small / f"{start}.log").write_text("".join(lines[start : start + lines_each]))
        joined_s, small_s, again_s = (
            cost_of(ROOFWATCH, "ingest", path, "--db", f"{path}.duckdb")[0] for path in (joined, small, small)
        )
    print(f"{SMALL_LOGS:,} small logs: {small_s:.1f} s, and {again_s:.1f} s again; joined: {joined_s:.1f} s")
    return max(small_s, again_s) <= SMALL_LOGS_BAR * joined_s


if __name__ == "__main__":
    held = [small_logs_hold(), *map(ingest_holds, WORKLOADS)]
    sys.exit(not all(held))
