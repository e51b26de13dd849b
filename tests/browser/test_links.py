"""Addresses: each opens its view, and a change of question keeps its subject."""

import re

from playwright.sync_api import expect

from ingest.store.database import Store
from tests.browser.pages import settle
from tests.logs import add_every_sample


def test_every_link_opens_its_view(server, visit, roofwatch, store_path):
    def first(query):
        return roofwatch("sql", query, "--json").json["rows"][0]

    add_every_sample(Store(store_path))
    run, log, line = first("SELECT run_id, log_id, line FROM runs WHERE model = 'Llama-3-70B'")
    (later,) = first("SELECT run_id FROM runs WHERE commit = 'b8224' AND prefill_tps > 0")
    (kernel,) = first("SELECT kernel_id FROM kernels JOIN logs USING (log_id) WHERE logs.name LIKE 'rotary%'")
    page = visit(server.start().url)
    for link, title, text in (
        (f"?log={log}&since=2020-01-01&as_of=2100-01-01T00:00:00", "Overview", "1 run of 1 set-up"),
        (f"run?run={run}", "Run", "1.5% of its ceiling"),
        ("serving?runtime=llama.cpp", "Serving", "requests in 1 log"),
        (f"kernels?kernel={kernel}", "Kernels", "between 1,024 and 4,091"),
        ("compare?base=commit:b6441&new=commit:b6999&min_change=4%25&metric=decode_tps", "Compare", "slower"),
        (f"history?order=commit&metric=prefill_tps&run={later}", "History", "b8224.jsonl"),
        ("estimate?model=Llama-3-70B&quant=Q6_K&device=mi60&device_count=2", "Estimate", "MI60"),
        (f"logs?log={log}&line={line}", "Logs", "prompt eval time"),
        ("check", "Check or add logs", "Stores the files"),
        ("catalog", "Catalog", "Add or correct a device"),
    ):
        page.goto(f"{server.url}/{link}")
        expect(page.locator("h1")).to_have_text(title)
        expect(page.get_by_test_id("stMain").get_by_text(text).first).to_be_attached()
        settle(page)
        expect(page.get_by_text("deleted or renamed")).to_have_count(0)


def test_the_estimate_page_keeps_its_model_from_question_to_question(server, visit):
    page = visit(f"{server.start().url}/history")
    settle(page)
    page.get_by_role("link", name="Estimate").click()
    expect(page.get_by_text("is fastest on")).to_be_visible()  # an empty filter is no choice of devices
    page.goto(f"{server.url}/estimate?model=Llama-3-70B")
    for question, answer in (("Which device?", "can run Llama-3-70B"), ("How fast?", "Llama-3-70B Q4_K_M")):
        settle(page)
        page.get_by_text(question).click()
        expect(page.get_by_text(answer).first).to_be_visible()
        settle(page)
        depth = re.compile(r"^(Context|Depth) \(tokens\)$")
        shown = page.get_by_role("spinbutton", name=depth).input_value()
        expect(visit(page.url).get_by_role("spinbutton", name=depth)).to_have_value(shown)


def test_a_link_gives_the_command_for_a_card_and_its_ram(server, visit):
    page = visit(
        f"{server.start().url}/estimate?find=split&model=gpt-oss-120b&device=rtx-3060-12gb&ram_gb=64"
    )
    expect(page.get_by_text(re.compile(r"llama-server -m .* -ncmoe \d+")).first).to_be_visible()
    settle(page)
    page.get_by_role("spinbutton", name="RAM (GB)", exact=True).fill("16")
    page.keyboard.press("Enter")
    expect(page.get_by_text("with 16 GB of RAM cannot hold gpt-oss-120b")).to_be_visible()
