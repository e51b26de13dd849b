"""A reload or a new tab keeps the token and a checked paste, for that browser alone. The logs are constructed."""

import re

from playwright.sync_api import expect

from tests.browser.pages import (
    add_button,
    choose,
    follow,
    paste,
    press,
    press_fold,
    settle,
    shared_link,
    stored,
    unlock,
)
from tests.logs import timings

NAMED = "# roofwatch: model=Llama-3-8B quant=Q4_K_M\n"


def check_and_correct(page, decode_tps):
    paste(page, NAMED + timings(decode_tps=decode_tps))
    expect(page.get_by_text("What ran in this report?")).to_be_visible()
    settle(page)
    choose(page, "Device", "NVIDIA GeForce RTX 4090")
    press(page, "Answer")
    expect(answer(page, decode_tps)).to_be_visible()


def answer(page, decode_tps):
    """Only a run whose device is known is judged."""
    return page.get_by_text(re.compile(rf"Decode runs at {decode_tps} tokens/s.*ceiling")).first


def test_the_token_outlasts_a_reload_and_an_open_link_and_is_in_no_address(server, visit, store_path):
    server.start(ROOFWATCH_TOKEN="open sesame")
    server.push(f"a private prompt\n{timings()}", {"Authorization": "Bearer open sesame"})
    page = visit(f"{server.url}/logs")
    page.get_by_role("textbox", name="Token").fill("open barley")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That is not this server's token.")).to_be_visible()
    unlock(page)
    page.reload()
    expect(page.get_by_text("Unlocked.")).to_be_visible()
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Open").click()
    tab = opened.value
    expect(tab.get_by_text("a private prompt")).to_be_visible()

    follow(page, "Overview")
    press(page, "Share")
    page.get_by_label("Save this view as").fill("Mine")
    page.get_by_label("Save this view as").press("Enter")
    expect(page.get_by_text("Saved the view Mine")).to_be_visible()
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)
    settle(page)
    assert "sesame" not in f"{tab.url} {shared_link(page)} {page.content()} {page.context.storage_state()}"
    assert b"sesame" not in store_path.read_bytes()
    assert "roofwatch" not in page.evaluate("document.cookie")

    other = visit(tab.url)
    expect(other.get_by_text("Enter it in the sidebar").first).to_be_visible()
    press(page, "Lock")
    tab.reload()
    expect(tab.get_by_text("Enter it in the sidebar").first).to_be_visible()
    assert "private prompt" not in tab.content() + other.content()


def test_each_tab_keeps_its_corrected_paste_and_nobody_else_sees_it(server, visit):
    page = visit(f"{server.start().url}/check")
    check_and_correct(page, 121)
    tab = page.context.new_page()
    tab.goto(f"{server.url}/check")
    expect(answer(tab, 121)).to_be_visible()
    press_fold(tab, "Paste or upload")
    check_and_correct(tab, 132)
    page.reload()
    expect(answer(page, 121)).to_be_visible()

    other = visit(page.url)
    expect(other.get_by_text("does not hold this link's paste")).to_be_visible()
    other.goto(f"{server.url}/check")
    settle(other)
    expect(other.get_by_label("Paste a log")).to_have_value("")

    press(page, "Discard")
    page.reload()
    settle(page)
    expect(page.get_by_label("Paste a log")).to_have_value("")
    tab.reload()
    expect(answer(tab, 132)).to_be_visible()


def test_adding_a_file_leaves_a_checked_paste_out_and_adding_it_keeps_its_correction(
    server, visit, roofwatch, tmp_path
):
    def come_back():
        follow(page, "Logs")
        follow(page, "Check or add")
        expect(answer(page, 121)).to_be_visible()
        press_fold(page, "Paste or upload")

    (tmp_path / "file.log").write_text(timings(decode_tps=50))
    page = visit(f"{server.start().url}/check")
    check_and_correct(page, 121)
    come_back()
    page.locator("input[type=file]").first.set_input_files(tmp_path / "file.log")
    expect(page.get_by_text("file.log")).to_be_visible()
    settle(page)
    add_button(page).click()
    expect(page.get_by_text("Added 1 log and 1 run.")).to_be_visible()
    assert stored(roofwatch, "round(decode_tps), device") == [[50, None]]

    come_back()
    add_button(page).click()
    expect(page.get_by_text("Added 1 log and 1 run.")).to_be_visible()
    assert stored(roofwatch, "round(decode_tps), device") == [[50, None], [121, "NVIDIA GeForce RTX 4090"]]
    page.reload()
    settle(page)
    expect(page.get_by_label("Paste a log")).to_have_value("")
