"""What people do in the pages, from start to end."""

import json
import re

import pytest
from playwright.sync_api import expect

from ingest.store.database import Store
from tests.browser.pages import add_button, agree, choose, press, save_view, settle, shared_link
from tests.estimator.test_model_files import LLAMA_1B
from tests.histories import rows, table
from tests.logs import MI60_LOG, SAMPLES, add_every_sample, timings

PAGES = (
    "",
    "check",
    "run",
    "logs",
    "history",
    "compare",
    "sweeps",
    "serving",
    "kernels",
    "estimate",
    "catalog",
)
MI60_VERDICT = re.compile(r"Slow \(\d+ of \d+ measurements judged\).*1\.5% of its ceiling")
HOSTILE = "![x](/fetched.png) <img src=/fetched.png> **b** | =1"


def requests_of(page):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    return addresses


def test_logs_of_three_formats_go_in_get_their_flag_and_outlast_a_restart(server, visit):
    page = visit(f"{server.start().url}/check")
    settle(page)
    logs = [MI60_LOG, SAMPLES / "executorch-qnn-before.log", SAMPLES / "rotary-embedding-ascend.txt"]
    page.locator("input[type=file]").first.set_input_files(logs)
    expect(page.get_by_text("ascend.txt")).to_be_visible()
    settle(page)
    add_button(page).click()
    question = page.get_by_test_id("stForm").filter(has_text=MI60_LOG.name)
    for label, answer in (("Model", "Llama-3-70B"), ("Quantisation", "Q6_K"), ("Device", "MI60")):
        choose(page, label, answer, within=question)
    question.get_by_label("Device count").fill("2")
    question.get_by_role("button", name="Save").click()
    expect(page.get_by_text(MI60_VERDICT)).to_be_visible()

    server.kill()
    page = visit(server.start().url)
    for figures in (
        "4.84 tokens/s, 1.5% of its ceiling",
        "against 52.9 in decode",
        "between 1,024 and 4,091",
    ):
        expect(page.get_by_text(figures).first).to_be_visible()


def test_a_link_restores_a_comparison_and_a_pinned_one_keeps_it(server, visit, roofwatch, tmp_path):
    def ingest(label, rate, **columns):
        path = table(tmp_path / f"{rate}.csv", rows([rate] * 5, **columns))
        roofwatch("ingest", path, "--label", label)

    ingest("before", 150)
    ingest("after", 120)
    page = visit(f"{server.start().url}/compare")
    settle(page)
    for side, label in (("Base", "label before"), ("New", "label after")):
        choose(page, side, label)
        settle(page)
    live, pinned = shared_link(page), shared_link(page, pinned=True)
    expect(visit(live).locator("td", has_text=re.compile(r"^-2[0-9.]+% to -1[0-9.]+%$"))).to_be_attached()

    ingest("after", 40, device="T4")
    expect(visit(live).get_by_text("1 slower; 1 on the new side only.")).to_be_visible()
    page = visit(pinned)
    expect(page.get_by_text("1 slower.")).to_be_visible()
    expect(page.locator("td", has_text=re.compile(r"^-2[0-9.]+% to -1[0-9.]+%$"))).to_be_attached()

    roofwatch("delete", "150.csv", "--yes")
    expect(visit(live).get_by_text("which is not stored")).to_be_visible()


def test_every_page_empty_and_with_the_samples_and_every_report(server, visit, tmp_path):
    server.start()
    page = visit(server.url)
    for name in PAGES:
        page.goto(f"{server.url}/{name}")
        settle(page)
    page.goto(server.url)
    press(page, "Load the samples")
    expect(page.get_by_text("1.5% of its ceiling")).to_be_visible()
    for name in (
        "",
        "run",
        "serving",
        "kernels",
        "compare?base=commit:demo013&new=commit:demo014",
        "sweeps",
        "history",
        "estimate",
        "estimate?find=devices",
    ):
        page.goto(f"{server.url}/{name}")
        settle(page)
        expect(page.locator(".vega-embed svg").first).to_be_visible()
        press(page, "Share")
        with page.expect_download() as download:
            page.get_by_role("button", name="HTML report").click()
        assert "<svg" in download.value.path().read_text(encoding="utf-8")
    page.goto(server.url)
    press(page, "Remove the samples")
    agree(page, "Remove")
    expect(page.get_by_text("Nothing is stored yet")).to_be_visible()


def test_a_report_opens_from_disk_with_charts_and_no_request(visit, roofwatch, store_path, tmp_path):
    add_every_sample(Store(store_path))
    roofwatch("report", "-o", tmp_path / "report.html")
    page = visit("about:blank")
    asked = requests_of(page)
    page.goto((tmp_path / "report.html").as_uri(), wait_until="networkidle")
    expect(page.locator("figure svg").first).to_be_visible()
    assert asked == [(tmp_path / "report.html").as_uri()]


def test_names_stay_text_in_every_page(server, visit):
    server.start().push(timings(20, 50) * 4, name=HOSTILE, model=HOSTILE, device=HOSTILE, label=HOSTILE)
    page = visit("about:blank")
    asked = requests_of(page)
    for name in ("", "run", "serving", "history", "logs"):
        page.goto(f"{server.url}/{name}")
        settle(page)
        expect(page.get_by_text("![x](/fetched.png)").first).to_be_attached()
    assert all(address.startswith((server.url, "data:", "blob:")) for address in asked)
    assert not any(address.endswith("/fetched.png") for address in asked)


def test_a_token_guards_changes_and_whole_logs(server, visit):
    server.start(ROOFWATCH_TOKEN="open sesame")
    assert "need this server's token" in server.output
    link = server.push(f"a private prompt\n{timings()}", {"Authorization": "Bearer open sesame"}).json()[
        "link"
    ]
    page = visit(link.replace("/?", "/logs?"))
    settle(page)
    expect(page.get_by_text("Enter it in the sidebar").first).to_be_attached()
    assert "private prompt" not in page.content()
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    page.get_by_role("textbox", name="Token").fill("open sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_text("a private prompt")).to_be_visible()
    press(page, "Delete 1 log")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No log is stored yet")).to_be_visible()


def test_a_model_from_a_file_is_estimated_and_saved_for_a_link(server, visit, tmp_path):
    (tmp_path / "Mine.json").write_text(json.dumps(LLAMA_1B))
    page = visit(f"{server.start().url}/estimate")
    settle(page)
    press(page, "From a file")
    page.locator("input[type=file]").set_input_files(tmp_path / "Mine.json")
    expect(page.get_by_text("1.24 B parameters")).to_be_visible()
    expect(visit(page.url).get_by_text("which is not stored")).to_be_visible()
    page.locator("h1").click()
    press(page, "Save")
    expect(page.get_by_text("A link cannot hold a file")).to_have_count(0)
    expect(visit(shared_link(page)).get_by_text("1.24 B parameters")).to_be_visible()


def test_a_page_is_drawn_while_a_writer_holds_the_store(with_samples, visit, store_path):
    settle(visit(with_samples.url))  # the server has read the store once
    with Store(store_path).locked():
        page = visit(with_samples.url)
        expect(page.get_by_text("The store is busy, so")).to_be_attached()
        expect(page.get_by_text("1.5% of its ceiling")).to_be_visible()
        page.goto(f"{with_samples.url}/history")
        expect(page.get_by_text("and commit b6999")).to_be_visible()


@pytest.fixture
def with_samples(server, store_path):
    add_every_sample(Store(store_path))
    return server.start()


def test_a_cell_opens_its_history_and_the_view_can_be_saved(with_samples, visit):
    page = visit(with_samples.url)
    settle(page)
    page.locator(".vega-embed text", has_text="▼silent").first.click(force=True)
    expect(page).to_have_url(re.compile("/history.*metric=decode_tps"))
    settle(page)
    page.get_by_text("Draw 2 other machines too").click()
    expect(page.locator(".vega-embed text", has_text="demo-phone-2")).to_be_visible()
    settle(page)
    save_view(page, "The big one")
    expect(page.get_by_text("Saved the view")).to_be_visible()
    other = visit(f"{with_samples.url}/logs")
    other.get_by_role("link", name="The big one").click()
    expect(other).to_have_url(re.compile("/history.*machines=all"))
