"""A profile's operators beside their ceilings, a model's prediction and another profile."""

from dataclasses import replace

import pytest

from estimator import Model
from estimator.layers import Attention, Mlp
from ingest.setups import Setup
from roofwatch import check
from roofwatch.diagnose.kernels.against_model import against_model
from roofwatch.diagnose.kernels.operator_changes import changes_between
from roofwatch.diagnose.kernels.profiles import profiles_in
from roofwatch.present.document import Chart
from roofwatch.present.kernels.profiles import change_blocks, profile_blocks
from tests.diagnose.kernels.timed import ROUND_GPU, found, profiled, timed
from tests.ingest.kernels.constructed import BACKEND_OPS, NSIGHT, OPENCL
from tests.logs import CAPTURES

TOY = Model(
    name="Toy",
    layers=2,
    hidden=256,
    vocab=1000,
    layer_kinds=(Attention(count=2, heads=8, kv_heads=2, head_dim=32), Mlp(count=2, width=704)),
)


def row(name, total_ms, params=None, calls=1, log="log", format="torch-trace", **fields):
    fields = {
        "profile_line": 1,
        "profile_row": "device operator",
        "calls": calls,
        "self_ms": total_ms,
    } | fields
    timing = timed(name, None, total_ms / calls, params, ROUND_GPU, log, format, **fields)
    return replace(timing, model=TOY)


def product(total_ms, tokens, inputs, outputs, dtype="fp16", **fields):
    return row(
        "aten::mm", total_ms, {"shapes": str([[tokens, inputs], [inputs, outputs]]), "dtype": dtype}, **fields
    )


def profile(*rows):
    return profiles_in(rows)[0]


def test_operators_are_ranked_by_time_lost():
    large, small, unknown = (
        product(25, 10_000, 10_000, 10_000),
        product(10, 1, 10_000, 10_000, calls=5),
        row("sort", 7),
    )
    operators = profile(large, small, unknown).operators
    assert [(each.total_ms, each.ceiling_ms) for each in operators] == [
        (10, pytest.approx(1.0002)),
        (7, None),
        (25, 20),
    ]


@pytest.mark.parametrize(
    ("name", "params", "flops", "moved_bytes"),
    [
        (
            "MUL_MAT",
            {"type_a": "iq2_xs", "m": 64, "n": 2, "k": 256},
            65_536,
            16_384 * 2.3125 / 8 + 2 * 320 * 4,
        ),
        (
            "MUL_MAT",
            {"type_a": "f16", "m": 64, "n": 1, "k": 32, "bs": "[2, 1]", "nr": "[4, 1]"},
            8 * 4096,
            2 * 4096 + 8 * 96 * 4,
        ),
        (
            "MUL_MAT_ID",
            {"type_a": "q8_0", "m": 64, "n": 2, "k": 32, "n_mats": 4, "n_used": 2},
            16_384,
            3 * 2176 + 4 * 96 * 4,
        ),
        (
            "FLASH_ATTN_EXT",
            {"hsk": 8, "hsv": 8, "nh": 2, "nr23": "[4, 1]", "kv": 100, "nb": 1, "type_K": "q8_0"},
            25_600,
            3400 + 512,
        ),
    ],
)
def test_the_work_of_ggmls_operators(name, params, flops, moved_bytes):
    ceiling = profile(row(name, 1, params, format="test-backend-ops")).operators[0].ceiling
    assert (ceiling.work.flops, ceiling.bytes) == (flops, moved_bytes)


def test_the_steps_of_a_decode_are_one_row():
    def attention(keys):
        shapes = [[1, 8, 1, 64], [1, 8, keys, 64], [1, 8, keys, 64]]
        return row("aten::scaled_dot_product_attention", 2, {"shapes": str(shapes), "dtype": "fp16"}, calls=2)

    joined, *apart = profile(
        *map(attention, (100, 101, 102)), *(product(3, n, 64, 64) for n in (1, 4, 16))
    ).operators
    assert (joined.calls, joined.total_ms, len(apart)) == (6, 6, 3)
    assert joined.shape == "[[1, 8, 1, 64], [1, 8, 100–102, 64], [1, 8, 100–102, 64]] fp16"
    assert joined.ceiling_ms == pytest.approx(2 * 2 * 8 * 128 * (3 + 303) / 1e9)


def test_a_batch_that_vulkan_leaves_open_raises_no_alarm():
    params = {"type_a": "f16", "m": 32_768, "n": 1, "k": 128}
    assert found("kernel-below-roofline", [row("MUL_MAT", 1, params, format="vulkan-timings")])
    assert not found(
        "kernel-below-roofline", [row("MUL_MAT", 1, params | {"batch": 32}, format="vulkan-timings")]
    )


def test_a_slow_trifle_of_a_step_raises_no_alarm():
    slow = product(1, 1, 1000, 1000)
    assert found("kernel-below-roofline", [slow])
    assert not found("kernel-below-roofline", [slow, row("sort", 30)])


def test_a_tables_rows_count_each_piece_of_work_once():
    def costs(*rows):
        table = [
            profiled(name, 0.1, row=kind, self_ms=self_ms, busy_ms=30, format="torch-profiler")
            for name, kind, self_ms in rows
        ]
        return {each.name: each.total_ms for each in profile(*table).operators}

    label = [
        ("step", "device kernel", 30),
        ("step", "device operator", 0),
        ("Unrecognized", "device operator", 150),
    ]
    kernels = [
        ("gemm", "device kernel", 20),
        ("add", "device kernel", 10),
        ("cudaMalloc", "host operator", 9),
    ]
    assert costs(
        *label, *kernels, ("aten::mm", "device operator", 20), ("aten::add", "device operator", 10)
    ) == {"aten::mm": 20, "aten::add": 10}
    assert costs(*label, *kernels, ("aten::add", "device operator", 10)) == {"gemm": 20, "add": 10}


@pytest.mark.parametrize(
    ("format", "busy_ms", "fires"),
    [
        ("torch-trace", 45, True),
        ("torch-trace", 55, False),
        ("torch-profiler", 45, False),
        ("torch-profiler", 2, True),
    ],
)
def test_host_bound(format, busy_ms, fires):
    findings = found("host-bound", [row("sort", busy_ms, format=format, wall_ms=100, busy_ms=busy_ms)])
    assert [finding.lost_s for finding in findings] == [(100 - busy_ms) / 1000] * fires


def test_rows_are_mapped_to_a_models_operators_and_the_rest_stays_visible():
    heads = {"shapes": str([[1, 8, 16, 32], [1, 2, 16, 32], [1, 2, 16, 32]]), "dtype": "fp16"}
    three_passes = profile(
        product(12, 16, 256, 256, calls=12),
        product(2, 16, 256, 64, calls=12),
        product(20, 16, 256, 704, calls=12),
        product(10, 16, 704, 256, calls=6),
        product(3, 16, 256, 1000, calls=3),
        row("aten::scaled_dot_product_attention", 41, heads, calls=6),
        row("aten::mul", 2, {"shapes": "[[1, 16, 704], [1, 16, 704]]"}),
        row("aten::sort", 10),
    )
    parts = {part.name: part for part in against_model(three_passes).parts}
    assert {name: part.measured_ms for name, part in parts.items() if part.measured_ms} == {
        **{"Attention": 41, "QKV projection": 8, "Output projection": 6, "MLP gate": 10, "MLP up": 10},
        **{"MLP down": 10, "LM head": 3, "Activation": 2, "Not mapped": 10},
    }
    # Six times 704 × 256 weights and 16 × 960 activations, of two bytes each, at 1,000 GB/s.
    assert parts["MLP down"].predicted_ms == pytest.approx(6 * 2 * (704 * 256 + 16 * 960) / 1e9)
    blocks = profile_blocks(three_passes)
    assert "Attention: 41% of the step, where it should take" in repr(blocks)
    assert len([block.draw().to_dict() for block in blocks if isinstance(block, Chart)]) == 3


def test_passes_are_counted_though_a_matrix_is_fused_and_fp32_stays_fp32():
    fields = {"dtype": "fp32", "setup": Setup(runtime="pytorch")}
    rows = [product(9, 4096, 256, 704, calls=12, **fields), product(1, 4096, 704, 256, calls=1, **fields)]
    parts = {part.name: part.predicted_ms for part in against_model(profile(*rows)).parts}
    assert parts["MLP down"] == pytest.approx(6 * 2 * 4096 * 704 * 256 / 10e9)


def test_another_models_shapes_are_not_predicted():
    assert "not those of Toy" in against_model(profile(product(5, 16, 4096, 4096)))


def test_fp16_meets_fp32_by_operator_and_step():
    base = profile(product(8, 1, 64, 64, "fp32", calls=2), product(4, 1, 8, 8, "fp32", calls=2))
    new = profile(
        product(8, 1, 64, 64, calls=4), product(48, 1, 8, 8, calls=4), row("aten::copy_", 2, calls=4)
    )
    changes = changes_between(base, new)
    assert [tuple(each) for each in changes.rows] == [
        ("aten::mm", "[[1, 8], [8, 8]]", 4, 24),
        ("aten::mm", "[[1, 64], [64, 64]]", 8, 4),
        ("aten::copy_", "", 0, 1),
    ]
    _, verdict, chart, *_ = change_blocks(base, new)
    assert ("2.4× as long" in verdict.lead, verdict.text.startswith("aten::mm `[[1, 8], [8, 8]]` adds")) == (
        True,
        True,
    )
    assert chart.draw().to_dict()


def test_check_lists_a_real_traces_operators_and_stores_little_of_it(roofwatch):
    trace = CAPTURES / "torch-cpu-decoder-block.json.gz"
    operators = roofwatch("check", trace, "--device", "Ryzen 9 7950X", "--json").json["operators"]
    assert (operators[0]["name"], operators[1]["calls"]) == ("aten::rms_norm", 2)
    assert operators[1]["ceiling_ms"] == pytest.approx(2 * 4 * (256 * 256 + 2 * 16 * 256) / 83.2e6)
    without_a_device = roofwatch("check", trace).out
    assert without_a_device.startswith("Not judged")
    assert "aten::rms_norm `[[1, 16, 256], [], [256]] fp32` takes the most" in without_a_device
    roofwatch("ingest", trace)
    assert roofwatch("sql", "SELECT size_bytes < 3000 FROM logs", "--json").json["rows"] == [[True]]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (NSIGHT, ["Matrix multiplications", "RMSNorm"]),
        (OPENCL, ["MLP up", "QKV projection"]),
        (BACKEND_OPS, []),
    ],
    ids=["nsight", "opencl", "a benchmark is no step"],
)
def test_a_profile_without_shapes_gets_predicted_shares_only(roofwatch, tmp_path, text, parts):
    (tmp_path / "log.txt").write_text(text)
    identity = ("--model", "Llama-3-8B", "--quant", "Q4_K_M", "--device", "RTX 4090")
    mapped = roofwatch("check", tmp_path / "log.txt", *identity, "--json").json["model_operators"]
    assert [part["name"] for part in mapped if part["measured_ms"]] == parts
    assert all(part["predicted_ms"] is None and part["predicted_share"] for part in mapped)


def test_a_benchmarks_row_is_an_operator_of_one_call(roofwatch):
    operators = roofwatch("check", CAPTURES / "kernels-size-ids-1k.txt", "--json").json["operators"]
    assert (len(operators), operators[0]["calls"], operators[0]["total_ms"]) == (8, 1, 0.197289)


def test_in_a_suite_a_fast_weight_format_excuses_no_other():
    rows = "".join(
        f"  MUL_MAT(type_a={name},type_b=f32,m=4096,n=1,k=14336,bs=[1,1],nr=[1,1],per=[0,1,2,3]): 852 runs - "
        f"{time_us} us/run - 117.44 MFLOP/run - {117.44 / time_us:.2f} TFLOPS\n"
        for name, time_us in (("q4_0", 86.52), ("iq3_s", 1893.4))
    )
    (finding,) = check(
        f"Backend 1/2: Vulkan0\n  Device description: NVIDIA GeForce RTX 3070\n{rows}"
    ).findings
    assert (finding.rule, "iq3_s" in finding.message) == ("kernel-below-roofline", True)
