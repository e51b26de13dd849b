"""Replies, links and commands reach the clipboard, on this machine and on a team's server without TLS."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.pages import TEAM_HOST, paste, press, settle
from tests.histories import around, bench
from tests.logs import timings

MODEL = "mine-->é</style>%41"


def clipboard(page, server):
    """Only a page on a secure origin may read it."""
    page.context.grant_permissions(["clipboard-read"], origin=server.url)
    with page.context.new_page() as reader:
        reader.goto(f"{server.url}/_stcore/health")
        return reader.evaluate("navigator.clipboard.readText()")


@pytest.mark.parametrize("host", ["127.0.0.1", TEAM_HOST])
def test_what_is_shown_reaches_the_clipboard(server, visit, roofwatch, tmp_path, host):
    threads = [{"samples_ts": around(rate), "n_threads": count} for count, rate in ((4, 90), (8, 125))]
    roofwatch("ingest", bench(tmp_path / "threads.jsonl", *threads))
    site = server.start(ROOFWATCH_HOSTS=TEAM_HOST).url.replace("127.0.0.1", host)
    page = visit(f"{site}/check")
    menu = page.get_by_test_id("stPopoverBody")
    assert page.evaluate("'clipboard' in navigator") == (host != TEAM_HOST)

    paste(page, f"# roofwatch: model={MODEL}\n{timings()}")
    page.get_by_role("button", name="Copy as reply").click()
    expect(menu.locator("code")).to_contain_text("Not judged")
    expect(page.get_by_role("button", name=re.compile("Copy as reply.*Copied"))).to_be_visible()
    reply = clipboard(page, server)
    assert (reply.strip(), "é" in reply) == (menu.locator("code").text_content().strip(), True)

    page.goto(f"{site}/sweeps?prompt_tokens=900")
    settle(page)
    press(page, "Copy")
    assert "-t 8" in clipboard(page, server)
    press(page, "Share")
    press(page, "Copy link")
    expect(menu.get_by_role("button", name=re.compile("Copy link.*Copied"))).to_be_visible()
    live = clipboard(page, server)
    assert live.startswith(f"{site}/sweeps?")
    assert "prompt_tokens=900" in live
    assert "as_of" not in live
    menu.get_by_text("Pinned", exact=True).click()
    expect(menu.locator("code")).to_contain_text("as_of=")
    settle(page)
    menu.get_by_role("button", name="Copy link").press("Enter")
    assert clipboard(page, server) == menu.locator("code").inner_text()
