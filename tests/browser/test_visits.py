"""What a visit remembers from page to page."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pages import agree, choose, follow, press_fold, save_view, settle, unlock
from tests.logs import CAPTURES, SAMPLES, request, timings

TOKEN = {"Authorization": "Bearer open sesame"}


def filter_by_label(page, label):
    press_fold(page, "Filters")
    choose(page, "Label", label)


def test_the_token_the_view_behind_back_and_a_choice_under_a_filter(server, visit):
    server.start(ROOFWATCH_TOKEN="open sesame")
    for label, rate in (("quick", 4000), ("slow", 130)):
        log = "".join(request(task, rate + task) for task in range(3))
        server.push(log, TOKEN, name=f"{label}.log", label=label, model=label)
    for name in ("rotary-embedding-ascend.txt", "attention-chunked-sweep.txt"):
        server.push((SAMPLES / name).read_bytes(), TOKEN, name=name, label=name[:6])

    page = visit(f"{server.url}/estimate?model=Llama-3-70B&device=rtx-4090&depth=2048")
    unlock(page)
    follow(page, "Catalog")
    expect(page.get_by_role("button", name="Save device")).to_be_visible()
    page.go_back()
    expect(page).to_have_url(re.compile("estimate.*Llama-3-70B.*depth=2048"))
    expect(page.get_by_label("Depth (tokens)")).to_have_value("2048")

    follow(page, "Overview")
    filter_by_label(page, "slow")
    expect(page).to_have_url(re.compile("label=slow"))
    settle(page)
    press_fold(page, "about as slow as decode")
    follow(page, "Open the run")
    expect(page).to_have_url(re.compile("/run"))
    page.go_back()
    expect(page).to_have_url(f"{server.url}/?label=slow")
    settle(page)

    save_view(page, "Mine")
    expect(page.get_by_text("Saved the view Mine")).to_be_visible()
    page.keyboard.press("Escape")
    for title, picker, item, label in (
        ("Kernels", "Benchmark or profile", "rotary", "attent"),
        ("Serving", "Set-up", "slow", "quick"),
    ):
        follow(page, title)
        box = page.get_by_role("combobox", name=re.compile(f"{picker}$"))
        for option in (label, item):  # one of them is the default, which no address holds
            choose(page, picker, option)
            settle(page)
        filter_by_label(page, label)
        expect(box).to_have_value(re.compile(label))
        expect(page.get_by_text("deleted or renamed")).to_have_count(0)
        settle(page)

    save_view(page, "Mine")
    agree(page, "Replace", saying="Mine is already a view of Overview")
    expect(page.get_by_role("link", name="Mine")).to_have_attribute("href", re.compile("serving"))


def test_servers_stay_apart_cache_hits_count_and_any_request_can_be_opened(server, visit):
    server.start().push((CAPTURES / "llama-server-slots-b9222.log").read_bytes(), name="real.log")
    for name, rate, count in (("long.log", 4000, 400), ("short.log", 1000, 2)):
        server.push("".join(request(task, rate) for task in range(count)), name=name)
    page = visit(f"{server.url}/serving")
    expect(page.get_by_text("400 requests in 1 log")).to_be_visible()
    settle(page)
    press_fold(page, "Filters")
    choose(page, "Log", "real.log")
    expect(
        page.get_by_text("12 requests in 1 log. 8 reused cached prompt tokens. 3 ran beside")
    ).to_be_visible()
    expect(page.get_by_text(re.compile("end to end .*; prefill 585 ms"))).to_be_visible()

    follow(page, re.compile("Run$"))
    choose(page, "Log", "long.log")
    expect(page.get_by_text("300 nearest of this log's 400 runs")).to_be_visible()
    page.get_by_label("Go to line").fill("1998")
    page.keyboard.press("Enter")
    expect(page.get_by_role("combobox", name="Run", exact=True)).to_have_value(re.compile("Line 1,998"))


def test_a_short_table_is_text_with_links_and_a_fold_stays_with_its_card(server, visit):
    name = '<a href="/elsewhere">x</a>&amp;.log'
    server.start().push(
        timings(decode_tps=20), name=name, model="Llama-3-8B", quant="Q4_K_M", device="RTX 4090"
    )
    server.push(timings(decode_tps=5), name="l4.log", model="Llama-3-8B", quant="Q4_K_M", device="L4")
    page = visit(f"{server.url}/logs")
    row = page.get_by_role("row").filter(has=page.get_by_role("cell", name=name, exact=True))
    with page.expect_popup() as opened:
        row.get_by_role("link").click()
    expect(opened.value).to_have_url(re.compile(r"/logs\?log="))
    expect(opened.value.get_by_text("What was read")).to_be_visible()

    follow(page, "Overview")
    first, second = (
        page.get_by_test_id("stExpander").filter(has_text=f"{d}: Decode") for d in ("L4", "RTX 4090")
    )
    for part in (
        second.locator("summary").first,
        second.get_by_text("Evidence"),
        first.locator("summary").first,
    ):
        part.click()
        settle(page)
    expect(second.get_by_text("eval time").first).to_be_visible()
    expect(first.get_by_text("Evidence")).to_be_visible()
    expect(first.get_by_text("eval time")).to_have_count(0)


def test_filters_that_were_closed_open_when_a_link_brings_others(server, visit):
    server.start()
    for label in ("one", "other"):
        server.push(timings(prompt=len(label)), label=label)
    page = visit(f"{server.url}/?label=one")
    labels = page.get_by_role("combobox", name=re.compile("Label$"))
    choose(page, "Label", "other")
    expect(page).to_have_url(re.compile("label=other"))
    settle(page)
    page.get_by_text("Filters").click()
    expect(labels).to_be_hidden()
    settle(page)
    page.go_back()
    expect(page).to_have_url(f"{server.url}/?label=one")
    expect(labels).to_be_visible()


def test_a_first_filter_keeps_the_focus_and_a_closed_form_what_was_typed(server, visit):
    server.start().push(timings(), label="one")
    page = visit(server.url)
    settle(page)
    press_fold(page, "Filters")
    labels = page.get_by_role("combobox", name=re.compile("Label$"))
    labels.click()
    page.get_by_role("option", name="one").click()
    expect(page).to_have_url(re.compile("label=one"))
    settle(page)
    expect(labels).to_be_focused()

    page.goto(f"{server.url}/run")
    press_fold(page, "Correct what ran")
    page.get_by_role("textbox", name="Commit").fill("abc1234")
    for _ in range(2):
        press_fold(page, "Correct what ran")
    expect(page.get_by_role("textbox", name="Commit")).to_have_value("abc1234")


@pytest.mark.parametrize("width_px", [390, 1400])
def test_a_toast_leaves_the_share_button_free(server, visit, width_px):
    """A toast stays for as long as the pointer is on it."""
    server.start().push(timings())
    page = visit(server.url, viewport={"width": width_px, "height": 800})
    settle(page)
    share = page.get_by_role("button", name="Share").bounding_box()
    save_view(page, "Mine")
    toast = page.get_by_test_id("stToast")
    expect(toast).to_be_in_viewport(ratio=1)
    assert toast.bounding_box()["y"] > share["y"] + share["height"]
