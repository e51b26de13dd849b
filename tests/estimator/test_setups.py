from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import EstimateError, estimate
from estimator.catalog import Catalog
from estimator.host_memory import memory_bandwidth
from estimator.misplaced import cpu_layers_matching, decode_tps_over_pcie, on_cpu
from estimator.prediction import estimate_phase

HOST = "ryzen-9-7950x"


def llama(device="rtx-4090", **settings):
    return estimate("Llama-3-8B", "Q4_0", device, **settings)


def width(prediction):
    return prediction.expected_tps / prediction.expected_low_tps


@pytest.mark.parametrize(
    ("description", "gb_s"),
    [
        ("DDR5-6000 x2", 96),
        ("ddr5 6000MHz dual channel", 96),
        ("2x32GB DDR5-6000", 96),
        ("4 x 16 GB DDR4-3200", 51.2),
        ("DDR4-3200 ×8", 204.8),
        ("DDR5-4800, 12 channels", 460.8),
        ("DDR4 3200 single-channel", 25.6),
        ("LPDDR5X-8533 128-bit", 136.5),
        ("102.4 GB/s", 102.4),
    ],
)
def test_memory_as_people_write_it(description, gb_s):
    assert memory_bandwidth(description) == pytest.approx((gb_s, gb_s), abs=0.05)


def test_memory_that_leaves_something_open_gives_a_span():
    likely, most = memory_bandwidth("DDR4 x4")
    assert likely < 4 * 25.6 < most
    assert memory_bandwidth("DDR5-4800", rated_gb_s=460.8).likely == pytest.approx(460.8)


@given(st.text("DR45LPX-x0236 bitchGB/s.", max_size=30))
def test_any_description_of_memory_gives_a_bandwidth_or_a_plain_refusal(description):
    with suppress(EstimateError):
        likely, most = memory_bandwidth(description)
        assert 0 < likely <= most * (1 + 1e-9)


def test_memory_that_cannot_be_read_is_refused_with_examples():
    with pytest.raises(EstimateError, match=r"'64 GB'.*DDR5-6000 x2"):
        llama(HOST, host_memory="64 GB")


def test_the_memory_fitted_sets_the_bandwidth_of_a_cpu_and_not_of_a_card():
    assert llama(HOST, host_memory="DDR5-4800 x1").decode.bandwidth_gb_s == 38.4
    assert llama(host_memory="DDR5-4800 x1").decode == llama().decode


def test_threads_speed_up_a_prompt_until_the_cores_run_out_and_decode_until_the_memory_does():
    one, two, three, eight, sixteen, more = (llama(HOST, threads=count) for count in (1, 2, 3, 8, 16, 32))
    assert 1.4 * one.decode.expected_tps < two.decode.expected_tps < three.decode.expected_tps
    assert sixteen.decode.expected_tps < 1.15 * eight.decode.expected_tps
    assert 1.3 * eight.prefill.expected_tps < sixteen.prefill.expected_tps == more.prefill.expected_tps
    assert llama(HOST, threads=1, prefill_threads=8).prefill.expected_tps == eight.prefill.expected_tps


def test_ffn_tensors_on_the_cpu_cost_less_than_their_whole_layers():
    whole, ffn, layers = (
        llama(host=HOST, **split).decode.expected_tps
        for split in ({}, {"cpu_ffn_layers": 16}, {"cpu_layers": 16})
    )
    assert layers < ffn < whole / 3


def test_the_expected_time_of_a_split_lies_between_the_gpus_and_the_hosts():
    gpu, split, cpu = (
        1 / each.decode.expected_tps for each in (llama(), llama(cpu_layers=16, host=HOST), llama(HOST))
    )
    assert split == pytest.approx((gpu + cpu) / 2, rel=0.25)


def test_a_prompt_on_a_split_waits_for_the_hosts_weights_once_a_micro_batch():
    whole, small, large = (
        llama(prompt_tokens=4096, **settings).prefill.expected_tps
        for settings in ({}, {"cpu_layers": 32, "micro_batch": 256}, {"cpu_layers": 32, "micro_batch": 4096})
    )
    assert 2 * small < large < whole


def test_a_split_with_no_named_host_spans_the_ordinary_desktops():
    unnamed = llama(cpu_layers=16).decode
    for memory in ("DDR4-3200 x2", "DDR5-5600 x2"):
        named = llama(cpu_layers=16, host=HOST, host_memory=memory).decode
        assert unnamed.expected_low_tps < named.expected_tps < unnamed.expected_high_tps
        assert width(named) < width(unnamed)
    assert unnamed.ceiling_tps >= llama(cpu_layers=16, host="epyc-9274f").decode.ceiling_tps
    assert any("ordinary desktop" in line for line in unnamed.assumptions)


def test_unlike_gpus_run_between_their_own_speeds_and_add_their_memory():
    slow, fast = llama("rtx-3060-12gb"), llama()
    both = llama(other_devices=(slow.deployment.device,))
    assert slow.decode.expected_tps < both.decode.expected_tps < fast.decode.expected_tps
    assert both.decode.ceiling_tps == fast.decode.ceiling_tps
    assert both.memory.capacity_gb == pytest.approx(slow.memory.capacity_gb + fast.memory.capacity_gb)


def test_a_cache_on_the_host_costs_only_at_depth():
    def slowdown(depth):
        on_gpu, on_host = (llama(depth=depth, prompt_tokens=1, cache_on_host=kept) for kept in (False, True))
        return on_gpu.decode.expected_tps / on_host.decode.expected_tps

    assert slowdown(0) < 2 < 4 < slowdown(32_768)


def test_a_slow_speed_is_matched_to_where_the_work_may_have_run():
    meant = llama(host=HOST).deployment
    split_tps = estimate_phase(llama(cpu_layers=10, host=HOST).deployment, "decode", 128).expected_tps
    assert [cpu_layers_matching(meant, tps) for tps in (150, split_tps, 1)] == [None, 10, None]
    assert estimate_phase(on_cpu(meant), "decode", 128) == estimate_phase(
        llama(HOST).deployment, "decode", 128
    )
    slowest, fastest = decode_tps_over_pcie(meant)
    assert slowest < 16 / 4.3 < fastest


def test_a_build_of_unknown_age_is_expected_to_be_recent_and_allowed_to_be_old():
    undated, recent, old = (
        estimate("Qwen2.5-1.5B", "Q4_0", "a100-sxm-80gb", year=year).decode for year in (None, 2026, 2024)
    )
    assert undated.expected_tps == recent.expected_tps
    assert undated.alarm_tps == pytest.approx(old.alarm_tps, rel=0.05)
    assert undated.alarm_tps < 0.8 * recent.alarm_tps


def test_a_few_milliseconds_lost_on_a_short_prompt_raise_no_alarm():
    prefill = estimate("Qwen2.5-0.5B", "Q4_0", "rtx-4090", prompt_tokens=18, year=2026).prefill
    assert 18 / prefill.alarm_tps > 18 / prefill.expected_low_tps + 0.008


def test_the_efficiency_cores_of_a_hybrid_cpu_add_no_speed():
    def prefill_tps(device, threads):
        return llama(device, threads=threads).prefill.expected_tps

    assert prefill_tps("core-ultra-7-265k", 15) == pytest.approx(prefill_tps("core-ultra-7-265k", 20))
    assert prefill_tps(HOST, 12) < 0.9 * prefill_tps(HOST, 16)


def test_an_integrated_gpus_ceiling_allows_for_soldered_memory():
    fitted = llama("radeon-780m", host_memory="LPDDR5X-7500 128-bit").decode
    unstated = llama("radeon-780m").decode
    assert unstated.ceiling_tps >= fitted.ceiling_tps
    assert unstated.expected_tps < fitted.expected_tps


def test_bf16_instructions_raise_an_x86_cpus_ceiling_and_not_its_expected_speed():
    device = Catalog.bundled().find_device(HOST).found
    without, with_bf16 = (
        estimate("Llama-3-8B", "BF16", each).prefill
        for each in (device.model_copy(update={"fp16_tflops": None}), device)
    )
    assert with_bf16.ceiling_tps > 1.8 * without.ceiling_tps
    assert with_bf16.expected_tps == pytest.approx(without.expected_tps)
