"""What `roofwatch estimate` says."""

import re

import pytest

LLAMA = ("estimate", "--model=Llama-2-7B", "--quant=Q4_0")


def test_a_layers_time_and_each_operators_share_of_it_add_up(roofwatch):
    decode = roofwatch(*LLAMA, "--device=T4", "--json").json["decode"]
    in_layers = [operator for operator in decode["operators"] if operator["layers"]]
    assert sum(operator["layer_share"] for operator in in_layers) == pytest.approx(1)
    assert sum(operator["layer_ms"] for operator in in_layers) == pytest.approx(decode["layer_ms"])


def test_times_take_units_that_suit_and_assumptions_are_said_once(roofwatch):
    text = roofwatch(*LLAMA, "--device=RTX 4090", "--device=T4", "--cache-type=q8_0").out
    assert text.startswith("Llama-2-7B Q4_0 is fastest on")
    assert re.search(r"the mean layer takes [0-9.]+ µs", text)
    assert "0.0000" not in text
    assert "Settings: q8_0 K cache, q8_0 V cache." in text
    assert text.count("Flash attention is taken to be on") == 1


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        (("--device=M4 Max", "--backend=cuda"), "needs hardware from NVIDIA"),
        (("--device=H200", "--prompt-tokens=131072"), "made for a context of 4,096 tokens"),
        (("--device=T4", "--sequences=64"), "Does not fit"),
    ],
)
def test_what_cannot_run_is_said(roofwatch, flags, warning):
    assert warning in roofwatch(*LLAMA, *flags).out
    assert warning in roofwatch(*LLAMA, *flags, "--json").json["warnings"][0]


def test_a_server_under_load_leads_with_its_throughput(roofwatch):
    flags = ("estimate", "--model=Qwen3-32B", "--quant=FP8", "--device=H100 SXM", "--concurrency=32")
    tps = roofwatch(*flags, "--json").json["load"]["expected_tps"]
    assert f"about {tps:,.0f} tokens/s for 32 clients" in roofwatch(*flags).out.splitlines()[0]
