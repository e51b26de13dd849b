"""llama.cpp's newest weight types, and the devices whose figures makers' tables gave."""

import pytest

from estimator import estimate
from estimator.catalog import Catalog
from estimator.vocabulary.quants import quant_in_name
from tests.logs import ROOT


@pytest.mark.parametrize(("name", "gib"), [("Q1_0", 1.07), ("Q2_0", 2.15), ("F8_E4M3", 8.79)])
def test_the_size_of_8_billion_weights(name, gib):
    """Blocks of 128 in 18 bytes and of 64 in 18; a byte each, with 1.24 billion in the vocabulary at two."""
    assert estimate("Qwen3-8B", name, "RTX 4090").memory.weights_gb == pytest.approx(
        gib * 2**30 / 1e9, rel=0.01
    )
    assert quant_in_name(f"Qwen3-8B-{name}.gguf") == name


def test_llama_benchs_rows_in_them_are_judged(roofwatch):
    """The table is constructed."""
    table = ROOT / "tests" / "fixtures" / "faults" / "llama-bench-f8-rpk.log"
    runs = roofwatch("check", table, "--device", "RTX 4090", "--json").json["runs"]
    assert [(run["model"], run["quant"], bool(run["decode"])) for run in runs] == [
        ("Qwen3-8B", quant, True) for quant in ("F8_E4M3", "Q2_0", "Q1_0")
    ]


def test_a_laptops_peaks_are_those_of_its_rating():
    """AI TOPS are sparse FP4, which is four times dense INT8."""
    find = Catalog.bundled().find_device
    assert [4 * find(f"RTX {name} Laptop").require().int8_tops for name in (5050, 5060)] == [440, 572]


def test_an_orin_nx_may_be_in_super_mode():
    peaks = {device.fp16_tflops for device in Catalog.bundled().find_device("Orin NX 16GB").candidates}
    assert peaks == {15, 19.2}
