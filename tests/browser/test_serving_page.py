"""What people do in the Serving page."""

import re

from playwright.sync_api import expect

from tests.browser.pages import choose, settle
from tests.logs import SAMPLES


def test_a_sweep_answers_for_a_latency_target_and_a_servers_log_shows_its_state(server, visit, roofwatch):
    roofwatch("ingest", SAMPLES / "constructed-vllm-sweep.log")
    page = visit(f"{server.start().url}/serving?max_tpot_ms=70")
    expect(page.get_by_text("up to 64 clients")).to_be_visible()
    settle(page)
    page.get_by_label("TPOT target (ms)").fill("35")
    page.keyboard.press("Enter")
    expect(page.get_by_text("up to 16 clients")).to_be_visible()
    expect(page).to_have_url(re.compile(r"/serving\?.*max_tpot_ms=35"))
    choose(page, "Set-up", "intervals")
    expect(page.get_by_text("KV cache in use", exact=True)).to_be_visible()
    settle(page)
