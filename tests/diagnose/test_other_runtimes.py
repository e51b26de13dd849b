"""Other runtimes' runs are identified and judged like the rest. Inputs are constructed."""

import pytest

from tests.ingest.constructed_runtimes import printed


@pytest.mark.parametrize(
    ("words", "name", "identity"),
    [
        ("On my M3 Max:", "mlx", ("Qwen3-8B", "4bit", "Apple M3 Max")),
        (
            "Llama 3.2 3B w4a16 on a Snapdragon X Elite:",
            "genie",
            ("Llama-3.2-3B", "w4a16", "Snapdragon X Elite NPU"),
        ),
        ("On a OnePlus 12:", "mnn-bench", ("Qwen3-0.6B", "int4", "Snapdragon 8 Gen 3 CPU")),
        ("Our board:", "rkllm", ("Qwen2.5-1.5B", "W8A8", "Rockchip RK3588 NPU")),
    ],
)
def test_a_report_needs_no_flags(checked, words, name, identity):
    run = checked(f"{words}\n\n```\n{printed(name)}```\n", "--json").json["runs"][0]
    assert (run["model"], run["quant"], run["device"]) == identity


def test_a_runtime_with_no_published_speeds_says_so(checked):
    said = " ".join(checked(printed("mlc-llm"), "--device", "RX 7900 XTX").out.split())
    assert "No speed of MLC LLM on Vulkan is among the published runs" in said
    assert "healthy" not in said
    assert "published runs" not in checked(printed("mlx"), "--device", "M3 Max").out


def test_only_llama_cpps_family_is_told_to_check_its_offload(checked):
    flags = ("--model", "Llama-2-7B", "--quant", "BF16", "--device", "RTX 3090", "--json")
    (finding,) = checked(printed("gpt-fast", "100.00", "5.25"), *flags).json["findings"]
    assert finding["rule"] == "decode-below-roofline"
    assert "offload" not in f"{finding['likely_cause']} {finding['next_step']}"


@pytest.mark.parametrize(
    ("before", "tokens", "is_flagged"),
    [("", 600, True), ("", 20, False), ("Files: ['cat.png']\n", 600, False)],
)
def test_a_short_prompt_or_an_image_is_no_slow_prefill(checked, before, tokens, is_flagged):
    rates = f"Prompt: {tokens} tokens, 30.000 tokens-per-sec\nGeneration: 100 tokens, 60.000 tokens-per-sec\n"
    flags = ("--model", "Qwen3-8B", "--quant", "4bit", "--device", "M3 Max", "--json")
    assert bool(checked(before + rates, *flags).json["findings"]) == is_flagged
