"""Imports a constructed history of 1,000 series of 200 commits, and builds its site with no cache.

Run: python -m benchmarks.site [FOLDER]. The folder keeps the store and the site.
"""

import hashlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SERIES, COMMITS, KERNELS = 1000, 200, 600
MOST_S, MOST_FIRST_PAGE_BYTES = 60, 1_000_000
ROOFWATCH = str(Path(sys.executable).with_name("roofwatch"))
MODELS = ("Llama-3.2-1B", "Llama-3.2-3B", "Llama-3.1-8B", "Qwen3-4B", "Qwen3-8B")
DEVICES = {"RTX 4090": 150, "RTX 3090": 120, "RTX 3060": 55, "M2 Max": 60, "M4 Pro": 50}


def write_logs(folder: Path) -> None:
    """One series in twenty has a step, at one of ten commits."""
    draw = random.Random(0)
    steps = [draw.randrange(15, COMMITS, 19) if draw.random() < 0.05 else COMMITS for _ in range(SERIES)]
    entries, rows = [], ["model,quant,device,machine,runtime,commit,at,phase,tokens,tokens_per_second"]
    for number in range(COMMITS):
        commit, at_s = (
            hashlib.sha1(bytes([number])).hexdigest(),
            int(time.time()) - 86_400 * (COMMITS - number),
        )
        speeds = [draw.gauss(1, 0.02) * (0.85 if number >= step else 1) for step in steps]
        benches = [
            {
                "name": f"test_ops.py::test_op{one // 6}[{128 << one % 6}]",
                "value": 9000 * speeds[one],
                "unit": "iter/sec",
            }
            for one in range(KERNELS)
        ]
        said = {
            "id": commit,
            "message": f"Change {number}",
            "timestamp": time.strftime("%FT%TZ", time.gmtime(at_s)),
        }
        entries.append({"commit": said, "date": 1000 * at_s, "tool": "pytest", "benches": benches})
        for one in range(KERNELS, SERIES):
            model, (device, tps) = MODELS[one % 5], list(DEVICES.items())[one // 5 % 5]
            tps_now = tps * (8 / float(model.rpartition("-")[2][:-1])) ** 0.7 * speeds[one]
            rows.append(
                f"{model},Q4_K_M,{device},{device} #{one // 25},llama.cpp,{commit},"
                f"{said['timestamp']},decode,128,{tps_now:.2f}"
            )
    (folder / "data.js").write_text(
        f"window.BENCHMARK_DATA = {json.dumps({'entries': {'Ops': entries}}, indent=2)}"
    )
    (folder / "runs.csv").write_text("\n".join(rows))


def seconds_of(*arguments: str | Path) -> float:
    started = time.monotonic()
    subprocess.run([ROOFWATCH, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_logs(folder)
    store, site = ("--db", folder / "store.duckdb"), folder / "site"
    import_s = seconds_of("ingest", folder / "data.js", folder / "runs.csv", *store)
    site_s, first_bytes = seconds_of("site", site, *store), (site / "index.html").stat().st_size
    pages = list(site.glob("series/*-*.html"))
    all_mb = sum(path.stat().st_size for path in site.rglob("*")) / 1e6
    print(
        f"Importing took {import_s:.0f} s. The site of {len(pages):,} series took {site_s:.0f} s (bar {MOST_S})."
    )
    print(f"Its first page has {first_bytes / 1e6:.2f} MB (bar 1), and all of it {all_mb:.0f} MB.")
    sys.exit(len(pages) != SERIES or site_s > MOST_S or first_bytes > MOST_FIRST_PAGE_BYTES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(sys.argv[1] if sys.argv[1:] else name))
