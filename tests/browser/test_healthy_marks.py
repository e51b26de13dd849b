from playwright.sync_api import expect

from ingest.store.database import Store
from roofwatch.lab.user_data.user_catalog import stored_catalog
from tests.browser.pages import agree, choose, press, press_fold, settle, stored
from tests.logs import ROOT, timings

BASED_ON_MARK = "is based on this machine's runs marked as healthy"


def test_a_run_is_marked_as_healthy_and_the_mark_is_taken_back(server, visit):
    server.start().push((ROOT / "sample_logs" / "llama-cpp-ubatch-1.log").read_bytes(), device="M2 Max CPU")
    page = visit(f"{server.url}/run")
    settle(page)
    press_fold(page, "Mark as healthy for this machine")
    press(page, "Mark this run")
    agree(page, "Mark", "are compared with the speeds in")
    expect(page.get_by_text(BASED_ON_MARK).filter(visible=True).first).to_be_visible()
    press_fold(page, "add or remove a mark")
    press(page, "Remove the mark")
    agree(page, "Remove")
    expect(page.get_by_text(BASED_ON_MARK)).to_have_count(0)


def test_a_mark_follows_a_correction_made_in_the_page(server, visit, roofwatch, store_path):
    server.start().push(timings(decode_tps=160), model="Llama-3-8B", quant="Q4_K_M", device="RTX 4090")
    roofwatch("healthy", stored(roofwatch, "log_id")[0][0])
    assert stored_catalog(Store(store_path)).healthy[0].baselines
    page = visit(f"{server.url}/run")
    press_fold(page, "Correct what ran")
    choose(page, "In findings and comparisons", "Exclude")
    page.get_by_role("button", name="Save the correction").click()
    expect(page.get_by_text("Saved the correction.")).to_be_visible()
    assert stored_catalog(Store(store_path)).healthy[0].baselines == ()
