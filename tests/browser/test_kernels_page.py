"""What people do in the Kernels page."""

import gzip
import re

from playwright.sync_api import expect

from tests.browser.pages import choose, press_fold, settle
from tests.logs import CAPTURES


def test_each_benchmark_keeps_its_own_finding_and_any_two_go_side_by_side(server, visit, roofwatch):
    for name in ("same-test-first", "same-test-later", "size-ids-1k"):
        roofwatch("ingest", CAPTURES / f"kernels-{name}.txt")
    page = visit(f"{server.start().url}/kernels")
    settle(page)
    headline = page.locator("strong").filter(has_text="the faster one changes")
    choose(page, "Benchmark or profile", "same-test-first")
    settle(page)  # until then, the old headline may stand beside the new
    expect(headline).to_contain_text("between 256 and 1,024")

    choose(page, "Compare with", "same-test-later")
    expect(page.get_by_text("Speed-up over kernels-same-test-first.txt: numpy")).to_be_visible()

    press_fold(page, "Filters", exact=True)
    choose(page, "Log", "size-ids-1k")
    expect(headline.filter(has_text="between 2 and 1,000")).to_be_visible()
    settle(page)
    expect(page.get_by_text("deleted or renamed")).to_have_count(0)


def test_a_trace_is_shown_on_its_roofline_and_beside_another(server, visit, roofwatch, tmp_path):
    trace = CAPTURES / "torch-cpu-decoder-block.json.gz"
    slower = tmp_path / "slower.json"
    slower.write_bytes(gzip.decompress(trace.read_bytes()).replace(b'"dur": 14.', b'"dur": 19.'))
    roofwatch("ingest", trace, slower, "--device", "Ryzen 9 7950X")
    page = visit(f"{server.start().url}/kernels")
    settle(page)
    choose(page, "Benchmark or profile", "slower.json")
    expect(page.get_by_text("loses the most time: 883 µs")).to_be_visible()
    expect(page.get_by_text("On the roofline of AMD Ryzen 9 7950X", exact=True)).to_be_visible()
    choose(page, "Compare with", "decoder-block")
    expect(page.get_by_text(re.compile("aten::silu.* adds the most, 5.00 µs"))).to_be_visible()
    settle(page)
