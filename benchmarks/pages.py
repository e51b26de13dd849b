"""How long the server takes to answer, and each page to draw in Chromium. Exits 1 past the bars.

Run: python -m benchmarks.pages STORE [PAGE...], on a store from benchmarks.large_store. It works on a copy, and
first builds that copy's cache from nothing.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.large_store import NIGHTS, facts_of, healthy_speeds, runs_log
from ingest.store.database import Store, scalar

START_UP, FIRST, AGAIN, PUSHED, MEMORY = (
    "Start-up (s)",
    "First visit (s)",
    "Again (s)",
    "After a push (s)",
    "Peak (GB)",
)
START_UP_BAR_S, MEMORY_BAR_GB = 3.0, 1.5
PAGES = (
    "overview",
    "run",
    "serving",
    "kernels",
    "compare",
    "history",
    "estimate",
    "catalog",
    "logs",
    "check",
)
PATHS = {"overview": "", "compare": "compare?base=commit:c000198&new=commit:c000199"}
IS_DRAWN = """() => document.querySelector('h1')
    && document.querySelector('[data-test-script-state=notRunning]')
    && ![...document.querySelectorAll('[data-testid=stSkeleton]')].some(e => e.checkVisibility())
    && [...document.querySelectorAll('[data-testid=stVegaLiteChart]')]
        .every(e => !e.checkVisibility() || e.querySelector('svg, canvas'))"""


class Server:
    def __init__(self, process: psutil.Process, url: str) -> None:
        self.process, self.url, self.peak_gb = process, url, 0.0
        started = time.perf_counter()
        threading.Thread(target=self._watch_memory, daemon=True).start()
        while process.status() != psutil.STATUS_ZOMBIE:
            with suppress(httpx.TransportError):
                httpx.get(f"{url}/_stcore/health", trust_env=False)
                break
            time.sleep(0.05)
        self.start_up_s = time.perf_counter() - started

    def wait_until_idle(self) -> None:
        while self.process.cpu_percent(interval=1) > 5:
            pass

    def push(self, log: str, night: int) -> float:
        started = time.perf_counter()
        url = f"{self.url}/api/logs"
        httpx.post(url, content=log, params=facts_of(night), timeout=600, trust_env=False).raise_for_status()
        return time.perf_counter() - started

    def seconds_to_draw(self, page: Page, path: str) -> float:
        """The whole page, scripts and all, in a browser that shares the server's cores."""
        started = time.perf_counter()
        page.goto(f"{self.url}/{path}")
        page.wait_for_function(IS_DRAWN, polling=50, timeout=600_000)
        seconds = time.perf_counter() - started
        assert not page.get_by_test_id("stException").count(), f"/{path} failed"
        return seconds

    def _watch_memory(self) -> None:
        with suppress(psutil.Error):
            while True:
                self.peak_gb = max(self.peak_gb, self.process.memory_info().rss / 1e9)
                time.sleep(0.05)


@contextmanager
def serving(store: Path) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        "dashboard",
        "--server.headless=true",
        f"--server.port={port}",
    ]
    process = subprocess.Popen(
        command, env=os.environ | {"ROOFWATCH_DB": str(store)}, stdout=subprocess.DEVNULL
    )
    try:
        yield Server(psutil.Process(process.pid), f"http://127.0.0.1:{port}")
    finally:
        process.kill()
        process.wait()


def cold_rebuild(page: Page, store: Path) -> dict[str, float]:
    started = time.perf_counter()
    with serving(store) as server:
        figures = {START_UP: server.start_up_s, FIRST: server.seconds_to_draw(page, "")}
        page.goto("about:blank")
        server.wait_until_idle()
        figures |= {
            "Caught up (s)": time.perf_counter() - started,
            "CPU (s)": sum(server.process.cpu_times()[:2]),
        }
        return figures | {MEMORY: server.peak_gb, "Cache (GB)": Path(f"{store}.cache").stat().st_size / 1e9}


def timed_visits(page: Page, store: Path, path: str, log: str, night: int) -> dict[str, float]:
    """It pushes the night's first run, and then the others, which change every set-up."""
    lines = log.splitlines(keepends=True)
    with serving(store) as server:
        figures = {START_UP: server.start_up_s}
        server.wait_until_idle()
        figures |= {title: server.seconds_to_draw(page, path) for title in (FIRST, AGAIN)}
        server.push("".join(lines[:3]), night)
        figures[PUSHED] = server.seconds_to_draw(page, path)
        figures["A night's push (s)"] = server.push("".join(lines[3:]), night)
        figures["After that (s)"] = server.seconds_to_draw(page, path)
        page.goto("about:blank")
        server.wait_until_idle()
        return figures | {MEMORY: server.peak_gb}


def main(original: Path, names: Sequence[str]) -> bool:
    holds, speeds, nights = True, healthy_speeds(), count(NIGHTS)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store = Path(shutil.copy(original, folder))
        with Store(store).reading() as cursor:
            page_bar_s = 2.0 if scalar(cursor, "SELECT count(*) FROM log_runs") <= 1_000_000 else 3.0
        bars = dict.fromkeys((FIRST, AGAIN, PUSHED), page_bar_s) | {
            START_UP: START_UP_BAR_S,
            MEMORY: MEMORY_BAR_GB,
        }
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        _report("Cold rebuild", cold_rebuild(page, store))
        for name, night in zip(names, nights, strict=False):
            figures = timed_visits(page, store, PATHS.get(name, name), runs_log(speeds, night), night)
            _report(name, figures)
            holds &= all(figures[title] <= bar for title, bar in bars.items())
    return holds


def _report(name: str, figures: dict[str, float]) -> None:
    print(name, *(f"{title} {figure:.1f}" for title, figure in figures.items()), sep=" | ", flush=True)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), sys.argv[2:] or PAGES))
