"""How long each page takes to draw in Chromium. Exits 1 past the bars.

Run: python -m benchmarks.pages STORE, on a store from benchmarks.large_store. It works on a copy.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.large_store import timing_block

BAR_S, FIRST_VISIT_BAR_S = 2.0, 5.0
PAGES = (
    *("", "run", "requests", "kernels", "compare?base=commit:c000198&new=commit:c000199"),
    *("history", "estimate", "catalog", "logs", "add"),
)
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
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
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


def main(original: Path) -> bool:
    holds = True
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store = Path(shutil.copy(original, folder))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        print(f"{'Page':10} {'First visit':>12} {'Again':>8} {'After a push':>13} {'Server':>9}")
        for number, path in enumerate(PAGES):
            with server(store) as (url, pid):
                first_s, again_s = (seconds_to_draw(page, f"{url}/{path}") for _ in range(2))
                push = {"model": "Qwen3-0.6B", "quant": "Q4_K_M", "device": "rtx-4090"}
                body = timing_block(30_000 + number, 500)
                httpx.post(
                    f"{url}/api/logs", content=body, params=push, timeout=600, trust_env=False
                ).raise_for_status()
                pushed_s = seconds_to_draw(page, f"{url}/{path}")
                memory_mb = psutil.Process(pid).memory_info().rss / 1e6
            name = path.partition("?")[0] or "overview"
            print(
                f"{name:10} {first_s:10.1f} s {again_s:6.1f} s {pushed_s:11.1f} s {memory_mb:6,.0f} MB",
                flush=True,
            )
            holds &= first_s <= FIRST_VISIT_BAR_S and max(again_s, pushed_s) <= BAR_S
    return holds


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1])))
