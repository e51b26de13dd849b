"""The verdict in the pages. The logs are constructed."""

from playwright.sync_api import expect

from tests.browser.pages import settle
from tests.diagnose.test_check_gate import LOW, NAMED
from tests.ingest.served import block
from tests.logs import timings

PHONE = {"width": 390, "height": 1400}


def test_a_low_run_has_one_headline_in_the_push_and_in_every_page(server, visit):
    pushed = server.start().push(NAMED + LOW + timings(prompt=4, reply=4) + LOW).json()
    headline, log_id = pushed["verdict"]["headline"], pushed["read"][0]["log_id"]
    assert pushed["verdict"]["status"] == "low"
    assert headline.endswith("1 of 3 runs was not judged.")
    for address in (pushed["link"], f"{server.url}/logs?log={log_id}", f"{server.url}/serving"):
        page = visit(address)
        expect(page.get_by_text(headline)).to_be_visible()
        settle(page)
    expect(visit(f"{server.url}/run").get_by_text("Below the usual range", exact=False).first).to_be_visible()


def test_on_a_phone_three_servers_of_one_file_are_told_apart(server, visit):
    cards = ("H200 SXM", "L40S", "L4")
    named = (f'# roofwatch: model=Llama-3.1-8B quant=BF16 device="{card}"\n' for card in cards)
    server.start().push("".join(line + block(1, 30) + block(16, 40) for line in named))
    page = visit(f"{server.url}/serving", viewport=PHONE)
    settle(page)
    page.get_by_role("combobox", name="Set-up").last.click()
    expect(page.get_by_role("option")).to_have_count(3)
    starts = {text.partition(" · ")[0] for text in page.get_by_role("option").all_inner_texts()}
    assert starts == {f"NVIDIA {card}" for card in cards}
