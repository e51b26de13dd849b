"""Compare, History and Triage, on constructed results."""

import csv

from playwright.sync_api import expect

from tests.browser.pages import agree, choose, press, settle
from tests.histories import around, nightly, rows, table


def test_sides_swap_with_their_values_and_the_csv_is_whole(server, visit, roofwatch, tmp_path):
    for label, quant, rate in (("a", "Q8_0", 100), ("b", "Q4_K_M", 150)):
        results = [rows(around(rate), quant=quant, tokens=tokens) for tokens in range(100, 360)]
        roofwatch("ingest", table(tmp_path / f"{label}.csv", *results), "--label", label)
    choices = "base=label:a&new=label:b&across=quant&base_quant=Q8_0&new_quant=Q4_K_M"
    page = visit(f"{server.start().url}/compare?{choices}")
    expect(page.get_by_text("260 faster.")).to_be_visible()
    settle(page)
    press(page, "swap_horiz")
    expect(page.get_by_text("260 slower.")).to_be_visible()
    expect(page.get_by_text("The first 200 of 260 rows.")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").first.click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row["Verdict"] for row in csv.DictReader(file)] == ["slower"] * 260


def test_triage_keeps_other_marks_asks_before_replacing_and_reaches_every_item(
    server, visit, roofwatch, tmp_path
):
    def dropping(machine, day, rate):
        return nightly([*around(100, day), *around(rate, 30 - day)], machine=machine)

    lesser = [dropping(f"rig-{day}", day, 70 + day) for day in range(8, 17)]
    roofwatch(
        "ingest", table(tmp_path / "lab.csv", dropping("one", 20, 50), dropping("two", 20, 55), *lesser)
    )

    def marks():
        return {
            one["machine"]: (one["status"], one["note"])
            for one in roofwatch("changes", "--json").json["changes"]
        }

    def fill_in(place, status, note):
        page.get_by_role("button", name="Triage").nth(place).click()
        menu.get_by_text(status, exact=True).click()
        menu.get_by_label("Note").fill(note)

    page = visit(f"{server.start().url}/history")
    menu = page.get_by_test_id("stPopoverBody")
    settle(page)
    fill_in(0, "noise", "A hot room")
    (step,) = roofwatch("changes", "--machine", "one", "--json").json["changes"]
    roofwatch("triage", "accepted", step["id"], "--note", "Safer kernels")
    menu.get_by_role("button", name="Save").dblclick()
    expect(page.get_by_text("Marked 1 series as noise.")).to_be_visible()
    assert (marks()["one"], marks()["two"]) == (("accepted", "Safer kernels"), ("noise", "A hot room"))

    page.reload()
    settle(page)
    press(page, "Show 2 more")
    fill_in(9, "fixed", "")
    expect(menu).to_contain_text("1 accepted (Safer kernels)")
    choose(page, "Series", "on one", within=menu)
    menu.get_by_text("Mark as").click()
    menu.get_by_role("button", name="Save").click()
    agree(page, "Replace", saying="is accepted (Safer kernels)")
    assert (marks()["one"], marks()["two"]) == (("fixed", "Safer kernels"), ("noise", "A hot room"))
