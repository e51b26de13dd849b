"""Steps that a visitor takes in a page."""

import re

from playwright.sync_api import expect

TEAM_HOST = "team.test"  # the browser finds it on this machine, but treats it as any site on plain http
FOLDS_ARE_STILL = (
    "() => [...document.querySelectorAll('details')].every(fold => !fold.getAnimations().length)"
)


def settle(page):
    """Waits until the page's script has run to its end, and checks that it did not crash."""
    expect(page.locator("h1").or_(page.get_by_test_id("stAlert")).first).to_be_visible()
    page.wait_for_timeout(300)
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stSkeleton").filter(visible=True)).to_have_count(0)
    expect(page.get_by_test_id("stException")).to_have_count(0)
    # While a fold moves, a click can miss its button and an open list closes.
    page.wait_for_function(FOLDS_ARE_STILL)


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    settle(page)


def paste(page, text):
    page.get_by_label("Paste a log or a whole bug report").fill(text)
    page.get_by_role("button", name="Check", exact=True).click()


def unlock(page, token="open sesame"):
    page.get_by_role("textbox", name="Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Unlocked.")).to_be_visible()
    settle(page)


def follow(page, name):
    page.get_by_role("link", name=name).first.click()
    settle(page)


def press_fold(page, title, **options):
    page.get_by_text(title, **options).click()
    settle(page)


def stored(roofwatch, columns, table="runs"):
    return roofwatch("sql", f"SELECT {columns} FROM {table} ORDER BY line, 1", "--json").json["rows"]


def add_button(page):
    return page.get_by_role("button", name=re.compile(r"\bAdd$"))


def agree(page, verb, saying=""):
    """Answers the question that comes before a write, with a double click."""
    dialog = page.get_by_role("dialog").filter(has=page.get_by_role("button", name="Cancel"))
    expect(dialog).to_contain_text(saying)
    dialog.get_by_role("button", name=verb, exact=True).dblclick()
    expect(dialog).to_have_count(0)
    settle(page)


def choose(page, label, option, within=None):
    """In a searchable list."""
    box = (within or page).get_by_role("combobox", name=re.compile(rf"(^|\. ){re.escape(label)}$")).first
    box.click()
    box.fill(option)
    page.get_by_role("option").filter(has_text=option).first.click()
    box.blur()


def save_view(page, name):
    press(page, "Share")
    page.get_by_label("Save this view as").fill(name)
    page.get_by_role("button", name="Save", exact=True).click()


def shared_link(page, pinned=False):
    page.get_by_role("button", name="Share").click()
    menu = page.get_by_test_id("stPopoverBody")
    menu.get_by_text("Pinned" if pinned else "Live", exact=True).click()
    code = menu.locator("code")
    (expect(code).to_contain_text if pinned else expect(code).not_to_contain_text)("as_of=")
    link = code.inner_text()
    page.keyboard.press("Escape")
    settle(page)  # the rerun that closes the menu would also close one opened meanwhile
    return link
