"""A click, a change of question and a download keep what was chosen. The results are constructed."""

import re

from playwright.sync_api import expect

from tests.browser.pages import follow, press, settle
from tests.histories import around, nightly, table


def test_filters_follow_a_cell_and_a_download_has_every_machine_drawn(server, visit, roofwatch, tmp_path):
    lab = [nightly(around(rate, 12), machine=name) for name, rate in (("rig-a", 111), ("rig-b", 122))]
    roofwatch("ingest", table(tmp_path / "lab.csv", *lab), "--label", "nightly")
    page = visit(f"{server.start().url}/?label=nightly&since=2026-01-02")
    settle(page)
    page.locator(".st-key-matrix .vega-embed text", has_text=re.compile("^11")).first.click(force=True)
    expect(page).to_have_url(re.compile(r"/history\?(?=.*label=nightly)(?=.*since=2026-01-02)"))
    settle(page)

    def report():
        press(page, "Share")
        with page.expect_download() as download:
            page.get_by_role("button", name="HTML report").click()
        page.keyboard.press("Escape")
        settle(page)
        return download.value.path().read_text(encoding="utf-8")

    assert ">rig-b<" not in report()
    page.get_by_text("Draw 1 other machine too").click()
    expect(page.locator(".vega-embed text", has_text="rig-b")).to_be_visible()
    settle(page)
    assert ">rig-b<" in report()

    press(page, "Share")
    page.get_by_label("Save this view as").fill("Nights")
    page.get_by_label("Save this view as").press("Enter")
    expect(page.get_by_text("Saved the view")).to_be_visible()
    page.goto(f"{server.url}/history?machine=nobody")
    expect(page.get_by_text("Nothing on this page matches these filters.")).to_be_visible()
    settle(page)
    expect(page.get_by_text("No history yet")).to_have_count(0)
    assert "nobody" not in page.get_by_role("link", name="Nights").get_attribute("href")
    press(page, "Clear the filters")
    expect(page.locator(".vega-embed svg")).to_be_visible()
    follow(page, "Open the run")
    expect(page).to_have_url(re.compile(r"/run\?run=[^&]*$"))


def test_every_choice_outlasts_the_estimate_pages_other_questions(server, visit):
    page = visit(f"{server.start().url}/estimate?quant=Q8_0&generated_tokens=77&host_memory=DDR5-6000+x2")
    depth = page.get_by_role("spinbutton", name=re.compile(r"^(Context|Depth) \(tokens\)$"))
    settle(page)
    depth.fill("9000")
    depth.press("Enter")
    expect(page).to_have_url(re.compile("depth=9000"))
    for question, find in (("Which device?", "devices"), ("Which model?", "models"), ("How fast?", "speed")):
        settle(page)
        page.get_by_text(question).click()
        expect(page).to_have_url(re.compile(f"find={find}"))
        settle(page)
        expect(depth).to_have_value("9000")
        expect(page.get_by_text("deleted or renamed")).to_have_count(0)
    for one in (page, visit(page.url)):
        expect(one.get_by_label("Generated (tokens)")).to_have_value("77")
        expect(one.get_by_label("System memory", exact=True)).to_have_value("DDR5-6000 x2")
        expect(one.get_by_text("Llama-3.1-8B Q8_0").first).to_be_visible()
