"""The command, away from the checkout. .ci/try-wheel points ROOFWATCH_INSTALLED at a fresh install."""

import os
import subprocess

from playwright.sync_api import expect

from tests.browser.pages import add_button, settle
from tests.logs import MI60_LOG, ON_TWO_MI60, timings
from tests.server import ROOFWATCH

INSTALLED = os.environ.get("ROOFWATCH_INSTALLED", ROOFWATCH)


def test_it_checks_serves_the_samples_and_takes_an_upload(server, visit, tmp_path):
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
