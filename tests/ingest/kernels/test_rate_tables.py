"""Tables of TFLOPS and GB/s. All are constructed; the frames are printed by pandas, as Triton's are."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.ingest.kernels.constructed import frame, read

CUBES = {"M": [512, 2048, 8192], "N": [512, 2048, 8192], "K": [512, 2048, 8192]}
LEVELLING, GROWING = [30.123456, 190.123456, 220.123456], [0.012345, 0.101234, 5.123456]


def cells(text, time_unit=None):
    return [(k.variant, k.time_ms, k.tflops, k.gb_s) for k in read(text, time_unit).kernels]


@given(
    st.lists(st.lists(st.floats(1, 900), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from([{}, {"index": False}, {"line_width": 50}, {"line_width": 80}]),
    st.sampled_from([("TFLOPS", "tflops"), ("GB/s", "gb_s")]),
)
def test_every_cell_keeps_its_shape_however_pandas_prints_it(columns, layout, unit):
    rates = {f"Triton-v{at}": [round(rate, 2) + 0.001234 for rate in own] for at, own in enumerate(columns)}
    heads = {f"{name} ({unit[0]})": own for name, own in rates.items()}
    log = read(frame("matmul-performance", CUBES | heads, **layout))
    assert {(k.variant, k.params["K"]): getattr(k, unit[1]) for k in log.kernels} == pytest.approx(
        {(name, k): rate for name, own in rates.items() for k, rate in zip(CUBES["K"], own, strict=True)}
    )
    assert not log.warnings
    assert not any(kernel.time_ms or kernel.is_unit_assumed for kernel in log.kernels)


@pytest.mark.parametrize("layout", [{}, {"index": False}, {"line_width": 28}], ids=str)
@pytest.mark.parametrize(
    ("title", "sizes", "figures", "field"),
    [
        ("matmul-performance", CUBES, LEVELLING, "tflops"),
        ("my-gemm", CUBES, LEVELLING, "tflops"),
        ("softmax-performance", {"N": [256, 1024, 4096]}, LEVELLING, "gb_s"),
        ("vector-add-performance", {"size": [2**14, 2**20, 2**26]}, LEVELLING, "gb_s"),
        ("fused-attention-batch4-head32-d64-fwd", {"N_CTX": [512, 2048, 8192]}, LEVELLING, "tflops"),
        ("fused-attention-batch4-head32-d64-fwd", {"N_CTX": [512, 2048, 8192]}, GROWING, "time_ms"),
    ],
)
def test_a_unit_is_assumed_from_the_title_and_the_trend(title, sizes, figures, field, layout):
    kernels = read(frame(title, sizes | {"Triton": figures}, **layout)).kernels
    assert [(getattr(k, field), k.is_unit_assumed) for k in kernels] == [(one, True) for one in figures]


@pytest.mark.parametrize(
    ("title", "sizes", "figures"),
    [
        pytest.param("bench", CUBES, LEVELLING, id="no operator"),
        pytest.param("matmul-performance", CUBES, [12.3456, 101.234, 5123.45], id="ms or microseconds"),
        pytest.param("rmsnorm-perf", {"batch": [1, 8, 64]}, [25.12, 25.34, 26.56], id="perhaps a fixed cost"),
        pytest.param(
            "my-gemm", CUBES | {"M": [1, 4, 16]} | dict.fromkeys("NK", [4096] * 3), [25.12] * 3, id="few rows"
        ),
    ],
)
def test_a_unit_that_cannot_be_told_is_asked_for_and_can_be_given(title, sizes, figures):
    text = frame(title, sizes | {"Triton": figures})
    log = read(text)
    assert (log.kernels, ["in TFLOPS" in warning.message for warning in log.warnings]) == ([], [True])
    assert [kernel.tflops for kernel in read(f"These are in TFLOPS.\n{text}").kernels] == figures
    assert [kernel.time_ms for kernel in read(text, "ms").kernels] == figures


def test_a_column_s_own_unit_outweighs_the_title_s():
    text = frame("matmul in TFLOPS", {"M": [64], "cuBLAS": [80.25], "Quantise(GB/s)": [128.25]})
    assert cells(text) == [("cuBLAS", None, 80.25, None), ("Quantise", None, None, 128.25)]


def test_sizes_may_run_across_the_top():
    kernels = read("softmax, GB/s\n\n| seq len | 512 | 4k |\n|-|-|-|\n| torch | 700 | 790 |\n").kernels
    assert [(k.variant, k.params, k.gb_s) for k in kernels] == [
        ("torch", {"seq_len": 512}, 700),
        ("torch", {"seq_len": 4000}, 790),
    ]


def test_what_pandas_elides_is_skipped():
    table = pd.DataFrame(
        {"N": [256.0 * (1 + at) for at in range(98)]} | {f"v{at}": 700.25 for at in range(9)}
    )
    log = read(f"softmax-performance:\n{table.to_string(max_rows=4, max_cols=4, show_dimensions=True)}\n")
    assert {(k.params["N"], k.variant) for k in log.kernels} == {
        (n, variant) for n in (256, 512, 24832, 25088) for variant in ("v0", "v7", "v8")
    }
    assert ["left columns out" in warning.message for warning in log.warnings] == [True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GEMM, in GFLOPS:\n\n| size | mine |\n|--|--|\n| 512 | 9000 |", [("mine", None, 9, None)]),
        ("| kernel | speed |\n|--|--|\n| softmax | 1.5 TB/s |", [("softmax", None, None, 1500)]),
        (
            "| M | N | K | TFLOPS | GB/s | % of peak |\n|-|-|-|-|-|-|\n| 1 | 8 | 8 | 2 | 900 | 5 |",
            [(None, None, 2, 900)],
        ),
        ("| M | Triton (ms) | Triton (TFLOPS) |\n|-|-|-|\n| 8 | 2.5 | 90 |", [("Triton", 2.5, None, None)]),
        ("| Size | Triton |\n|-|-|\n| 8x8x8 | ~3.1 TFLOPS |", [("Triton", None, 3.1, None)]),
        ("M,N,K,Triton (TFLOPS)\n8.000,8.000,8.000,95.325", [("Triton", None, 95.325, None)]),
        ("n\ttriton_gbps\ttorch_gbps\n8\t700\tOOM", [("triton", None, None, 700)]),
    ],
)
def test_tables_typed_by_hand(text, expected):
    assert cells(text + "\n") == expected


@pytest.mark.parametrize(
    ("caption", "heads", "precision"),
    [
        ("My bf16 matmul gets half the TFLOPS:", "Torch | Mine", "bf16"),
        ("I changed the matmul from fp16 to fp32. TFLOPS:", "Torch | Mine", None),
        ("My int8 matmul, in TFLOPS:", "Torch | Mine int8", None),
    ],
)
def test_the_sentence_above_names_the_operator_and_one_number_format(caption, heads, precision):
    kernels = read(f"{caption}\n\n| M | {heads} |\n|-|-|-|\n| 64 | 20 | 10 |\n").kernels
    assert [(kernel.name, kernel.caption_precision) for kernel in kernels] == [("matmul", precision)] * 2


@pytest.mark.parametrize(
    "text",
    [
        "| GPU | FP16 TFLOPS | Bandwidth (GB/s) |\n|-|-|-|\n| RTX 4090 | 165 | 1008 |",
        "Flash attention is on.\n| GPU | Memory size | Bandwidth (GB/s) |\n|-|-|-|\n| RTX 4090 | 24 | 1008 |",
        "With flash attention:\n| Model | GB/s | tok/s |\n|-|-|-|\n| Llama-3-8B | 700 | 140 |",
        "With flash attention:\n| Model | Size | GB/s | TPS |\n|-|-|-|-|\n| Llama-3-8B | 4.6 | 700 | 140 |",
        "My card has 936 GB/s, and flash attention is on.\n| batch | fp16 | int8 |\n|-|-|-|\n| 1 | 48.2 | 80.5 |",
        "Speeds in tokens/s (the card has 936 GB/s):\n| batch | vLLM | SGLang |\n|-|-|-|\n| 1 | 48.2 | 80.5 |",
        "Disk speeds in GB/s:\n| size | read | write |\n|-|-|-|\n| 4096 | 6.5 | 3.2 |",
    ],
)
def test_data_sheets_and_a_model_s_speeds_are_not_kernels(text):
    log = read(text + "\n")
    assert (log.kernels, log.warnings) == ([], [])
