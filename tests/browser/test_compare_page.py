"""The Compare and Best settings pages, on constructed results."""

from playwright.sync_api import expect

from tests.browser.pages import settle
from tests.histories import around, rows, table
from tests.lab.test_gate_evidence import FAULTS, LOAD_BASE, LOAD_NEW


def test_a_phone_can_tell_the_charts_rows_apart(server, visit, roofwatch, tmp_path):
    machines = [f"benchmark-rack-in-the-basement-{number}" for number in range(3)]
    for label, rate in (("a", 100), ("b", 80)):
        results = [rows(around(rate), machine=machine) for machine in machines]
        roofwatch("ingest", table(tmp_path / f"{label}.csv", *results), "--label", label)
    page = visit(
        f"{server.start().url}/compare?base=label:a&new=label:b", viewport={"width": 390, "height": 1600}
    )
    for machine in machines:
        name = page.locator(".role-axis-label").get_by_text(machine, exact=True)
        expect(name).to_be_in_viewport(ratio=1)


def test_the_headline_says_what_failed_and_what_is_missing(server, visit, roofwatch, tmp_path):
    roofwatch("ingest", LOAD_BASE, table(tmp_path / "runs.csv", rows(around(100))), "--label", "a")
    roofwatch("ingest", LOAD_NEW, "--label", "b")
    page = visit(f"{server.start().url}/compare?base=label:a&new=label:b")
    headline = "5 unclear; 75% of a load test's requests failed; 1 missing from the new side."
    expect(page.get_by_text(headline)).to_be_visible()


def test_a_longer_prompt_changes_the_best_command(server, visit, roofwatch):
    roofwatch("ingest", FAULTS / "made-sweep-two-prompt-lengths.md")
    page = visit(f"{server.start().url}/sweeps")
    command = page.get_by_text("llama-server -m MODEL.gguf")
    expect(command).to_contain_text("-fa on")
    settle(page)
    page.get_by_label("Prompt (tokens)").fill("8192")
    page.keyboard.press("Enter")
    expect(page.get_by_text("roughly 2.60 s")).to_be_visible()
    expect(command).to_contain_text("-ub 1024")
