"""The command, away from the checkout. .ci/try-wheel points ROOFWATCH_INSTALLED at a fresh install."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.pages import add_button, settle
from tests.logs import MI60_LOG, ON_TWO_MI60, header, request, timings
from tests.server import ROOFWATCH

INSTALLED = os.environ.get("ROOFWATCH_INSTALLED", ROOFWATCH)


def test_it_checks_serves_takes_a_paste_and_a_push_and_reports(server, visit, tmp_path):
    check = [INSTALLED, "check", MI60_LOG, *map(str, ON_TWO_MI60), "-o", "report.html"]
    assert "Slow (1 of 1 run judged)" in subprocess.check_output(check, cwd=tmp_path, text=True)

    page = visit(server.start_with([INSTALLED, "serve", f"--port={server.port}"], cwd=tmp_path).url)
    page.get_by_role("button", name="Load the samples").click()
    expect(page.get_by_text("1.5% of its ceiling")).to_be_visible()
    page.get_by_role("link", name="Check or add").click()
    expect(page.get_by_role("heading", name="Check or add logs")).to_be_visible()
    settle(page)
    page.get_by_label("Paste a log").fill(timings(777, 750))
    add_button(page).click()
    expect(page.get_by_text("about as slow as decode: 777 tokens/s")).to_be_visible()

    def answer(*arguments):
        return subprocess.check_output([INSTALLED, *arguments], cwd=tmp_path, text=True)

    (tmp_path / "nightly.log").write_text(f"# roofwatch: model=Llama-3-8B quant=Q4_K_M\n{timings(5000, 130)}")
    push = (
        "ingest",
        "nightly.log",
        "--device=RTX 4090",
        "--label=pushed",
        f"--server={server.url}",
        "--json",
    )
    assert json.loads(answer(*push))["runs"] == 1
    answer("report", "--label=pushed", "-o", "pushed.html")
    report = (tmp_path / "pushed.html").read_text(encoding="utf-8")
    assert ("RTX 4090" in report, "<svg" in report or "image/svg" in report) == (True, True)


@pytest.mark.slow
def test_it_runs_watches_publishes_and_is_imported(tmp_path):
    def answer(*arguments, **options):
        return subprocess.check_output([INSTALLED, *arguments], cwd=tmp_path, text=True, **options)

    (tmp_path / "bench.log").write_text(f"# roofwatch: model=Llama-3-8B quant=Q4_K_M\n{timings(5000, 13)}")
    assert "Slow (4 of 4" in answer("run", "--device=RTX 4090", "--repeat=4", "--", "cat", "bench.log")
    assert "decode" in answer("watch", "-", "--remote", input=header() + request(0, 9000, 150))
    assert json.loads(answer("site", "site", "--json"))["series"] == 2
    code = "import roofwatch as r; print(r.check(open('bench.log'), device='RTX 4090').verdict.status)"
    imported = subprocess.check_output(
        [Path(INSTALLED).with_name("python"), "-c", code], cwd=tmp_path, text=True
    )
    assert imported == "slow\n"
