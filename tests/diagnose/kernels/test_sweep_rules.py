"""The rules that need only a benchmark's own timings."""

import pytest

from roofwatch.diagnose.kernels.judgement import JudgedKernels
from roofwatch.diagnose.kernels.results import KernelResults
from tests.diagnose.kernels.timed import diagnosed, found, sample, sweep, timed, unjudged

CROSSOVER, PRECISION, OVERHEAD = "kernel-crossover", "lower-precision-slower", "overhead-bound"
WINS_THEN_LOSES = (1, 2, 8)
STEADY = (4, 4, 4)


def test_the_custom_rope_kernel_turns_between_1024_and_4091():
    timings = sample("rotary-embedding-ascend.txt")
    (crossover,) = found(CROSSOVER, timings)
    assert all(part in crossover.message for part in ("9.3×", "0.53×", "between 1,024 and 4,091"))
    reference = found(OVERHEAD, timings)[0]
    assert reference.message.startswith("Reference")
    assert (reference.severity, "from 1 to 1,024" in reference.message) == ("info", True)


def test_chunked_attention_overtakes_its_reference():
    (crossover,) = found(CROSSOVER, sample("attention-chunked-sweep.txt"))
    assert "between 128 and 256" in crossover.message
    assert "reference below the crossover and chunked above it" in crossover.next_step


@pytest.mark.parametrize(
    "mine",
    [
        pytest.param(sweep("mine", (1, 2, 4.3)), id="loses by under a tenth"),
        pytest.param(sweep("mine", (1, 2, 5), iqr_ms=2.5), id="loses within its spread"),
        pytest.param(sweep("mine", WINS_THEN_LOSES, log="other"), id="in another log"),
        pytest.param(sweep("backward", WINS_THEN_LOSES), id="other work"),
        pytest.param(sweep("mine", WINS_THEN_LOSES, fixed={"causal": "True"}), id="other settings"),
    ],
)
def test_no_crossover(mine):
    assert not found(CROSSOVER, sweep("reference", STEADY) + mine)


def test_a_lead_that_keeps_changing_is_noise():
    assert not found(CROSSOVER, sweep("reference", [4] * 4) + sweep("mine", (3, 5, 3, 5)))


def test_a_tie_widens_the_turn():
    (crossover,) = found(CROSSOVER, sweep("reference", STEADY) + sweep("mine", (1, 4.1, 8)))
    assert "between 1 and 16" in crossover.message


def test_two_variants_may_cross_though_both_beat_the_reference():
    timings = sweep("reference", [99] * 3) + sweep("one", STEADY) + sweep("two", WINS_THEN_LOSES)
    assert [finding.subject for finding in found(CROSSOVER, timings)] == ["op: one against two"]


@pytest.mark.parametrize(
    ("names", "group", "rivals"),
    [
        (("test_rope_naive", "test_rope_triton"), None, True),
        (("test_ours", "test_theirs"), "rope", True),
        (("test_ours", "test_theirs"), None, False),
        (("test_rope", "test_softmax"), "ops", False),
        (("test_search_linear", "test_search_binary"), None, True),
        (("test_linear_search", "test_binary_search"), None, True),
        (("test_op_gelu", "test_op_softmax"), None, False),
        (("test_rope_forward", "test_rope_backward"), None, False),
    ],
)
def test_separate_tests_are_rivals_by_name_or_group(names, group, rivals):
    timings = sweep(None, STEADY, names[0], group=group) + sweep(None, WINS_THEN_LOSES, names[1], group=group)
    assert bool(found(CROSSOVER, timings)) == rivals


@pytest.mark.parametrize(("key", "fires"), [("count", True), ("depth", True), ("num_warps", False)])
def test_a_size_may_have_any_name_but_that_of_a_tuning_knob(key, fires):
    timings = sweep("reference", STEADY, key=key) + sweep("mine", WINS_THEN_LOSES, key=key)
    assert bool(found(CROSSOVER, timings)) == bool(found(OVERHEAD, timings)) == fires


def test_a_grid_and_many_logs_give_one_finding():
    timings = [
        timing
        for log in "abc"
        for heads in (8, 32)
        for variant, times in (("reference", STEADY), ("mine", WINS_THEN_LOSES))
        for timing in sweep(variant, times, fixed={"heads": heads}, log=log)
    ]
    cases = JudgedKernels(KernelResults.of(timings)).judgement.cases
    (crossover,) = (case.lead for case in cases if case.lead.rule == CROSSOVER)
    assert crossover.evidence[-1] == "The two also cross in 1 other sweep."
    assert "also seen in 2 earlier ones" in crossover.caveats[0]


def test_a_saved_run_beside_a_new_one_raises_nothing():
    old = sweep("reference", STEADY, saved_run="0001") + sweep("mine", WINS_THEN_LOSES, saved_run="0001")
    assert found(CROSSOVER, old)
    assert not found(CROSSOVER, old + sweep("mine", (1, 2, 3)))


def test_bmm_is_slower_in_fp16_only_before_the_warm_up():
    (finding,) = diagnosed(sample("bmm-arc-a770-cold.txt"))
    assert (finding.rule, "5.7× to 82×" in finding.message) == (PRECISION, True)
    assert "loop of unknown length" in finding.caveats[0]
    warm = sample("bmm-arc-a770-warm.txt")
    assert not diagnosed(warm)
    assert "loop of unknown length" in unjudged(warm)[0].needs


@pytest.mark.parametrize(
    ("low", "fires"),
    [
        (timed("op", "mine", 2, {"dtype": "torch.bfloat16"}), True),
        (timed("op", "mine", 1.05, {"dtype": "torch.bfloat16"}), False),
        (timed("op", "mine", 2, {"dtype": "int8"}, stddev_ms=2), False),
        (timed("op", "theirs", 2, {"dtype": "half"}), False),
        (timed("op", "mine", 2, {"dtype": "half", "n": 8}), False),
        (timed("op", "mine", 2, {"dtype": "float64"}), False),
    ],
)
def test_only_the_same_kernel_is_compared_across_precisions(low, fires):
    assert bool(found(PRECISION, [timed("op", "mine", 1, {"dtype": "torch.float32"}), low])) == fires


@pytest.mark.parametrize(("odd_ms", "fires"), [(1.2, False), (3, True)])
def test_one_slow_case_of_many_must_be_large(odd_ms, fires):
    assert bool(found(PRECISION, sweep("fp32", [1] * 6) + sweep("fp16", [0.6] * 5 + [odd_ms]))) == fires


@pytest.mark.parametrize(
    ("timings", "fires"),
    [
        pytest.param(sweep("a", (1, 1.1, 1.4, 9)), True, id="flat"),
        pytest.param(sweep("a", (1, 1.1, 1.6, 9)), False, id="rising"),
        pytest.param(sweep("a", (1,)), False, id="one size"),
        pytest.param(sweep("a", STEADY, key="num_warps"), False, id="not a size"),
        pytest.param(
            sweep("a", STEADY, "gemm", "M", {"N": 4096, "K": 4096}), False, id="reads the same weights"
        ),
        pytest.param(
            [timed("op", "a", 1, {"seq": n, "batch": 64 // n}) for n in (1, 8, 64)], False, id="same total"
        ),
    ],
)
def test_overhead_bound(timings, fires):
    assert bool(found(OVERHEAD, timings)) == fires
