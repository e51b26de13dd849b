"""A server under load: what must hold of any load, and the fit against published load tests."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import Device, EstimateError, estimate
from estimator.fitting.loads import load_tests, refit_servers
from estimator.server_steps import shipped_factors
from estimator.serving.load import Request, predict_loads

CARD = Device(id="card", name="Card", kind="gpu", memory_gb=80, bandwidth_gb_s=2000, fp16_tflops=300)


def load(model="Llama-3-8B", quant="BF16", device=CARD, **settings):
    return estimate(model, quant, device, **{"runtime": "vllm", "concurrency": 64} | settings).load


def test_the_shipped_factors_are_the_fit_and_hold_on_unseen_gpus():
    factors, accuracy = refit_servers()
    assert factors == pytest.approx(shipped_factors(), rel=0.05)
    assert accuracy["closed"].median_error < 0.2


def test_no_published_load_test_beats_its_ceiling():
    for test in load_tests():
        request = Request(test.prompt_tokens, test.generated_tokens)
        assert test.output_tps < predict_loads(test.deployment, request, test.concurrency)[0].ceiling_tps


def test_one_clients_ceiling_is_that_of_its_decode():
    estimated = estimate("Llama-3-8B", "BF16", CARD, concurrency=1, prompt_tokens=8, generated_tokens=500)
    assert estimated.load.ceiling_tps == pytest.approx(estimated.decode.ceiling_tps, rel=0.01)


def test_clients_beyond_the_cache_wait_and_a_narrower_cache_holds_more():
    long = {"prompt_tokens": 31_000, "generated_tokens": 2000}
    full, fuller = load(**long), load(**long, concurrency=128)
    room_gb = 0.9 * 80 * 2**30 / 1e9 - 16.06 - 1.67
    assert (full.batch, full.limited_by) == (int(room_gb / (32_000 * 131_072 / 1e9)), "kv cache")
    assert (fuller.expected_tps, fuller.tpot_ms) == (full.expected_tps, full.tpot_ms)
    assert fuller.ttft_ms > 2 * full.ttft_ms
    assert load(**long, key_cache_type="fp8", value_cache_type="fp8").batch == 2 * full.batch


def test_a_tensor_split_gains_more_over_a_fast_link():
    linked = CARD.model_copy(update={"link_gb_s": 450})
    over_pcie, over_link = (load("Llama-3-70B", device=one, device_count=4) for one in (CARD, linked))
    assert over_link.expected_tps > 1.3 * over_pcie.expected_tps


@pytest.mark.parametrize(("quant", "peak"), [("FP8", "fp8_tflops"), ("NVFP4", "fp4_tflops")])
def test_narrow_arithmetic_needs_the_hardware_for_it(quant, peak):
    without, native = (
        load(quant=quant, device=one, prompt_tokens=4000)
        for one in (CARD, CARD.model_copy(update={peak: 600}))
    )
    assert native.ceiling_tps > 1.4 * without.ceiling_tps
    assert native.expected_tps > 1.2 * without.expected_tps


def test_a_bad_concurrency_is_named():
    with pytest.raises(EstimateError, match="concurrency is 0"):
        load(concurrency=0)


@given(
    st.sampled_from(["Llama-3-8B", "gpt-oss-20b", "Qwen3.5-9B", "DeepSeek-V2-Lite"]),
    st.sampled_from(["vllm", "llama.cpp"]),
    st.integers(1, 5000),
    st.integers(1, 20_000),
    st.integers(2, 4000),
)
def test_the_figures_keep_their_order_and_obey_littles_law(model, runtime, clients, prompt, generated):
    one = load(model, runtime=runtime, concurrency=clients, prompt_tokens=prompt, generated_tokens=generated)
    assert (
        0 < one.alarm_tps < one.expected_low_tps < one.expected_tps < one.expected_high_tps <= one.ceiling_tps
    )
    request_s = (one.ttft_ms + (generated - 1) * one.tpot_ms) / 1000
    assert one.expected_tps / generated * request_s == pytest.approx(clients)
