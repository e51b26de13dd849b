"""Every FLOP and byte of models small enough to work by hand, and the lines drawn around a speed."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimator import Device, Model, estimate
from estimator.calibration.baseline import Baseline
from estimator.calibration.coefficients import shipped
from estimator.layers import Attention, Mixture, Mlp, Recurrent
from estimator.memory import memory_needed
from estimator.plan import plan_for
from estimator.roofline import Roofline, roofline
from estimator.speeds import predict
from estimator.workload import Workload, count

CARD = Device(id="card", name="Card", kind="gpu", memory_gb=24, bandwidth_gb_s=1000, fp16_tflops=100)
HOST = Device(id="host", name="Host", kind="cpu", bandwidth_gb_s=50, fp32_tflops=1)
MLP = Mlp(count=2, width=16)
MIXTURE = Mixture(count=2, experts=4, active=2, width=16, shared_width=6)


def attention(**changes):
    return Attention(**{"count": 2, "heads": 2, "kv_heads": 1, "head_dim": 4} | changes)


def tiny(*kinds):
    return Model(name="Tiny", layers=2, hidden=8, vocab=10, layer_kinds=kinds or (attention(), MLP))


def deployed(model, device=CARD, **settings):
    return estimate(model, "F16", device, **settings).deployment


def work(model, prompt_tokens):
    operators = estimate(model, "F16", CARD, prompt_tokens=prompt_tokens).prefill.operators
    return {one.name: (round(one.flops), round(one.bytes)) for one in operators}


def test_each_operator_of_a_dense_model():
    rows = 2 * 3  # layers × tokens

    def linear(inputs, outputs):
        return rows * 2 * inputs * outputs, 2 * (2 * inputs * outputs + rows * (inputs + outputs))

    assert work(tiny(), 3) == {
        "RMSNorm": (2 * rows * 8 * 4, 2 * rows * 8 * 2 * 2),
        "QKV projection": linear(8, 8 + 4 + 4),
        "RoPE": (rows * 12 * 3, rows * 12 * 2 * 2),
        "Attention": (2 * (1 + 2 + 3) * 2 * 2 * 8, rows * (8 + 8 + 4 + 4) * 2),
        "Output projection": linear(8, 8),
        **dict.fromkeys(("MLP gate", "MLP up", "MLP down"), linear(8, 16)),
        "Activation": (rows * 16 * 5, rows * 16 * 3 * 2),
        "Residual adds": (2 * rows * 8, 2 * rows * 8 * 3 * 2),
        "Final norm": (8 * 4, 8 * 2 * 2),
        "LM head": (2 * 8 * 10, 2 * (8 * 10 + 8 + 10)),
    }


def test_the_operators_of_experts_and_of_a_recurrent_layer():
    mamba = Recurrent(
        kind="mamba2", count=1, key_heads=1, value_heads=2, key_dim=3, value_dim=4, conv_kernel=4
    )
    one_token = work(tiny(attention(count=1), mamba, MIXTURE), 1)
    matrices, channels = 2 * 2 * 3, 2 * 3 + 2 * 4  # layers × active experts × 3
    assert one_token["Experts"] == (matrices * 2 * 8 * 16, matrices * 2 * (8 * 16 + 8 + 16))
    assert one_token["Activation"] == (2 * (2 * 16 + 6) * 5, 2 * (2 * 16 + 6) * 3 * 2)
    assert one_token["Convolution"] == (channels * 2 * 4, channels * 2 * 2)
    assert one_token["Recurrent state"] == (24 * 5, 2 * 4 * (24 + 3 * channels))


def test_operators_hold_all_the_weights_of_the_matrices_and_count_their_layers():
    operators = {one.name: one for one in plan_for(deployed(tiny(attention(), MIXTURE))).operators}
    assert (operators["Experts"].weights, operators["Router"].weights) == (2 * 4 * 3 * 8 * 16, 2 * 8 * 4)
    assert [operators[name].layers for name in ("RMSNorm", "Experts", "LM head")] == [2, 2, 0]


def test_counts_cover_all_sequences_and_weigh_layers_by_the_most_common_attention():
    wide = attention(count=1, heads=4, kv_heads=2)
    counts = count(tiny(wide, attention(), MLP), Workload.of("decode", 1, 9, 3, 2025), 1)
    assert (counts.rows, counts.pairs, counts.keys) == (3, 3 * 10 * (2 + 2), 3 * 10 * (2 + 2))


@pytest.mark.parametrize(("memory_s", "is_memory_bound"), [(1.1, True), (0.9, False)])
def test_a_phase_is_bound_by_what_binds_most_of_its_time(memory_s, is_memory_bound):
    compute, memory = np.array([[1], [0.0]]), np.array([[0], [memory_s]])
    limit = Roofline(np.ones(1), compute, memory, np.maximum(compute, memory), np.ones(1))
    assert limit.memory_bound == is_memory_bound


def test_only_a_prompt_skips_the_layers_that_write_no_cache():
    model = tiny(attention(count=1), attention(count=1, shares_cache=True), MLP)
    one = estimate(model, "F16", CARD, prompt_tokens=1, generated_tokens=1)
    flops = [
        next(op.flops for op in phase.operators if op.name == "MLP up") for phase in (one.prefill, one.decode)
    ]
    # The second layer has 512 of the 1,120 weights.
    assert flops == pytest.approx([2 * 2 * 8 * 16 * (1 - 512 / 1120), 2 * 2 * 8 * 16])


@given(st.sampled_from([1, 4]), st.integers(1, 6), st.integers(0, 30), st.integers(1, 3), st.integers(0, 20))
def test_attention_counts_are_the_sums_over_tokens_and_passes(batch, passes, depth, sequences, window):
    phase, tokens = "decode" if batch == 1 else "prefill", batch * passes
    counts = count(
        tiny(attention(window=window), MLP), Workload.of(phase, tokens, depth, sequences, 2025), batch
    )
    pairs = sum(min(depth + token, window or math.inf) for token in range(1, tokens + 1))
    keys = sum(min(depth + batch * done, (window or math.inf) + batch - 1) for done in range(1, passes + 1))
    assert (counts.pairs, counts.states) == (2 * sequences * pairs, sequences * passes)
    if batch == 1 or not 0 < depth + 1 < window:  # a prompt that crosses the window's edge has only a bound
        assert counts.keys == 2 * sequences * keys


def test_an_indexer_scores_every_token_and_attention_only_the_best():
    sparse = tiny(attention(top_k=4, index_heads=3, index_dim=5), MLP)
    counts = count(sparse, Workload.of("decode", 1, 9, 1, 2025), 1)
    assert (counts.pairs * 32, counts.keys * 8) == (2 * (4 * 32 + 10 * 2 * 3 * 5), 2 * (4 * 8 + 10 * 5))


def test_without_a_cache_decode_is_a_prompt_for_each_token():
    uncached = Workload("decode", *np.array([[3.0], [10], [1], [2025]]), kv_cache=False)
    counts = count(tiny(), uncached, 4)
    assert (counts.passes, counts.rows, counts.head_rows) == (3, 11 + 12 + 13, 11 + 12 + 13)


@pytest.mark.parametrize(("tokens", "busy"), [(4, 1), (5, 2), (40, 3)])
def test_a_layer_split_keeps_one_device_busy_for_each_micro_batch(tokens, busy):
    workload = Workload.of("prefill", tokens, 0, 1, 2025)
    one, three = (
        roofline(plan_for(deployed(tiny(), micro_batch=4, device_count=n)), workload) for n in (1, 3)
    )
    for times in ("compute_s", "memory_s", "operator_s"):
        assert getattr(one, times) / getattr(three, times) == pytest.approx(busy)


@pytest.mark.parametrize(
    ("model", "context", "settings", "values"),
    [
        (tiny(), 10, {}, 4 * 8 + 3 * 16),
        (tiny(attention(), MIXTURE), 10, {}, 4 * 8 + 3 * 2 * 16),
        (tiny(), 100, {}, 4 * 8 + 100),
        (tiny(), 100, {"flash_attention": False}, 4 * 8 + 100 + 2 * 100),
        (tiny().model_copy(update={"vocab": 1000}), 10, {}, 8 + 1000),
        (tiny().model_copy(update={"vocab": 1000}), 10, {"device_count": 3}, 8 + 1000 + 2 * (4 * 8 + 3 * 16)),
    ],
)
def test_the_work_buffer_is_as_large_as_the_widest_step(model, context, settings, values):
    memory = memory_needed(deployed(model, micro_batch=7, **settings), context)
    assert round(memory.buffers_gb * 1e9) == 7 * values * 4 + 0.4e9 * settings.get("device_count", 1)


def test_without_a_cache_the_buffer_holds_every_token_and_an_indexer_keeps_a_key_for_each():
    uncached = memory_needed(deployed(tiny(), HOST), 10, sequences=3, kv_cache=False)
    sparse = memory_needed(
        deployed(tiny(attention(index_heads=1, index_dim=5), MLP), HOST, micro_batch=1), 10, 3
    )
    assert round(uncached.buffers_gb * 1e9) == 30 * 80 * 4
    assert round(sparse.buffers_gb * 1e9) == 80 * 4 + 30 * 2 * 5 * 2


def test_a_layer_on_the_host_takes_its_weights_and_its_cache_along():
    whole, half = (memory_needed(deployed(tiny(), cpu_layers=layers, host=HOST), 100) for layers in (0, 1))
    weights, cache = 2 * (8 * 16 + 8 * 8 + 3 * 8 * 16), 100 * 2 * 4 * 2
    moved_gb = (whole.weights_gb - half.weights_gb, whole.kv_cache_gb - half.kv_cache_gb, half.host_gb)
    assert [round(gb * 1e9) for gb in moved_gb] == [weights, cache, weights + cache]
    assert (whole.fits, half.fits) == (True, True)


@pytest.mark.parametrize(
    ("gib", "fits", "note"), [(10.4, False, "No: 11.3 GB stay"), (10.6, True, "has 11.3 GB free")]
)
def test_the_ffn_weights_must_fit_on_the_host(gib, fits, note):
    # 32 × 3 × 4,096 × 14,336 × 2 bytes are 10.5 GiB.
    memory = memory_needed(
        deployed("Llama-3-8B", cpu_ffn_layers=32, host=HOST.model_copy(update={"memory_gb": gib})), 0
    )
    assert (memory.fits, note in memory.note, memory.capacity_gb) == (fits, True, 24 * 2**30 / 1e9)


# With 8,192 tokens, Llama-3-8B takes 16.58 GiB at F16; without its input embedding and buffers, 14.98.
@pytest.mark.parametrize(
    ("gib", "cards", "fits"),
    [
        (14.9, 1, False),
        (15.1, 1, None),
        (16.5, 1, None),
        (16.7, 1, True),
        (4.9, 3, False),
        (6, 3, True),
        (None, 1, None),
    ],
)
def test_whether_it_fits_on_cards(gib, cards, fits):
    card = CARD.model_copy(update={"memory_gb": gib})
    memory = memory_needed(deployed("Llama-3-8B", card, device_count=cards), 8192)
    assert memory.fits is fits
    assert ("lacks 1.8 GB" in memory.note) == (gib == 14.9)


@pytest.mark.parametrize(
    ("gib", "measured", "fits"), [(15.9, False, False), (32, False, None), (32, True, True)]
)
def test_shared_memory_is_only_known_to_suffice_where_it_was_measured(gib, measured, fits):
    cpu = HOST.model_copy(update={"memory_gb": gib, "measured": measured})
    assert memory_needed(deployed("Llama-3-8B", cpu), 8192).fits is fits


def test_only_a_prompt_under_64_tokens_is_allowed_8_ms_more(monkeypatch):
    deployment = deployed("Llama-3-8B", "rtx-4090")

    def alarm_s():
        workloads = (("prefill", 63), ("prefill", 64), ("decode", 63))
        return np.concatenate([n / predict(deployment, phase, n).alarm_tps for phase, n in workloads])

    allowed_s = alarm_s()
    monkeypatch.setattr("estimator.speeds.ONE_OFF_S", 0)
    assert allowed_s - alarm_s() == pytest.approx([0.008, 0, 0])


def with_healthy_run(deployment, tps, half_width=0.0):
    run = Baseline(
        deployment=deployment,
        phase="decode",
        tokens=128,
        depth=0,
        sequences=1,
        tps=tps,
        half_width=half_width,
    )
    return shipped().with_baselines((run,))


@pytest.mark.parametrize(
    ("device", "share", "half_width", "width", "alarm"),
    [
        ("rtx-4090", 0.95, 0, 0.04, 0.12 + 2 * 0.04),
        ("rtx-4090", 0.95, 0.07, 0.07, 0.12 + 2 * 0.07),
        ("SM8650", 0.95, 0, 0.1, 0.12 + 2 * 0.1),
        ("rtx-4090", 0.2, 0, 0.04, 2 * 0.04),  # itself too slow, so it gets no margin
    ],
)
def test_a_machines_own_healthy_run_sets_its_range_and_alarm_line(device, share, half_width, width, alarm):
    deployment = estimate(
        "Llama-3.2-3B", "Q4_0", device, backend="cpu" if device == "SM8650" else None
    ).deployment
    tps = share * predict(deployment, "decode", 128).expected_tps[0]
    own = predict(deployment, "decode", 128, calibration=with_healthy_run(deployment, tps, half_width))
    lines = np.concatenate([own.alarm_tps, own.expected_low_tps, own.expected_tps, own.expected_high_tps])
    assert np.log(lines / tps) == pytest.approx([-alarm, -width, 0, width], abs=1e-6)


def test_a_healthy_run_of_another_model_counts_by_its_correlation():
    marked, other = (deployed(name, "rtx-4090") for name in ("Llama-3-8B", "Qwen3-8B"))
    calibration = with_healthy_run(marked, 0.9 * predict(marked, "decode", 128).expected_tps[0])
    published, own = (predict(other, "decode", 128, calibration=each) for each in (None, calibration))
    assert own.expected_tps / published.expected_tps == pytest.approx(0.9**0.65)
    for line, least in (("expected_low_tps", 0.04), ("alarm_tps", 0.2)):
        before, after = (np.log(each.expected_tps / getattr(each, line)) for each in (published, own))
        assert after**2 == pytest.approx(least**2 + (1 - 0.65**2) * before**2)
