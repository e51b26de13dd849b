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

FIRST, AGAIN, PUSHED = "First visit (s)", "Again (s)", "After a push (s)"
BARS_S = {FIRST: 5.0, AGAIN: 2.0, PUSHED: 2.0}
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


def timed_visits(page: Page, store: Path, path: str) -> dict[str, float]:
    """Each visit loads the whole page, scripts and all, in a browser that shares the server's cores."""
    started = time.perf_counter()
    with server(store) as (url, pid):
        figures, process = {"Start-up (s)": time.perf_counter() - started}, psutil.Process(pid)
        figures |= {title: seconds_to_draw(page, f"{url}/{path}") for title in (FIRST, AGAIN)}
        setup = {"model": "Qwen3-0.6B", "quant": "Q4_K_M", "device": "rtx-4090"}
        body = f"{started}\n{timing_block(30_000, 500)}"
        httpx.post(
            f"{url}/api/logs", content=body, params=setup, timeout=600, trust_env=False
        ).raise_for_status()
        cpu_s = sum(process.cpu_times()[:2])
        figures[PUSHED] = seconds_to_draw(page, f"{url}/{path}")
        figures["Server CPU in that (s)"] = sum(process.cpu_times()[:2]) - cpu_s
        return figures | {"Server (GB)": process.memory_info().rss / 1e9}


def main(original: Path, names: Sequence[str]) -> bool:
    holds = True
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store = Path(shutil.copy(original, folder))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name in names:
            figures = timed_visits(page, store, PATHS.get(name, name))
            if name == names[0]:
                print("Page", *figures, sep=" | ")
            print(name, *(f"{figure:.1f}" for figure in figures.values()), sep=" | ", flush=True)
            holds &= all(figures[title] <= bar_s for title, bar_s in BARS_S.items())
    return holds


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), sys.argv[2:] or PAGES))
