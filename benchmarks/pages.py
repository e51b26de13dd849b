"""How long the server takes to answer, and each page to draw in Chromium. Exits 1 past the bars.

Run: python -m benchmarks.pages STORE [PAGE...], on a store from benchmarks.large_store. It works on a copy, and
first builds that copy's cache from nothing. Each figure is the median of three tries, with the worst in brackets.
"""

import compileall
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
from statistics import median

import httpx
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.large_store import NIGHTS, facts_of, healthy_speeds, runs_log
from ingest.store.database import Store, scalar

START_UP, MEMORY = "Start-up (s)", "Peak (GB)"
NEW_BROWSER = "New browser (s)"
VISITS = FIRST, AGAIN, AFTER_A_RUN, AFTER_A_NIGHT = (
    "First (s)",
    "Again (s)",
    "After a run (s)",
    "After a night (s)",
)
START_UP_BAR_S, MEMORY_BAR_GB = 3.0, 1.5
TRIES = 3
PAGES = (
    "overview",
    "check",
    "run",
    "logs",
    "history",
    "compare",
    "sweeps",
    "serving",
    "kernels",
    "estimate",
    "catalog",
    "link",
)
PATHS = {"overview": "", "link": None, "compare": "compare?base=commit:c000198&new=commit:c000199"}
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

    def push(self, log: str, night: int) -> tuple[float, str]:
        """The seconds that it took, and the path of its link."""
        started = time.perf_counter()
        url = f"{self.url}/api/logs"
        answer = httpx.post(url, content=log, params=facts_of(night), timeout=600, trust_env=False)
        return time.perf_counter() - started, answer.raise_for_status().json()["link"].removeprefix(
            f"{self.url}/"
        )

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


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(store: Path, port: int) -> Iterator[Server]:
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
    with serving(store, free_port()) as server:
        figures = {START_UP: server.start_up_s, FIRST: server.seconds_to_draw(page, "")}
        page.goto("about:blank")
        server.wait_until_idle()
        figures |= {
            "Caught up (s)": time.perf_counter() - started,
            "CPU (s)": sum(server.process.cpu_times()[:2]),
        }
        return figures | {MEMORY: server.peak_gb, "Cache (GB)": Path(f"{store}.cache").stat().st_size / 1e9}


def timed_visits(browser: Browser, store: Path, path: str | None, log: str, night: int) -> dict[str, float]:
    """It pushes the night's first run, and then the others, which change every set-up.

    With no path, it follows the link of each push.
    """
    lines, port, figures = log.splitlines(keepends=True), free_port(), {}
    with browser.new_page() as page:
        # This visit also downloads and compiles Streamlit's scripts, which a browser then keeps.
        with serving(store, port) as server:
            server.wait_until_idle()
            figures[NEW_BROWSER] = server.seconds_to_draw(page, path or "")
            page.goto("about:blank")
        with serving(store, port) as server:
            figures[START_UP] = server.start_up_s
            server.wait_until_idle()
            figures |= {title: server.seconds_to_draw(page, path or "") for title in (FIRST, AGAIN)}
            for title, what, own in ((AFTER_A_RUN, "run", lines[:3]), (AFTER_A_NIGHT, "night", lines[3:])):
                figures[f"Push of a {what} (s)"], link = server.push("".join(own), night)
                figures[title] = server.seconds_to_draw(page, link if path is None else path)
            return figures | {MEMORY: server.peak_gb}


def main(original: Path, names: Sequence[str]) -> bool:
    speeds, nights = healthy_speeds(), count(NIGHTS)
    tries: dict[str, list[dict[str, float]]] = {name: [] for name in names}
    # Bytecode, as an installation has it.
    for package in ("dashboard", "roofwatch", "estimator", "ingest"):
        compileall.compile_dir(package, quiet=1)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store = Path(shutil.copy(original, folder))
        with Store(store).reading() as cursor:
            page_bar_s = 2.0 if scalar(cursor, "SELECT count(*) FROM log_runs") <= 1_000_000 else 3.0
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with browser.new_page() as page:
            _report("Cold rebuild", [cold_rebuild(page, store)])
        for name, night in zip([*names] * TRIES, nights, strict=False):
            path = PATHS.get(name, name)
            tries[name].append(timed_visits(browser, store, path, runs_log(speeds, night), night))
            if len(tries[name]) == TRIES:
                _report(name, tries[name])
    bars = dict.fromkeys(VISITS, page_bar_s) | {START_UP: START_UP_BAR_S, MEMORY: MEMORY_BAR_GB}
    return all(
        median(one[title] for one in own) <= bar for own in tries.values() for title, bar in bars.items()
    )


def _report(name: str, tries: list[dict[str, float]]) -> None:
    columns = {title: [one[title] for one in tries] for title in tries[0]}
    cells = (
        f"{title} {median(own):.2f}" + f" ({max(own):.2f})" * (len(own) > 1) for title, own in columns.items()
    )
    print(name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), sys.argv[2:] or PAGES))
