"""A form says what it will touch, acts once, and keeps what was typed when it fails."""

import json

from playwright.sync_api import expect

from tests.browser.pages import agree, choose, press, press_fold, settle, stored
from tests.estimator.test_model_files import LLAMA_1B
from tests.logs import timings

OWN_CARD = ("--kind=gpu", "--bandwidth-gb-s=900", "--fp16-tflops=150")


def type_only(within, label, text):
    """With no Enter, and no click on an option."""
    box = within.get_by_role("combobox", name=label, exact=True)
    box.click()
    box.press_sequentially(text)


def test_answers_and_corrections_reach_only_the_chosen_runs(server, visit, roofwatch):
    pushed = server.start().push(timings(4.8, 7.1) + "And the small one:\n" + timings(900, 45))
    page = visit(pushed.json()["link"].replace("/?", "/logs?").replace("/logs", "/run"))
    question = page.get_by_test_id("stForm").filter(has_text="What ran in")
    expect(question.get_by_role("checkbox", name="Line 1: prefill 4.80")).to_be_checked()
    expect(question.get_by_role("checkbox", name="Line 4: prefill 900")).not_to_be_checked()
    settle(page)
    type_only(question, "Model", "Llama-3-70B")
    page.keyboard.press("Tab")
    type_only(question, "Device", "MI60")
    question.locator("button", has_text="Save").click()
    expect(page.get_by_text("So far: Llama-3-70B on")).to_be_visible()
    assert stored(roofwatch, "model, device") == [["Llama-3-70B", "MI60"], [None, None]]

    press_fold(page, "Correct what ran")
    form = page.get_by_test_id("stForm").filter(has_text="Fill in only")
    choose(page, "Model", "Llama-3-8B", within=form)
    choose(page, "Host memory", "DDR5-6000 x2", within=form)
    form.get_by_label("Time", exact=True).fill("yesterday")
    form.get_by_text("Line 4: prefill 900").click()
    press(page, "Save the correction")
    expect(form.get_by_text("'yesterday' is not a date")).to_be_visible()
    expect(form.get_by_role("combobox", name="Model")).to_have_value("Llama-3-8B")
    form.get_by_label("Time", exact=True).fill("")
    press(page, "Save the correction")
    assert stored(roofwatch, "model") == [["Llama-3-70B"], [None]]
    agree(page, "Save", saying="Llama-3-8B replaces Llama-3-70B in 1 measurement")
    assert stored(roofwatch, "model, host_memory") == [["Llama-3-8B", "DDR5-6000 x2"]] * 2


def test_the_catalog_asks_before_it_replaces_or_removes(server, visit, roofwatch, tmp_path):
    for name in ("card-a", "card-b"):
        roofwatch("devices", "--save", name, *OWN_CARD)
    roofwatch("alias", "device", "bench-7", "card-a")
    server.start().push(timings(), model="Llama-3-8B", quant="Q4_K_M", device="bench-7")
    page = visit(f"{server.url}/catalog")
    settle(page)
    page.get_by_label("Id", exact=True).fill("p4")
    for label, figure in (("Bandwidth (GB/s)", "30"), ("FP32 (TFLOP/s)", "1")):
        page.get_by_label(label, exact=True).fill(figure)
    press(page, "Save device")
    press(page, "Cancel")
    expect(page.get_by_label("Id", exact=True)).to_have_value("p4")
    press(page, "Save device")
    agree(page, "Replace", saying="Tesla P4")
    device = roofwatch("devices", "p4", "--json").json["devices"][0]
    assert (device["name"], device["memory_gb"], device["int8_tops"]) == ("p4", None, None)

    choose(page, "Your own devices", "card-a")
    page.get_by_role("button", name="Remove device").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("1 run will lose")
    agree(page, "Remove", saying="Its alias bench-7 goes too")
    assert [device["id"] for device in roofwatch("devices", "card-", "--json").json["devices"]] == ["card-b"]
    assert "No aliases" in roofwatch("alias").out

    page.get_by_role("tab", name="Models").click()
    (tmp_path / "config.json").write_text(json.dumps(LLAMA_1B))
    expect(page.get_by_role("button", name="Add model")).to_be_visible()
    settle(page)
    page.locator("input[type=file]").set_input_files(tmp_path / "config.json")
    page.get_by_label("Name", exact=True).fill("llama-3-8b")
    press(page, "Add model")
    agree(page, "Replace", saying="already means Llama-3-8B, with 8.03 B parameters")


def test_a_phone_is_found_by_its_name_and_its_alias_serves_every_engine(server, visit, roofwatch):
    names = {"model": "Llama-3.2-1B", "quant": "Q4_0", "device": "lab-3"}
    link = server.start().push(timings(150, 30), backend="cpu", **names).json()["link"]
    on_npu = server.push(timings(900, 40), backend="hexagon", **names).json()["link"]
    page = visit(link.replace("/?", "/logs?"))
    question = page.get_by_test_id("stForm").filter(has_text="What ran in")
    expect(question).to_be_visible()
    settle(page)
    choose(page, "Device", "OnePlus 12 · ", within=question)
    question.get_by_text("Remember what lab-3 stands for").click()
    question.get_by_role("button", name="Save").click()
    agree(page, "Remember", saying="2 stored runs with the device lab-3")
    expect(question).to_have_count(0)
    setups = {log["log_id"]: log["setups"][0] for log in roofwatch("logs", "--json").json["logs"]}
    assert ("CPU" in setups[link[-12:]], "NPU" in setups[on_npu[-12:]]) == (True, True)
