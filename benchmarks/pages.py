"""How long each page takes to draw in Chromium. Exits 1 past the bars.

Run: python -m benchmarks.pages STORE [PAGE...], on a store from benchmarks.large_store. It works on a copy.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.large_store import timing_block

BAR_S, FIRST_VISIT_BAR_S = 2.0, 5.0
PAGES = ("overview", "run", "requests", "kernels", "compare", "history", "estimate", "catalog", "logs", "add")
PATHS = {"overview": "", "compare": "compare?base=commit:c000198&new=commit:c000199"}
IS_DRAWN = """() => document.querySelector('h1')
    && document.querySelector('[data-test-script-state=notRunning]')
    && ![...document.querySelectorAll('[data-testid=stSkeleton]')].some(e => e.checkVisibility())
    && [...document.querySelectorAll('[data-testid=stVegaLiteChart]')]
        .every(e => !e.checkVisibility() || e.querySelector('svg, canvas'))"""


@contextmanager
def server(store: Path) -> Iterator[tuple[str, int]]:
    """Its address and process id, once it answers."""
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
        while process.poll() is None:
            with suppress(httpx.TransportError):
                httpx.get(f"http://127.0.0.1:{port}/_stcore/health", trust_env=False)
                break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.kill()
        process.wait()


def seconds_to_draw(page: Page, address: str) -> float:
    started = time.perf_counter()
    page.goto(address)
    page.wait_for_function(IS_DRAWN, polling=50, timeout=600_000)
    return time.perf_counter() - started


def timed_visits(page: Page, store: Path, path: str) -> tuple[float, float, float, float, float]:
    """Seconds to start, to draw the first visit, the next, and one after a push; then the server's megabytes."""
    started = time.perf_counter()
    with server(store) as (url, pid):
        start_up_s = time.perf_counter() - started
        first_s, again_s = (seconds_to_draw(page, f"{url}/{path}") for _ in range(2))
        setup = {"model": "Qwen3-0.6B", "quant": "Q4_K_M", "device": "rtx-4090"}
        body = f"{started}\n{timing_block(30_000, 500)}"
        httpx.post(
            f"{url}/api/logs", content=body, params=setup, timeout=600, trust_env=False
        ).raise_for_status()
        pushed_s = seconds_to_draw(page, f"{url}/{path}")
        return start_up_s, first_s, again_s, pushed_s, psutil.Process(pid).memory_info().rss / 1e6


def main(original: Path, names: Sequence[str]) -> bool:
    holds = True
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store = Path(shutil.copy(original, folder))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        print(
            "Page",
            "Start-up (s)",
            "First visit (s)",
            "Again (s)",
            "After a push (s)",
            "Server (MB)",
            sep="\t",
        )
        for name in names:
            figures = timed_visits(page, store, PATHS.get(name, name))
            print(name, *(f"{figure:.1f}" for figure in figures), sep="\t", flush=True)
            holds &= figures[1] <= FIRST_VISIT_BAR_S and max(figures[2:4]) <= BAR_S
    return holds


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), sys.argv[2:] or PAGES))
