"""The rules that need an operator's shape, and the arithmetic under them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.records.kinds import KERNELS
from roofwatch.diagnose.kernels.benchmarks import benchmarks_in
from roofwatch.diagnose.kernels.ceilings import ceiling_of
from roofwatch.diagnose.kernels.work import work_of
from tests.diagnose.kernels.timed import ROUND_GPU, diagnosed, found, profiled, sample, timed, unjudged

BELOW, IN_MODEL = "kernel-below-roofline", "slower-in-model"
CUBE = {"M": 10_000, "N": 10_000, "K": 10_000, "dtype": "fp16"}  # 2 TFLOP: 20 ms on the round GPU
HEADS = {"batch": 2, "heads": 8, "head_dim": 64}
BMM = "[[8, 1, 64], [8, 64, 512]]"
ALONE = timed("test_bmm", None, 0.1, {"B": 8, "M": 1, "N": 512, "K": 64})
sizes = st.integers(1, 10_000)


def point(name, params, time_ms=1):
    return benchmarks_in([timed(name, None, time_ms, params, ROUND_GPU)])[0].points[0]


@pytest.mark.parametrize(
    ("name", "params", "flops", "elements"),
    [
        ("gemm", {"M": 2, "N": 3, "K": 5}, 60, 10 + 15 + 6),
        ("sdpa", HEADS | {"seq_len": 10, "causal": "False"}, 4 * 2 * 8 * 100 * 64, 4 * 2 * 8 * 10 * 64),
        ("sdpa", HEADS | {"seq_len": 10, "causal": "True"}, 4 * 2 * 8 * 55 * 64, 4 * 2 * 8 * 10 * 64),
        (
            "paged_attention",
            HEADS | {"context_len": 10, "num_kv_heads": 1},
            4 * 2 * 8 * 10 * 64,
            2 * 128 * 18,
        ),
        ("rope", {"Query": "[4, 8, 64]", "Key": "[4, 1, 64]", "Cache": "[99, 64]"}, 3 * 2304, 2 * 2304),
        ("softmax", {"M": 4, "N": 8}, 160, 64),
        ("aten::silu", {"shapes": "[[4, 8]]"}, 160, 64),
        ("aten::mul", {"shapes": "[[8], [2, 4, 8]]"}, 64, 8 + 64 + 64),
        ("aten::cat", {"shapes": "[[[2, 8], [1, 8]]]"}, 0, 48),
        (
            "aten::_flash_attention_forward",
            {"shapes": str([[1, 10, 8, 64]] * 3)},
            4 * 8 * 100 * 64,
            4 * 8 * 640,
        ),
        ("rms_norm", {"batch_size": 2, "seq_len": 5, "hidden_size": 8}, 320, 168),
    ],
)
def test_work(name, params, flops, elements):
    work = work_of(point(name, params))
    assert (work.flops, work.elements) == (flops, elements)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("gemm", {"size": 8}),
        ("bmm", CUBE),
        ("matmul_backward", CUBE),
        ("softmax", CUBE),
        ("sdpa", {"seq_len": 8}),
    ],
)
def test_a_shape_is_never_guessed(name, params):
    assert work_of(point(name, params)) is None


@given(sizes, sizes, sizes, sizes)
def test_every_spelling_of_a_product_is_the_same_work(b, m, n, k):
    def shape(name, *inputs):
        return work_of(point(name, {"shapes": str(list(inputs))})).shape

    assert (
        shape("aten::bmm", [b, m, k], [b, k, n])
        == work_of(point("bmm", {"B": b, "M": m, "N": n, "K": k})).shape
    )
    assert shape("aten::linear", [b, m, k], [n, k], [n]) == shape("aten::mm", [b * m, k], [k, n])
    assert shape("aten::addmm", [n], [m, k], [k, n]) == (1, m, n, k)


def test_a_ceiling_is_the_longer_of_compute_and_memory():
    square, row = ceiling_of(point("gemm", CUBE, 40)), ceiling_of(point("gemm", CUBE | {"M": 1}))
    assert (square.bound, square.time_ms, square.share, square.achieved_tflops) == ("compute", 20, 0.5, 50)
    assert (row.bound, row.time_ms) == ("memory", pytest.approx(0.20004))


@pytest.mark.parametrize(("weights", "bits"), [("q4_0", 4.5), ("int4", 4)])
def test_quantised_weights_are_narrow_and_their_activations_are_not(weights, bits):
    ceiling = ceiling_of(point("gemm", CUBE | {"M": 1, "dtype": weights}))
    assert ceiling.bytes == 1e8 * bits / 8 + 2 * 20_000


def test_a_probe_that_warned_of_load_is_named_in_the_finding():
    probed = ROUND_GPU.model_copy(update={"note": "The CPU was 90% busy, so these figures are too low."})
    (finding,) = diagnosed([timed("gemm", "mine", 8, CUBE, probed)])
    assert "90% busy" in finding.caveats[0]


def test_a_matmul_far_under_its_ceiling():
    (finding,) = found(BELOW, [timed("gemm", "mine", 400, CUBE, ROUND_GPU)])
    assert "5% of its ceiling" in finding.message
    assert "5.00 of 100 TFLOP/s" in finding.message


@pytest.mark.parametrize(
    "timings",
    [
        pytest.param([timed("gemm", "mine", 190, CUBE, ROUND_GPU)], id="just over a tenth"),
        pytest.param(
            [timed("gemm", "mine", 0.05, {"M": 8, "N": 8, "K": 8}, ROUND_GPU)], id="launch overhead"
        ),
        pytest.param([timed("gemm", "cpu", 400, CUBE, ROUND_GPU)], id="ran on the host"),
        pytest.param([timed("gemm", "mine", 400, CUBE | {"dtype": "?"}, ROUND_GPU)], id="may be fp32"),
        pytest.param(
            [timed("gemm", "naive", 400, CUBE, ROUND_GPU), timed("gemm", "mine", 30, CUBE, ROUND_GPU)],
            id="only the reference",
        ),
    ],
)
def test_not_below_the_roofline(timings):
    assert not found(BELOW, timings)


@pytest.mark.parametrize(
    ("timing", "needs"),
    [
        (timed("gemm", "mine", 400, CUBE), "Name the device"),
        (timed("gemm", "mine", 400, {}, ROUND_GPU), "M, N and K"),
    ],
)
def test_what_cannot_be_judged_says_what_it_needs(timing, needs):
    assert not diagnosed([timing])
    assert [needs in gap.needs for gap in unjudged([timing])] == [True]


@pytest.mark.parametrize(
    ("name", "params", "time_ms", "fires"),
    [
        pytest.param("gemm", CUBE | {"dtype": "bf16"}, 8, True, id="2.5 times the peak"),
        pytest.param("gemm", CUBE, 17, False, id="a high clock"),
        pytest.param("gemm", CUBE | {"dtype": "fp32"}, 40, False, id="fp32 on tensor cores"),
        pytest.param("gemm", CUBE | {"dtype": "fp32"}, 8, True, id="fp32 past the tensor cores"),
        pytest.param("gemm", CUBE | {"M": 1}, 0.05, False, id="weights in the cache"),
        pytest.param("gemm", CUBE | {"M": 1, "N": 100_000}, 0.5, True, id="weights past any cache"),
        pytest.param("sdpa", HEADS | {"seq_len": 50_000, "dtype": "fp16"}, 55, False, id="perhaps causal"),
    ],
)
def test_faster_than_the_device_allows(name, params, time_ms, fires):
    assert bool(found("kernel-above-ceiling", [timed(name, "mine", time_ms, params, ROUND_GPU)])) == fires


def test_attention_without_a_batch_is_one_sequence():
    assert work_of(point("sdpa", {"heads": 8, "seq_len": 10, "head_dim": 64})).flops == 4 * 8 * 100 * 64


def test_bmm_on_a_strided_cache_is_slower_in_the_model_and_on_a_contiguous_one_is_not():
    findings = diagnosed(sample("bmm-strided-cache-profile.txt"))
    assert [(finding.rule, "line 4:" in finding.subject) for finding in findings] == [(IN_MODEL, True)] * 2
    assert "37× as long" in findings[0].message
    assert findings[0].lost_s == pytest.approx(200 * (2.423 - 0.066374) / 1000)


@pytest.mark.parametrize(
    ("others", "count"),
    [
        pytest.param([profiled("aten::bmm", 0.3, BMM)], 1, id="slower"),
        pytest.param([profiled("aten::bmm", 0.3, BMM, log="other")], 1, id="in another log"),
        pytest.param([profiled("aten::matmul", 0.4, BMM), profiled("aten::bmm", 0.3, BMM)], 1, id="nested"),
        pytest.param([profiled("aten::bmm", 0.2, BMM)], 0, id="not far"),
        pytest.param([profiled("aten::bmm", 0.3, BMM.replace("512", "513"))], 0, id="another shape"),
        pytest.param([profiled("aten::bmm", 0.3, BMM, device=ROUND_GPU)], 0, id="another device"),
        pytest.param(
            [profiled("aten::bmm", 0.3, BMM), timed("test_bmm", "half", 0.3, ALONE.kernel.params)],
            0,
            id="a variant is as slow",
        ),
    ],
)
def test_slower_in_model(others, count):
    assert len(found(IN_MODEL, [ALONE, *others])) == count


def test_a_profile_without_shapes_is_not_set_against_a_benchmark():
    timings = [ALONE, profiled("aten::bmm", 9)]
    assert not diagnosed(timings)
    assert "operators against their own benchmarks" in [gap.what for gap in unjudged(timings)]


params = st.dictionaries(
    st.sampled_from(["M", "N", "K", "seq_len", "batch", "heads", "d", "shape", "dtype", "case"]),
    st.one_of(
        st.integers(-1, 64), st.sampled_from([0.5, "fp16", "fp32", "[0, 4]", "[2, 4, 8]", "[[4], []]"])
    ),
    max_size=5,
)
timings = st.builds(
    timed,
    st.sampled_from(["gemm", "sdpa", "rope", "rms_norm", "op_8"]),
    st.sampled_from([None, "fp16", "fp32", "naive"]),
    st.floats(1e-6, 1e6),
    params,
    st.just(ROUND_GPU),
    profile_row=st.sampled_from([None, None, "device operator"]),
)


@given(st.lists(timings, max_size=30))
def test_any_timings_can_be_judged(timings):
    cited = {kernel_id for finding in diagnosed(timings) for kernel_id in finding.ids_of(KERNELS)}
    assert cited <= {timing.id for timing in timings}
    assert all(gap.count > 0 for gap in unjudged(timings))
