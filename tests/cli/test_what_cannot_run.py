"""What does not fit, or what the runtime refuses, says so first and gets no speed."""

import pytest

from estimator import estimate

QWEN = ("estimate", "--model", "Qwen3-32B", "--quant", "Q4_K_M", "--device", "RTX 5090")
LONG = (*QWEN, "--depth", 131_072, "--cache-type", "q4_0")


@pytest.mark.parametrize("form", [(), ("--markdown",)])
def test_scores_without_flash_attention_do_not_fit(roofwatch, form):
    said = " ".join(roofwatch(*LONG, "--no-flash-attention", *form).out.split())
    assert said.index("Does not fit") < said.index("llama.cpp refuses") < said.index("Context too long")
    assert "tokens/s" not in said


def test_json_keeps_its_keys_and_gives_no_expected_speed(roofwatch):
    refused = roofwatch(*LONG, "--no-flash-attention", "--concurrency", 4, "--json").json
    runs = roofwatch(*LONG, "--json").json
    assert (refused.keys(), refused["decode"].keys()) == (runs.keys(), runs["decode"].keys())
    assert (refused["can_run"], refused["memory"]["fits"]) == (False, False)
    assert {refused["ttft_ms"], refused["load"], refused["decode"]["expected_tps"]} == {None}
    assert not any("Expected" in line for line in refused["decode"]["arithmetic"])
    assert (runs["can_run"], runs["memory"]["fits"], runs["decode"]["expected_tps"] > 0) == (True, True, True)


def test_only_the_devices_that_can_run_it_get_a_speed(roofwatch):
    lines = roofwatch(*QWEN, "--device", "T4", "--explain").out.splitlines()
    assert [line.split()[:2] for line in lines if line.startswith(" Decode ")] == [["Decode", "NVIDIA"]]
    assert not any("T4" in line for line in lines if line.startswith((" Decode", " Prefill")))
    assert any(line.startswith("Does not fit") and "T4" in line for line in lines)


@pytest.mark.parametrize(
    ("quant", "settings", "can_run"),
    [
        ("Q4_K_M", {"value_cache_type": "q8_0", "flash_attention": False}, False),
        ("Q4_K_M", {"value_cache_type": "q8_0"}, True),
        ("Q4_K_M", {"key_cache_type": "q8_0", "flash_attention": False}, True),
        ("Q4_K_M", {"key_cache_type": "fp8"}, False),
        ("F16", {"key_cache_type": "fp8"}, True),
        ("FP8", {"value_cache_type": "fp8", "flash_attention": False}, True),
        ("Q4_K_M", {"kv_cache": False, "prompt_tokens": 65_536}, False),  # 34 GB of logits
    ],
)
def test_what_can_run(quant, settings, can_run):
    assert estimate("Llama-3.1-8B", quant, "RTX 4090", **settings).can_run == can_run


@pytest.mark.parametrize(("device", "labels"), [("M4 Pro 24GB", ["May not fit"]), ("M4 Pro 48GB", [])])
def test_the_system_needs_some_of_shared_memory(device, labels):
    assert [each.label for each in estimate("Qwen3-32B", "Q5_K_M", device).obstacles] == labels


def test_a_plan_offers_nothing_that_its_runtime_refuses(roofwatch):
    flags = ("plan", "--device", "RTX 4090", "--json", "--cache-type")
    assert not roofwatch(*flags, "fp8", "--runtime", "llama.cpp").json["options"]
    assert roofwatch(*flags, "fp8", "--runtime", "vllm").json["options"]


@pytest.mark.parametrize(("depth", "labels"), [(55_000, ["May not fit"]), (30_000, [])])
def test_a_server_takes_only_its_share_of_the_memory(depth, labels):
    estimated = estimate("Llama-3.1-8B", "BF16", "RTX 4090", runtime="vllm", depth=depth, concurrency=4)
    assert [each.label for each in estimated.obstacles] == labels
