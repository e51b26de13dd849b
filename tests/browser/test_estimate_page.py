"""What the Estimate page says of what cannot run, and its plans on a phone."""

from playwright.sync_api import expect

from tests.browser.pages import press_fold, settle

PHONE = {"viewport": {"width": 390, "height": 2400}}


def test_what_does_not_fit_gets_no_speed(server, visit):
    address = f"{server.start().url}/estimate?model=Qwen3-32B&device=rtx-5090&depth=131072&cache_type=q4_0"
    page = visit(f"{address}&flash_attention=off")
    settle(page)
    expect(page.get_by_text("Does not fit", exact=False).first).to_be_visible()
    expect(page.get_by_text("llama.cpp refuses a q4_0 V cache")).to_be_visible()
    expect(page.get_by_text("tokens/s")).to_have_count(0)
    expect(visit(address).get_by_text("tokens/s in decode")).to_be_visible()


def test_a_cards_memory_cannot_be_taken_for_system_ram(server, visit):
    address = f"{server.start().url}/estimate?find=models&device="
    page = visit(f"{address}rtx-3060-12gb")
    press_fold(page, "Filters and settings")
    page.get_by_label("VRAM of one card (GB)").fill("64")
    page.keyboard.press("Enter")
    expect(page.get_by_text("System RAM does not count")).to_be_visible()
    settle(page)
    expect(page.get_by_text("The largest current one")).to_have_count(0)
    expect(visit(f"{address}apple-m4-pro-20c&memory_gb=24").get_by_text("with 24 GB runs")).to_be_visible()


def test_a_plans_speed_and_name_are_on_a_phones_screen(server, visit):
    query = "find=devices&model=gpt-oss-120b&min_tps=170&max_devices=1"  # few enough rows for a plain table
    page = visit(f"{server.start().url}/estimate?{query}", **PHONE)
    settle(page)
    speed, name = (page.locator(".plain-table tr:nth-child(1) td").nth(at) for at in (0, 1))
    expect(page.locator(".plain-table th").first).to_have_text("Tokens/s")
    assert float(speed.inner_text()) >= 170
    expect(speed).to_be_in_viewport(ratio=1)
    expect(name).to_be_in_viewport(ratio=1)


def test_the_page_says_whether_drafting_pays(server, visit):
    page = visit(
        f"{server.start().url}/estimate?model=Qwen3.5-27B&device=rtx-3090&draft=mtp&acceptance_percent=90"
    )
    expect(page.get_by_text("Drafting pays:")).to_be_in_viewport()
    acceptance = page.get_by_role("spinbutton", name="Acceptance (%)")
    expect(acceptance).to_have_value("90")
    acceptance.fill("0")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Drafting does not pay:")).to_be_visible()
