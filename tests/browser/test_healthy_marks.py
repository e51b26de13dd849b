from playwright.sync_api import expect

from tests.browser.pages import agree, press, settle
from tests.logs import ROOT

BASED_ON_MARK = "is based on this machine's runs marked as healthy"


def test_a_run_is_marked_as_healthy_and_the_mark_is_taken_back(server, visit):
    server.start().push((ROOT / "sample_logs" / "llama-cpp-ubatch-1.log").read_bytes(), device="M2 Max CPU")
    page = visit(f"{server.url}/run")
    settle(page)
    page.get_by_text("Mark as healthy for this machine").click()
    press(page, "Mark this run")
    agree(page, "Mark", "are compared with the speeds in")
    expect(page.get_by_text(BASED_ON_MARK).filter(visible=True).first).to_be_visible()
    page.get_by_text("add or remove a mark").click()
    press(page, "Remove the mark")
    agree(page, "Remove")
    expect(page.get_by_text(BASED_ON_MARK)).to_have_count(0)
