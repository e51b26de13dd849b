"""An open Serving page follows a watcher that pushes to it."""

import subprocess

from playwright.sync_api import expect

from tests.browser.pages import settle
from tests.logs import header, request
from tests.server import ROOFWATCH


def test_the_open_page_changes_and_keeps_its_place(server, visit, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (log := tmp_path / "server.log").write_text(header() + request(0, 9000, 145, cached=500))
    command = [ROOFWATCH, "watch", log, "--server", server.url, "--remote"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as watching:
        try:
            assert any("is kept, and stored later" in line for line in watching.stderr)
            server.start()
            assert any("Caught up" in line for line in watching.stderr)
            page = visit(f"{server.url}/serving", viewport={"width": 1280, "height": 500})
            settle(page)
            expect(page.get_by_text("each request decoded at 145 tokens/s")).to_be_visible()
            expect(page.locator(".vega-embed svg")).to_have_count(5)
            chart = page.locator(".vega-embed").nth(2)
            chart.scroll_into_view_if_needed()
            top_px = chart.bounding_box()["y"]

            with log.open("a") as file:
                file.writelines(request(task, 9000, 131) for task in range(1, 9))
            expect(page.get_by_text("each request decoded at 145 tokens/s")).to_have_count(0)
            expect(page.get_by_text("The last request was at")).to_have_count(1)
            assert abs(chart.bounding_box()["y"] - top_px) < 30
        finally:
            watching.terminate()
    assert watching.returncode == 0
