"""A pasted report: answered, completed, copied and kept."""

from playwright.sync_api import expect

from tests.browser.pages import add_button, agree, choose, paste, press, press_fold, settle, stored
from tests.logs import timings

REPORT = f"It feels slow to me.\n\n{timings(40, 125)}"


def add(page, text, label=""):
    page.get_by_label("Paste a log").fill(text)
    if not (box := page.get_by_label("Label", exact=True)).is_visible():
        press_fold(page, "A folder, a label or a commit")
    box.fill(label)
    add_button(page).dblclick()


def test_a_visitor_gets_an_answer_and_the_tokens_holder_keeps_it(server, visit, roofwatch):
    page = visit(server.start(ROOFWATCH_TOKEN="open sesame").url)
    paste(page, "It feels slow, see the screenshot. Is that normal?")
    expect(page.get_by_text("No speed was found")).to_be_visible()
    settle(page)
    page.get_by_label("Decode (tokens/s)").fill("120")
    for label, answer in (("Model", "Llama-3-8B"), ("Quantisation", "Q4_K_M")):
        choose(page, label, answer)
    press(page, "Check these speeds")
    expect(page.get_by_text("Which device was it?").first).to_be_visible()
    question = page.get_by_test_id("stForm").filter(has_text="So far:")
    choose(page, "Device", "NVIDIA GeForce RTX 4090", within=question)
    press(page, "Answer")
    expect(page.get_by_text("Below the usual range (1 of 1 run judged)").first).to_be_visible()
    expect(page.locator(".vega-embed svg").first).to_be_visible()
    press(page, "Copy as reply")
    expect(page.get_by_test_id("stPopoverBody").locator("code")).to_contain_text(
        "Decode runs at 120 tokens/s"
    )
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Keep it")).to_have_count(0)
    assert roofwatch("logs", "--json").json["logs"] == []

    page.get_by_role("textbox", name="Token").fill("open sesame")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Keep it").dblclick()
    expect(page.get_by_text("Added 1 log and 1 run.")).to_be_visible()
    assert "RTX 4090" in roofwatch("logs", "--json").json["logs"][0]["setups"][0]


def test_a_paste_that_is_stored_already_is_asked_about_and_can_be_renamed(server, visit, roofwatch):
    def labels():
        return roofwatch("sql", "SELECT label FROM runs ORDER BY 1", "--json").json["rows"]

    page = visit(f"{server.start().url}/check")
    settle(page)
    add(page, REPORT, "before")
    expect(page.get_by_text("Added 1 log and 1 run.")).to_be_visible()
    settle(page)
    press_fold(page, "Paste or upload")
    add(page, "\n" + REPORT.replace("me", "us", 1), "again")
    expect(page.get_by_role("dialog")).to_contain_text("look stored already")
    press(page, "Cancel")
    assert labels() == [["before"]]
    add_button(page).click()
    agree(page, "Add anyway")
    assert labels() == [["again"], ["before"]]

    page.get_by_role("link", name="Logs", exact=True).click()
    expect(page.get_by_role("heading", name="Logs", exact=True)).to_be_visible()
    settle(page)
    choose(page, "Logs", "llama.cpp runs, 20")
    press_fold(page, "Rename", exact=True)
    page.get_by_label("New name").fill("Slow prompts")
    press(page, "Save the name")
    expect(page.get_by_text("What ran in Slow prompts?")).to_be_visible()


def test_keeping_a_corrected_paste_changes_no_stored_run_unasked(server, visit, roofwatch):
    def keep_with(field, answer):
        page.goto(f"{server.url}/check")
        paste(page, REPORT)
        press_fold(page, "Correct what ran")
        choose(page, field, answer, within=page.get_by_test_id("stForm").filter(has_text="Fill in only"))
        press(page, "Apply")
        press(page, "Keep it")

    server.start().push(REPORT, model="Llama-3-8B", machine="rig-a")
    page = visit("about:blank")
    keep_with("Quantisation", "Q8_0")
    agree(page, "Replace", saying="It was stored already")
    assert stored(roofwatch, "machine, quant") == [["rig-a", "Q8_0"]]
    keep_with("Machine", "rig-b")
    expect(page.get_by_text("Added 1 log and 1 run.")).to_be_visible()
    assert stored(roofwatch, "machine") == [["rig-a"], ["rig-b"]]
