"""The roofline against counted FLOPs, arithmetic done by hand, and what must hold of any workload."""

import csv
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import Device, EstimateError, estimate
from estimator.catalog import Catalog

CATALOG = Catalog.bundled()
with (Path(__file__).parent / "fixtures" / "counted-flops.csv").open() as file:
    COUNTED = list(csv.DictReader(file))
CARD = Device(
    id="card", name="Card", kind="gpu", memory_gb=24, bandwidth_gb_s=1000, fp16_tflops=100, int8_tops=200
)
HOST = Device(id="host", name="Host", kind="cpu", bandwidth_gb_s=50, fp32_tflops=1)
LLAMA_8B_READ_GB = 2 * (8_030_261_248 - 128_256 * 4096) / 1e9  # at F16, without the input embedding
models = st.sampled_from(CATALOG.models)
devices = st.sampled_from(CATALOG.devices)
quants = st.sampled_from(["F16", "Q4_K_M", "Q8_0", "IQ2_XS", "8da4w", "fp8"])
tokens = st.integers(1, 100_000)


def llama(quant="F16", **settings):
    return estimate("Llama-3-8B", quant, CARD, **settings)


def of_kind(prediction, kind, figure="flops"):
    return sum(getattr(operator, figure) for operator in prediction.operators if operator.kind == kind)


@pytest.mark.parametrize("row", COUNTED, ids=lambda row: f"{row['model']}-{row['phase']}-{row['context']}")
def test_flops_equal_those_that_pytorch_counts(row):
    context, is_prefill = int(row["context"]), row["phase"] == "prefill"
    estimated = estimate(
        row["model"], "F16", CARD, prompt_tokens=context - (not is_prefill), generated_tokens=1
    )
    prediction = getattr(estimated, row["phase"])
    assert of_kind(prediction, "linear") == pytest.approx(int(row["linear_flops"]), rel=1e-3)
    model = estimated.deployment.model
    if all(context <= (kind.window or context) for kind in model.attention):
        causal_share = (context + 1) / (2 * context) if is_prefill else 1
        assert of_kind(prediction, "attention") == pytest.approx(
            causal_share * int(row["attention_flops"]), rel=1e-3
        )


@pytest.mark.parametrize("model", CATALOG.models, ids=lambda model: model.name)
def test_shapes_add_up_to_the_published_parameters(model):
    # Layers that share a cache have K and V matrices in the checkpoint, which are never used.
    has_unused = any(kind.shares_cache for kind in model.attention)
    assert model.counted_parameters == pytest.approx(model.parameters, rel=1e-2 if has_unused else 1e-3)


def test_a_decode_step_reads_the_weights_and_the_cache_once():
    decode = llama(prompt_tokens=8191, generated_tokens=1).decode
    cache_gb = 8192 * 32 * 2 * 8 * 128 * 2 / 1e9
    assert (decode.ceiling_tps, decode.bound) == (
        pytest.approx(1000 / (LLAMA_8B_READ_GB + cache_gb), rel=2e-3),
        "memory",
    )


def test_a_short_prompt_is_bound_by_memory_and_a_long_one_by_the_formats_peak():
    short, long = llama(prompt_tokens=18).prefill, llama().prefill
    assert (short.bound, long.bound) == ("memory", "compute")
    assert short.ceiling_tps == pytest.approx(18 * 1000 / LLAMA_8B_READ_GB, rel=0.02)
    assert (long.peak_tflops, llama("Q8_0").prefill.peak_tflops) == (100, 200)


def test_attention_gains_nothing_from_quantised_weights():
    assert of_kind(llama("Q8_0").prefill, "attention", "compute_ms") == of_kind(
        llama().prefill, "attention", "compute_ms"
    )


def test_a_layer_split_pipelines_prefill_and_only_a_tensor_split_speeds_up_decode():
    one, layers, tensors = (
        llama(prompt_tokens=4096, micro_batch=512, **split)
        for split in ({}, {"device_count": 2}, {"device_count": 2, "split": "tensor"})
    )
    assert layers.decode.ceiling_tps == one.decode.ceiling_tps
    assert layers.prefill.ceiling_tps == pytest.approx(2 * one.prefill.ceiling_tps)
    assert tensors.decode.ceiling_tps == pytest.approx(2 * one.decode.ceiling_tps)


def test_a_fixed_graph_computes_all_its_tokens():
    padded, full = llama(prompt_tokens=20, graph_tokens=128).prefill, llama(prompt_tokens=128).prefill
    assert of_kind(padded, "linear") == of_kind(full, "linear")


def test_a_batch_reads_only_the_experts_that_it_touches():
    def experts_gb(prompt_tokens):
        operators = estimate("Mixtral-8x7B", "F16", CARD, prompt_tokens=prompt_tokens).prefill.operators
        return next(operator.bytes for operator in operators if operator.name == "Experts") / 1e9

    all_gb = 32 * 8 * 3 * 4096 * 14336 * 2 / 1e9
    assert [experts_gb(1), experts_gb(4)] == pytest.approx([all_gb / 4, all_gb * 7 / 16], rel=1e-3)


def test_the_ceiling_allows_sequences_to_share_their_experts():
    one, many = (estimate("gpt-oss-20b", "MXFP4", CARD, sequences=n, prompt_tokens=1).decode for n in (1, 8))
    assert many.bytes == pytest.approx(one.bytes, rel=0.05)


def test_a_hybrid_keeps_a_fixed_state_and_a_step_reads_and_writes_it():
    estimated = estimate("Qwen3.5-27B", "F16", CARD, prompt_tokens=999, generated_tokens=1, sequences=2)
    state_bytes = 4 * 48 * (48 * 128 * 128 + 3 * (2 * 16 + 48) * 128)
    assert estimated.memory.kv_cache_gb * 1e9 == pytest.approx(2 * (state_bytes + 1000 * 16 * 2 * 1024 * 2))
    (state,) = (one for one in estimated.decode.operators if one.name == "Recurrent state")
    assert (state.bytes, state.layers) == (2 * 2 * state_bytes, 48)


def test_sparse_attention_reads_the_best_tokens_and_an_index_of_all():
    decode = estimate("DeepSeek-V3.2", "FP8", CARD, prompt_tokens=99_999, generated_tokens=1).decode
    assert of_kind(decode, "attention", "bytes") == pytest.approx(
        61 * 2 * (2048 * 576 + 100_000 * 128), rel=0.01
    )


def test_work_buffers_are_those_that_llama_cpp_reserves():
    """The captured log of build 6999 has 98.25 MiB."""
    memory = estimate("SmolLM2-135M", "Q8_0", HOST).memory
    assert memory.buffers_gb * 1e9 / 2**20 == pytest.approx(98.25, rel=0.02)
    assert memory.total_gb == pytest.approx(memory.weights_gb + memory.kv_cache_gb + memory.buffers_gb)


def test_what_stays_on_the_host_must_fit_there():
    small = HOST.model_copy(update={"memory_gb": 16})
    memory = estimate("DeepSeek-V3", "Q4_K_M", CARD, cpu_layers=61, host=small).memory
    assert (memory.fits, memory.host_gb) == (False, pytest.approx(404, rel=0.02))


def test_the_cache_follows_its_type_the_window_and_latent_attention():
    def cache_bytes(model, **settings):
        return (
            estimate(
                model, "F16", CARD, prompt_tokens=9999, generated_tokens=1, **settings
            ).memory.kv_cache_gb
            * 1e9
        )

    plain = 10_000 * 32 * 2 * 1024 * 2
    assert cache_bytes("Llama-3-8B") == pytest.approx(plain)
    assert cache_bytes("Llama-3-8B", key_cache_type="q8_0", value_cache_type="q8_0") == pytest.approx(
        plain * 8.5 / 16
    )
    assert cache_bytes("Llama-3-8B", sequences=3) == pytest.approx(3 * plain)
    assert cache_bytes("gpt-oss-20b") == pytest.approx((12 * 10_000 + 12 * 128) * 2 * 512 * 2)
    assert cache_bytes("DeepSeek-V3") == pytest.approx(10_000 * 61 * (512 + 64) * 2)


def test_layers_on_the_cpu_run_at_the_hosts_pace():
    half_gb = 2 * 6_979_584_000 / 2 / 1e9
    seconds = half_gb / 50 + (LLAMA_8B_READ_GB - half_gb) / 1000
    assert llama(cpu_layers=16, host=HOST, prompt_tokens=1).decode.ceiling_tps == pytest.approx(
        1 / seconds, rel=0.01
    )


def test_a_files_real_size_wins_and_decides_whether_it_fits():
    small, large = (llama("Q4_K_M", weight_bytes=size, prompt_tokens=1) for size in (4 * 10**9, 32 * 10**9))
    assert small.decode.ceiling_tps == pytest.approx(8 * large.decode.ceiling_tps, rel=0.01)
    assert (small.memory.fits, large.memory.fits) == (True, False)


@pytest.mark.parametrize("field", ["prompt_tokens", "generated_tokens", "depth", "sequences", "device_count"])
def test_a_bad_size_is_named(field):
    with pytest.raises(EstimateError, match=field):
        llama(**{field: -1})


@given(models, quants, devices, tokens)
def test_more_bandwidth_is_never_slower(model, quant, device, prompt_tokens):
    faster = device.model_copy(update={"bandwidth_gb_s": 1.5 * device.bandwidth_gb_s})
    slow, fast = (estimate(model, quant, one, prompt_tokens=prompt_tokens) for one in (device, faster))
    for before, after in ((slow.prefill, fast.prefill), (slow.decode, fast.decode)):
        assert after.ceiling_tps >= before.ceiling_tps
        assert after.expected_tps >= before.expected_tps


@given(models, quants, devices, tokens, tokens)
def test_more_depth_is_never_faster_and_the_figures_keep_their_order(
    model, quant, device, prompt_tokens, depth
):
    shallow, deep = (
        estimate(model, quant, device, prompt_tokens=prompt_tokens, depth=one) for one in (0, depth)
    )
    for before, after in ((shallow.prefill, deep.prefill), (shallow.decode, deep.decode)):
        assert after.ceiling_tps <= before.ceiling_tps * (1 + 1e-9)
        assert after.expected_tps <= before.expected_tps * (1 + 1e-9)
        assert 0 < after.alarm_tps < after.expected_low_tps < after.expected_tps < after.expected_high_tps
        assert after.expected_high_tps <= after.ceiling_tps


def test_the_ceiling_that_the_docs_work_by_hand():
    text = (Path(__file__).parents[2] / "docs" / "estimator.md").read_text(encoding="utf-8")
    worked = text.partition("### One ceiling by hand")[2].partition("\n## ")[0]
    rows_gb = [float(size) for size in re.findall(r"\| ([0-9.]+) \|\n", worked)]
    decode = estimate("Llama-3-8B", "F16", "RTX 4090", prompt_tokens=8191, generated_tokens=1).decode
    assert sum(rows_gb) == pytest.approx(decode.bytes / 1e9, rel=2e-3)
    assert float(re.search(r"ceiling is ([0-9.]+)", worked)[1]) == pytest.approx(decode.ceiling_tps, rel=2e-3)


def test_without_a_cache_every_token_gets_logits_and_decode_repeats_the_pass():
    cached, uncached = (llama(prompt_tokens=100, generated_tokens=1, kv_cache=flag) for flag in (True, False))
    assert uncached.prefill.flops - cached.prefill.flops == pytest.approx(99 * 2 * 4096 * 128_256, rel=1e-3)
    assert uncached.decode.flops == llama(prompt_tokens=101, kv_cache=False).prefill.flops
    assert uncached.memory.kv_cache_gb == 0
