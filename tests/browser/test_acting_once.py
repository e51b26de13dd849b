"""A form acts once, closes, and touches only what it showed, whatever is stored meanwhile. The logs are constructed."""

from playwright.sync_api import expect

from tests.browser.pages import choose, press, press_fold, settle, stored
from tests.histories import around, nightly, table
from tests.logs import ON_RTX_4090, timings


def dropping(machine, day, rate):
    return nightly([*around(100, day), *around(rate, 30 - day)], machine=machine)


def statuses(roofwatch):
    return {one["machine"]: one["status"] for one in roofwatch("changes", "--json").json["changes"]}


def test_triage_closes_and_marks_only_the_series_that_it_listed(server, visit, roofwatch, tmp_path):
    roofwatch("ingest", table(tmp_path / "lab.csv", dropping("one", 20, 70), dropping("two", 12, 80)))
    page = visit(f"{server.start().url}/history")
    menu = page.get_by_test_id("stPopoverBody")
    settle(page)
    press(page, "Triage")
    expect(menu).to_contain_text("-30%")
    menu.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Marked 1 series as accepted.")).to_be_visible()
    settle(page)
    expect(menu).to_have_count(0)
    assert statuses(roofwatch) == {"one": "accepted", "two": "open"}

    press(page, "Triage")
    expect(menu).to_contain_text("-20%")
    roofwatch("ingest", table(tmp_path / "late.csv", dropping("three", 12, 50)))
    menu.get_by_text("noise", exact=True).click()
    menu.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Marked 1 series as noise.")).to_be_visible()
    settle(page)
    assert statuses(roofwatch) == {"one": "accepted", "two": "noise", "three": "open"}

    press(page, "Triage")
    expect(menu).to_contain_text("-50%")


def test_a_button_whose_subject_has_changed_does_nothing_and_says_so(server, visit, roofwatch, tmp_path):
    roofwatch("ingest", table(tmp_path / "lab.csv", nightly(around(100, 12))))
    run_id = stored(roofwatch, "run_id")[3][0]
    page = visit(f"{server.start().url}/history?metric=decode_tps&run={run_id}")
    settle(page)
    roofwatch("edit", run_id, "--exclude")
    expect(visit(page.url).get_by_role("button", name="Include this run")).to_be_visible()
    page.get_by_role("button", name="Exclude this run").click()
    expect(page.get_by_text("Nothing was saved, as the page had changed")).to_be_visible()
    assert stored(roofwatch, "excluded")[3] == [True]
    page.get_by_role("button", name="Include this run").click()
    expect(page.get_by_text("Included the run.")).to_be_visible()
    assert stored(roofwatch, "excluded")[3] == [False]


def test_a_correction_keeps_to_its_runs_while_the_log_grows_and_then_closes(
    server, visit, roofwatch, tmp_path
):
    log = tmp_path / "growing.log"
    log.write_text("".join(timings(4000 + step) for step in range(6)))
    roofwatch("ingest", log, *ON_RTX_4090)
    page = visit(f"{server.start().url}/logs?log={stored(roofwatch, 'log_id')[0][0]}")
    press_fold(page, "Correct what ran")
    form = page.get_by_test_id("stForm").filter(has_text="Fill in only")
    form.get_by_role("textbox", name="Label").fill("warm")
    form.get_by_text("Line 1: prefill").click()
    log.write_text(log.read_text() + timings(3000))
    roofwatch("ingest", log)
    press(page, "Save the correction")
    expect(page.get_by_text("Saved the correction.")).to_be_visible()
    assert stored(roofwatch, "label") == [[None], *[["warm"]] * 5, [None]]
    expect(form).to_have_count(0)


def test_a_second_press_forgets_no_second_alias(server, visit, roofwatch):
    for name in ("bench-1", "bench-2"):
        roofwatch("alias", "device", name, "RTX 4090")
    page = visit(f"{server.start().url}/catalog?tab=Aliases")
    choose(page, "Alias to forget", "bench-1")
    press(page, "Forget alias")
    page.get_by_role("dialog").get_by_role("button", name="Forget", exact=True).click()
    expect(page.get_by_text("Forgot bench-1.")).to_be_visible()
    settle(page)
    press(page, "Forget alias")
    expect(page.get_by_text("Choose one first.")).to_be_visible()
    assert "bench-2" in roofwatch("alias").out
