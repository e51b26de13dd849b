"""What people do in the Kernels page."""

from playwright.sync_api import expect

from tests.browser.pages import choose, settle
from tests.logs import CAPTURES


def test_each_benchmark_keeps_its_own_finding_and_any_two_go_side_by_side(server, visit, roofwatch):
    for name in ("same-test-first", "same-test-later", "size-ids-1k"):
        roofwatch("ingest", CAPTURES / f"kernels-{name}.txt")
    page = visit(f"{server.start().url}/kernels")
    settle(page)
    headline = page.locator("strong").filter(has_text="the lead turns")
    choose(page, "Benchmark or profile", "same-test-first")
    expect(headline).to_contain_text("between 256 and 1,024")

    choose(page, "Compare with", "same-test-later")
    expect(page.get_by_text("Speed-up over kernels-same-test-first.txt: numpy")).to_be_visible()

    page.get_by_text("Filters", exact=True).click()
    choose(page, "Log", "size-ids-1k")
    expect(headline).to_contain_text("between 2 and 1,000")
    settle(page)
    expect(page.get_by_text("deleted or renamed")).to_have_count(0)
