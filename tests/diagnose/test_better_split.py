"""A check of a partial offload names a better split."""

import re

import pytest

from estimator import estimate
from roofwatch import check
from tests.logs import timings

MODEL, CARD = "Qwen3-30B-A3B", "RTX 3060 12GB"


@pytest.fixture
def offload_finding(checked):
    """Of a run at its expected speed."""

    def finding(flags, model=MODEL, device=CARD, **split):
        usual = estimate(model, "Q4_K_M", device, **split)
        text = f"$ llama-cli -m model.gguf {flags}\n" + timings(
            usual.prefill.expected_tps, usual.decode.expected_tps
        )
        names = (f"--model={model}", "--quant=Q4_K_M", f"--device={device}")
        findings = checked(text, *names, "--json").json["findings"]
        return next(one for one in findings if one["rule"] == "incomplete-offload")

    return finding


@pytest.fixture
def planned_layers(roofwatch):
    def layers(depth):
        asked = (
            f"--model={MODEL}",
            f"--device={CARD}",
            "--quant=Q4_K_M",
            "--cache-type=f16",
            "--micro-batch=512",
        )
        return roofwatch("plan", *asked, f"--depth={depth}", "--json").json["options"][0]["cpu_expert_layers"]

    return layers


@pytest.mark.parametrize("context", [4096, 32768])
def test_it_is_the_split_of_a_plan_for_that_context(offload_finding, planned_layers, context):
    finding, layers = (
        offload_finding(f"-c {context} -ngl 99 -ncmoe 48", cpu_expert_layers=48),
        planned_layers(context),
    )
    before, after = (
        estimate(MODEL, "Q4_K_M", CARD, cpu_expert_layers=count).decode for count in (48, layers)
    )
    said = re.search(rf"`-ngl 999 -ncmoe {layers}` should decode ([\d.]+) times", finding["message"])
    assert float(said[1]) == pytest.approx(after.expected_tps / before.expected_tps, abs=0.06)
    assert f"room for {context:,} tokens" in finding["next_step"]
    assert (finding["severity"], "With 12 GB of VRAM" in finding["message"]) == ("info", True)


def test_whole_layers_on_the_cpu_give_way_to_experts(offload_finding, planned_layers):
    finding = offload_finding("-c 8192 -ngl 12", cpu_layers=37)
    assert f"`-ngl 999 -ncmoe {planned_layers(8192)}`" in finding["next_step"]


def test_a_gain_within_the_noise_gets_no_advice(offload_finding, planned_layers):
    layers = planned_layers(4096) + 1
    finding = offload_finding(f"-c 4096 -ngl 99 -ncmoe {layers}", cpu_expert_layers=layers)
    assert "times as fast" not in finding["message"] + finding["next_step"]


def test_a_model_that_fits_is_not_split_for_a_context_that_nobody_gave(offload_finding):
    finding = offload_finding("-ngl 30", "Qwen3-32B", "RTX 4090", cpu_layers=35)
    assert "With all of it on the GPU" in finding["next_step"]


@pytest.mark.parametrize(
    ("said", "cpu_layers", "offloaded"),
    [
        ("$ llama-cli -ngl 1", 32, "1 of 33"),
        ("$ llama-cli -ngl 20", 13, "20 of 33"),
        ("$ llama-cli --n-gpu-layers 32", 1, "32 of 33"),
        ("$ llama-cli -ngl 33", 0, None),
        ("I have 32/32 layers on the GPU.", 0, None),
        ("All 32 layers are offloaded.", 0, None),
    ],
)
def test_ngl_counts_the_output_layer_as_llama_cpp_does(said, cpu_layers, offloaded):
    """Its src/llama-model.cpp leaves n_layer + 1 - n_gpu_layers on the CPU."""
    report = check(f"{said}\n{timings()}", model="Llama-3-8B", quant="Q4_K_M", device="RTX 4090")
    split = estimate("Llama-3-8B", "Q4_K_M", "RTX 4090", cpu_layers=cpu_layers)
    assert report.runs[0].decode.expected_tps == pytest.approx(split.decode.expected_tps, rel=0.015)
    messages = " ".join(one.message for one in report.findings)
    assert re.findall(r"Only (.*?) layers", messages) == [offloaded] * bool(offloaded)
