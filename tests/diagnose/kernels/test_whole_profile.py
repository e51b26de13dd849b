"""A profile's total is its file's own, and no allowance hides a short kernel. Traces are constructed."""

import pytest

from roofwatch.diagnose.kernels.operator_changes import changes_between
from roofwatch.diagnose.kernels.profiles import profiles_in
from roofwatch.diagnose.kernels.timings import Timing
from roofwatch.present.kernels.profiles import profile_blocks
from tests.diagnose.kernels.test_operators import product, row
from tests.diagnose.kernels.timed import diagnosed, unjudged
from tests.ingest.kernels.constructed import NSIGHT, NSIGHT_CSV, VULKAN
from tests.logs import SAMPLES, read

TORCH = (SAMPLES / "bmm-strided-cache-profile.txt").read_text(encoding="utf-8")


def first_profile(text):
    timings = [
        Timing(str(at), "log", "log", at, kernel, None) for at, kernel in enumerate(read(text).kernels)
    ]
    return profiles_in(timings)[0]


def without(text, word):
    return "".join(line for line in text.splitlines(keepends=True) if word not in line)


@pytest.mark.parametrize(
    ("text", "total_ms", "listed_ms"),
    [
        pytest.param(TORCH, 952.605, 888.951, id="PyTorch's row_limit"),
        pytest.param(without(TORCH, "time total"), 952.605, 888.951, id="without its footer"),
        pytest.param(without(NSIGHT, "rms_norm"), 4, 3, id="Nsight"),
        pytest.param(without(NSIGHT_CSV, "rms_norm"), 4, 3, id="Nsight's CSV"),
        pytest.param(without(VULKAN, "ADD"), 0.101, 0.091, id="Vulkan"),
        pytest.param(NSIGHT, 4, 4, id="whole"),
    ],
)
def test_a_table_that_was_cut_off_keeps_its_total(text, total_ms, listed_ms):
    profile = first_profile(text)
    assert (profile.total_ms, profile.listed_ms) == pytest.approx((total_ms, listed_ms), rel=1e-3)
    assert ("The rows listed hold" in profile_blocks(profile)[0].text) == (listed_ms < total_ms)


def test_cutting_a_table_off_is_no_gain():
    changes = changes_between(first_profile(NSIGHT), first_profile(without(NSIGHT, "rms_norm")))
    assert changes.new_ms == pytest.approx(changes.base_ms)


@pytest.mark.parametrize(("total_ms", "is_judged"), [(100, False), (40, True)])
def test_a_profile_whose_time_is_mostly_not_listed_is_not_judged(total_ms, is_judged):
    gaps = unjudged([product(25, 10_000, 10_000, 10_000, rows_total_ms=total_ms)])
    assert ["not listed" in gap.needs for gap in gaps] == [True] * (not is_judged)


def attention(keys, share_of_ceiling, calls=32):
    """One decode step's. The ceiling of a call is 4.1 µs for each 1,000 keys."""
    shapes = [[1, 8, 1, 128], [1, 8, keys, 128], [1, 8, keys, 128]]
    total_ms = calls * 4.096e-6 * keys / share_of_ceiling
    return row(
        "aten::scaled_dot_product_attention", total_ms, {"shapes": str(shapes), "dtype": "fp16"}, calls
    )


@pytest.mark.parametrize(
    ("rows", "share_of_step", "rules"),
    [
        pytest.param([attention(512, 0.09)], 0.15, ["kernel-below-roofline"], id="23 µs a call"),
        pytest.param([attention(512, 0.11)], 0.15, [], id="over a tenth"),
        pytest.param([attention(512, 0.09)], 0.04, [], id="a trifle of the step"),
        pytest.param([attention(32, 0.02)], 0.15, ["overhead-bound"], id="next to no work, in 7 µs"),
        pytest.param([attention(32, 0.002)], 0.15, ["kernel-below-roofline"], id="the same in 66 µs"),
        pytest.param(
            [attention(keys, 0.09) for keys in (1024, 1280, 1536)],
            0.09,
            ["kernel-below-roofline"],
            id="in three rows that are each a trifle",
        ),
    ],
)
def test_a_short_decode_kernel_is_judged(rows, share_of_step, rules):
    rest_ms = sum(each.kernel.self_ms for each in rows) * (1 / share_of_step - 1)
    assert [finding.rule for finding in diagnosed([*rows, row("sort", rest_ms)])] == rules


@pytest.mark.parametrize(("sort_ms", "kind"), [(5, "by-design"), (50, "missing")])
def test_a_few_operators_without_a_ceiling_leave_a_profile_judged(sort_ms, kind):
    assert [gap.kind for gap in unjudged([product(25, 10_000, 10_000, 10_000), row("sort", sort_ms)])] == [
        kind
    ]
