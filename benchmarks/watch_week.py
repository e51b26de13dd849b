"""A watcher's memory, work and store over a simulated week at one request a second, and its cost when idle.

Run: python -m benchmarks.watch_week [DAYS] [STORE]. The log is constructed, and rotated each day. To save time, most of
it arrives a quarter of an hour at once. At the end of each day, twenty polls of two requests each are timed.
"""

import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from threading import Thread

import psutil

from ingest.edits import Edit
from ingest.store.database import Store, scalar
from roofwatch.cli.watch import MEMORY_LIMIT, storing_in
from roofwatch.collect.computer import this_computer
from roofwatch.collect.watching import logs
from roofwatch.collect.watching.sources import Sources
from roofwatch.collect.watching.watcher import Watcher
from roofwatch.diagnose.catalog import UserCatalog

DAY_S, AT_ONCE, TIMED_POLLS = 86_400, 900, 20
MEMORY_BAR_MB, IDLE_BAR, IDLE_S = 300, 0.01, 250
GIVEN = Edit(model="Llama-3.1-8B", quant="Q4_K_M", device="RTX 4090")


def request(task: int, at: datetime, draw: random.Random) -> str:
    prompt, reply, cached = draw.randrange(20, 2000), draw.randrange(16, 120), draw.choice([0, 500, 3000])
    prefill, decode = prompt * draw.uniform(0.09, 0.11) + 10, reply * draw.uniform(6.8, 7.4)

    def timing(ms: float, tokens: int) -> str:
        each = f"{ms / tokens:8.2f} ms per token, {1000 * tokens / ms:8.2f} tokens per second"
        return f"{ms:10.2f} ms / {tokens:5} tokens ({each})"

    slot = f"id  0 | task {task} |"
    lines = (
        f"slot launch_slot_: {slot} processing task, is_child = 0",
        f"slot print_timing: {slot} prompt eval time = {timing(prefill, prompt)}",
        f"slot print_timing: {slot}        eval time = {timing(decode, reply)}",
        f"slot print_timing: {slot}       total time = {prefill + decode:10.2f} ms / {prompt + reply:5} tokens",
        f"slot      release: {slot} stop processing: n_tokens = {cached + prompt + reply - 1}, truncated = 0",
    )
    return "".join(f"{at:%Y-%m-%dT%H:%M:%S.%f}Z {line}\n" for line in lines)


def week(folder: Path, store: Store, days: int) -> float:
    """Gives the most memory, in MB."""
    path, draw, started = folder / "server.log", random.Random(0), datetime.now(UTC) - timedelta(days=days)
    path.touch()
    logs.LIVE_S = 0  # so that each request keeps its line's time
    sources = Sources(folder / "spools", GIVEN, this_computer, print, 5, is_remote=True)
    sources.open(str(path))
    watcher, most_mb = Watcher(sources, UserCatalog(), storing_in(store), lambda *_: None), 0.0

    def poll(tasks: range) -> float:
        with path.open("a") as file:
            file.writelines(request(task, started + timedelta(seconds=task), draw) for task in tasks)
        cpu_s = time.process_time()
        while watcher.step(is_last=True):
            pass
        return time.process_time() - cpu_s

    for day in range(days):
        first, timed_from = day * DAY_S, (day + 1) * DAY_S - 2 * TIMED_POLLS
        for start in range(first, timed_from, AT_ONCE):
            poll(range(start, min(start + AT_ONCE, timed_from)))
            most_mb = max(most_mb, psutil.Process().memory_info().rss / 1e6)
        poll_s = median(poll(range(start, start + 2)) for start in range(timed_from, first + DAY_S, 2))
        with store.reading() as cursor:
            assert scalar(cursor, "SELECT count(*) FROM runs") == first + DAY_S
        memory_mb, store_mb = (
            psutil.Process().memory_info().rss / 1e6,
            Path(str(store.path)).stat().st_size / 1e6,
        )
        print(
            f"Day {day + 1}: {memory_mb:.0f} MB (at most {most_mb:.0f}), {poll_s:.2f} s a poll; "
            f"the store has {store_mb:.0f} MB, the day's log {path.stat().st_size / 1e6:.0f} MB",
            flush=True,
        )
        path.replace(folder / "server.log.1")
    return most_mb


class IdleServer(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"llamacpp:tokens_predicted_total 80\nllamacpp:requests_processing 0\n")

    def log_message(self, *_: object) -> None:
        pass


def idle_share(folder: Path) -> float:
    """Of one CPU, for a file and a server together, over two of the server's heartbeats."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), IdleServer)
    Thread(target=server.serve_forever, daemon=True).start()
    (log := folder / "idle.log").write_text(request(0, datetime.now(UTC), random.Random(0)))
    command = [
        str(Path(sys.executable).with_name("roofwatch")),
        "watch",
        str(log),
        f"http://127.0.0.1:{server.server_port}",
    ]
    with subprocess.Popen(
        [*command, "--db", str(folder / "idle.duckdb")], stdout=subprocess.DEVNULL
    ) as watching:
        time.sleep(20)
        before_s = sum(psutil.Process(watching.pid).cpu_times()[:2])
        time.sleep(IDLE_S)
        used_s = sum(psutil.Process(watching.pid).cpu_times()[:2]) - before_s
        watching.terminate()
    return float(used_s / IDLE_S)


def main(days: int, store_path: Path | None) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        most_mb = week(folder, Store(store_path or folder / "week.duckdb", MEMORY_LIMIT), days)
        share = idle_share(folder)
    print(
        f"At most {most_mb:.0f} MB (bar {MEMORY_BAR_MB}). Idle, it uses {share:.2%} of a CPU (bar {IDLE_BAR:.0%})."
    )
    sys.exit(most_mb > MEMORY_BAR_MB or share > IDLE_BAR)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 7, Path(sys.argv[2]) if sys.argv[2:] else None)
