"""What is missing is asked for once, where it is missed, and in the form's own words."""

import json

from playwright.sync_api import expect

from tests.browser.pages import choose, press, settle, stored
from tests.estimator.test_model_files import LLAMA_1B
from tests.logs import SAMPLES, timings

LOAD_TEST = """============ Serving Benchmark Result ============
Successful requests:                     {requests}
Maximum request concurrency:             {clients}
Benchmark duration (s):                  50.00
Total input tokens:                      {input_tokens}
Total generated tokens:                  {output_tokens}
Output token throughput (tok/s):         {output_tps}
Mean TTFT (ms):                          80.00
Mean TPOT (ms):                          16.00
==================================================
"""


def questions(page):
    return page.get_by_test_id("stForm").filter(has_text="Not listed?")


def test_the_kernels_page_takes_the_device_that_it_asks_for(server, visit, roofwatch):
    roofwatch("ingest", SAMPLES / "attention-chunked-sweep.txt")
    page = visit(f"{server.start().url}/kernels")
    expect(page.get_by_text("Name the device").first).to_be_visible()
    settle(page)
    choose(page, "Device", "Arc A770", within=questions(page))
    press(page, "Save")
    expect(page.get_by_text("Name the device")).to_have_count(0)
    assert all("A770" in device for (device,) in stored(roofwatch, "device", "kernels"))


def test_one_form_names_the_constructed_load_tests_of_five_logs(server, visit, roofwatch):
    server.start()
    for clients in (1, 2, 4, 8, 16):
        sizes = {"requests": 12, "input_tokens": 12288, "output_tokens": 3072}
        sizes = {name: size * clients for name, size in sizes.items()}
        server.push(
            LOAD_TEST.format(clients=clients, output_tps=61.44 * clients, **sizes), name=f"{clients}.log"
        )
    page = visit(f"{server.url}/serving")
    settle(page)
    for label, answer in (("Model", "Qwen3-32B"), ("Quantisation", "FP8"), ("Device", "H100 SXM")):
        choose(page, label, answer, within=questions(page))
    page.get_by_role("combobox", name="Also applies to").click()
    page.get_by_role("option", name="Select all").click()
    page.keyboard.press("Escape")
    press(page, "Save")
    expect(questions(page)).to_have_count(0)
    assert stored(roofwatch, "model", "loads") == [["Qwen3-32B"]] * 5


def test_runs_with_no_model_share_a_form_and_other_logs_stay_unless_chosen(server, visit, roofwatch):
    server.start()
    links = [
        server.push(timings(decode_tps=rate), quant="Q4_K_M", device=device).json()["link"]
        for device, rate in (("RTX 4090", 125), ("RTX 3090", 100), ("L4", 40), ("T4", 35))
    ]
    page = visit(f"{server.url}/?" + "&".join(link.partition("?")[2] for link in links[:3]))
    settle(page)
    expect(questions(page)).to_have_count(1)
    choose(page, "Model", "Llama-3-8B", within=questions(page))
    press(page, "Save")
    expect(questions(page)).to_have_count(0)
    assert [model for _, model in stored(roofwatch, "device, model")] == [*["Llama-3-8B"] * 3, None]


def test_the_catalogs_forms_name_their_own_fields_and_no_model_is_called_config(
    server, visit, roofwatch, tmp_path
):
    page = visit(f"{server.start().url}/catalog")
    settle(page)
    page.get_by_label("Id", exact=True).fill("mine")
    press(page, "Save device")
    expect(
        page.get_by_text("A device needs its Bandwidth (GB/s), and one of FP32 (TFLOP/s) or")
    ).to_be_visible()
    for label, figure in (("Bandwidth (GB/s)", "0"), ("FP32 (TFLOP/s)", "1")):
        page.get_by_label(label, exact=True).fill(figure)
    press(page, "Save device")
    expect(page.get_by_text("Bandwidth (GB/s) must be above 0")).to_be_visible()

    (tmp_path / "config.json").write_text(json.dumps(LLAMA_1B))
    page.get_by_role("tab", name="Models").click()
    expect(page.get_by_role("button", name="Add model")).to_be_visible()
    page.reload()
    settle(page)
    page.locator("input[type=file]").set_input_files(tmp_path / "config.json")
    settle(page)
    press(page, "Add model")
    expect(page.get_by_text("This file does not name its model")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("Tiny")
    press(page, "Add model")
    expect(page.get_by_text("Saved Tiny.")).to_be_visible()

    page.goto(f"{server.url}/estimate")
    press(page, "From a file")
    page.locator("input[type=file]").set_input_files(tmp_path / "config.json")
    expect(page.get_by_label("Save it to the catalog as")).to_have_value("")
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_disabled()
