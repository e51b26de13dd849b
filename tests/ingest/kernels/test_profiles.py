"""Per-operator profiles: each piece of work is counted once, in the right unit."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest import UnusableInput, limits, parse, traces
from ingest.parsers.kernels.profiles.kernel_names import short_name
from tests.ingest.kernels.constructed import INSPECTOR, NSIGHT, NSIGHT_CSV, OPENCL, PROFILE, VULKAN, read
from tests.logs import CAPTURES

CPU_TRACE = gzip.decompress((CAPTURES / "torch-cpu-decoder-block.json.gz").read_bytes()).decode()


def rows(text):
    return {kernel.name: (kernel.calls, pytest.approx(kernel.self_ms)) for kernel in read(text).kernels}


def event(category, name, start_us, duration_us, tid=1, **args):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 1,
        "tid": tid,
        "ts": start_us,
        "dur": duration_us,
        "args": args,
    }


def trace(events):
    devices = [{"id": 0, "name": "Idle GPU"}, {"id": 1, "name": "Example GPU"}]
    return json.dumps({"schemaVersion": 1, "deviceProperties": devices, "traceEvents": events})


def launched(correlation, at_us, start_us, duration_us, name="gemm", call="cudaLaunchKernel"):
    ids = {"correlation": correlation, "External id": 7}
    return [
        event("cuda_runtime", call, at_us, 1, **ids),
        event("kernel", name, start_us, duration_us, 9, device=1, **ids),
    ]


def test_a_real_cpu_trace_adds_up_to_its_outermost_operators_however_it_is_saved():
    kernels = read(CPU_TRACE).kernels
    assert sum(kernel.self_ms for kernel in kernels) == pytest.approx(2.01, abs=0.01)
    assert not {"aten::mm", "prefill"} & {kernel.name for kernel in kernels}
    (attention,) = (kernel for kernel in kernels if "attention" in kernel.name)
    assert attention.params == {
        "shapes": "[[1, 8, 16, 32], [1, 2, 16, 32], [1, 2, 16, 32]]",
        "dtype": "fp32",
        "causal": "True",
    }
    assert rows("\ufeff" + json.dumps(json.loads(CPU_TRACE), sort_keys=True)) == rows(CPU_TRACE)


def test_a_trace_of_one_line_may_be_longer_than_any_other_line(monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 1000)
    assert rows(trace([event("cpu_op", "aten::add", 10 * step, 2) for step in range(500)])) == {
        "aten::add": (500, 1.0)
    }


def test_kernels_go_to_the_operator_that_launched_them():
    events = [
        event("cpu_op", "aten::linear", 0, 50, **{"External id": 7}),
        event("cpu_op", "aten::mm", 10, 30),
        event("cpu_op", "aten::other_thread", 0, 500, tid=2),
        event("cpu_op", "aten::scaled_dot_product_attention", 100, 50),
        event("cpu_op", "aten::bmm", 110, 30),
        event("cpu_op", "CompiledFunction", 200, 50),
        event("gpu_user_annotation", "step", 1000, 1000, 9),
        *launched(1, 20, 1000, 100),
        *launched(2, 25, 1050, 100),
        *launched(3, 120, 1500, 40),
        *launched(4, 210, 1900, 100, "void rms_norm<float>(float*)", "cudaGraphLaunch"),
    ]
    text = trace(events)
    assert rows(text) == {
        "aten::mm": (1, 0.2),
        "aten::scaled_dot_product_attention": (1, 0.04),
        "rms_norm": (1, 0.1),
    }
    first = read(text).kernels[0]
    assert (first.setup.device, first.wall_ms, first.busy_ms) == ("Example GPU", 1.0, 0.29)


calls = st.recursive(
    st.just([]),
    lambda inner: st.lists(st.tuples(st.sampled_from(["aten::a", "aten::b", "Wrapper"]), inner), max_size=3),
)


@given(calls.filter(bool), st.randoms())
def test_nested_calls_in_any_order_add_up_to_the_outermost(tree, random):
    events = []

    def lay_out(children, start_us):
        for name, inner in children:
            end_us = lay_out(inner, start_us) + 1
            events.append(event("cpu_op", name, start_us, end_us - start_us))
            start_us = end_us
        return start_us

    total_us = lay_out(tree, 0)
    random.shuffle(events)
    assert sum(kernel.self_ms for kernel in read(trace(events)).kernels) == pytest.approx(total_us / 1000)


def test_the_cheapest_of_very_many_shapes_are_summed_without_them(monkeypatch):
    monkeypatch.setattr(traces, "MOST_ROWS", 2)
    events = [
        event("cpu_op", "aten::cat", 100 * size, size, **{"Input Dims": [[size]]}) for size in range(1, 6)
    ]
    assert [(k.params, k.calls) for k in read(trace(events)).kernels] == [
        ({}, 3),
        ({"shapes": "[[5]]"}, 1),
        ({"shapes": "[[4]]"}, 1),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CPU_TRACE[:30_000], "cut off or damaged"),
        (trace([1]), "cut off or damaged"),
        (trace([event("cpu_op", "aten::mm", "soon", 1)]), "cut off or damaged"),
        (trace([event("v8", "gc", 0, 1)]), "no PyTorch operator"),
    ],
    ids=["cut", "no event", "no time", "another program's"],
)
def test_a_trace_that_cannot_be_used_says_why(text, cause):
    with pytest.raises(UnusableInput, match=cause):
        read(text)


def test_the_profilers_table_keeps_its_totals():
    kernel = read(PROFILE + "Self CUDA time total: 2.000s\n").kernels[0]
    assert (kernel.wall_ms, kernel.busy_ms) == (1, 2000)


def test_real_backend_ops_as_text_and_sql():
    text, sql = (parse(CAPTURES / f"backend-ops-cpu.{suffix}").kernels for suffix in ("txt", "sql"))
    assert text[1].params == sql[0].params == {"type_a": "q4_0", "m": 4096, "n": 1, "k": 14336}
    assert (text[1].time_ms, text[1].flops, text[1].setup.device) == (4.9403, 117.44e6, "AMD EPYC")
    assert (sql[0].flops, sql[0].commit) == (pytest.approx(2 * 4096 * 14336), "f5e6915")
    assert (text[-1].name, text[-1].moved_bytes) == ("ADD", 3 * 4096 * 512 * 4)


@pytest.mark.parametrize(
    ("heading", "backend"),
    [
        (
            "Backend 1/2: Vulkan0\nggml_vulkan: Compiling shaders..Done!\n  Device description: Example GPU",
            "vulkan",
        ),
        ("Backend 1/2: CUDA0\n  Device description: Other\n[...]\n  Device description: Example GPU", None),
        ("  Device 0: Example GPU, compute capability 8.6, VMM: yes\n[...]", None),
    ],
)
def test_backend_ops_finds_its_device_in_a_broken_or_trimmed_heading(heading, backend):
    row = "  ADD(type=f32,ne=[4096,1,1,1]):  900 runs -  2.50 us/run -  48 kB/run -  18.31 GB/s"
    (kernel,) = read(f"{heading}\n{row}\n").kernels
    assert (kernel.setup.device, kernel.setup.backend) == ("Example GPU", backend)


def test_backend_ops_csv_has_no_timings_and_says_so():
    (warning,) = read('"backend_name","op_name","op_params","test_mode","supported"\n').warnings
    assert "no timings" in warning.message


def test_vulkans_old_ms_are_microseconds():
    assert rows("Vulkan Timings:\nMUL_MAT m=8 n=512 k=8: 4 x 2.5e+03 ms\n") == {"MUL_MAT": (4, 10)}


@pytest.mark.parametrize(
    ("label", "name", "params"),
    [
        (
            "MUL_MAT_ID_MUL MUL_MAT_ID q8_0 m=64 n=10 k=32 n_expert=512 batch=7",
            "MUL_MAT_ID_MUL MUL_MAT_ID",
            {"type_a": "q8_0", "m": 64, "n": 7, "k": 32, "n_used": 10, "n_mats": 512},
        ),
        (
            "FLASH_ATTN_EXT dst(64,16,3,1),  q(64,3,16,1),  k(64,256,2,1),  v(64,256,2,1),  m(256,3,1,1)",
            "FLASH_ATTN_EXT",
            {"hsk": 64, "hsv": 64, "nh": 2, "nr23": "[8, 1]", "kv": 256, "nb": 3},
        ),
        ("RMS_NORM_MUL RMS_NORM(64,3,1,1)", "RMS_NORM_MUL RMS_NORM", {"ne": "[64, 3, 1, 1]"}),
        ("MUL_MAT_VEC f16 m=8 n=1 k=8, ADD", "MUL_MAT_VEC f16 m=8 n=1 k=8, ADD", {}),
    ],
)
def test_vulkans_shapes(label, name, params):
    (kernel,) = read(f"Vulkan Timings:\n{label}: 1 x 2 us = 2 us\n").kernels
    assert (kernel.name, kernel.params) == (name, params)


def test_vulkans_blocks_in_a_row_are_one_profile_for_each_number_of_tokens():
    prefill, rule = VULKAN.replace("n=1", "n=8"), "----------------\n"
    kernels = read(
        rule.join([prefill, VULKAN, VULKAN, VULKAN]) + f"After the change:\n{rule}{VULKAN}"
    ).kernels
    assert [(kernel.profile_line, kernel.calls) for kernel in kernels if kernel.name == "ADD"] == [
        (1, 4),
        (6, 12),
        (22, 4),
    ]


def test_each_row_knows_its_share_of_the_step():
    assert [kernel.step_share for kernel in read(NSIGHT).kernels] == [0.75, 0.25]


def test_opencls_layers_are_summed():
    assert rows(OPENCL + "Qcur-1,kernel_mul_mat_f16_f32,0.5,1x1x1,1x1x1,1x1x1x1\n")["mul_mat_f16_f32"] == (
        2,
        0.75,
    )


def test_a_real_inspector_table_adds_up_to_nearly_its_execution():
    log = parse(CAPTURES / "executorch-inspector.csv")
    by_name = {kernel.name: kernel for kernel in log.kernels}
    assert sum(kernel.self_ms for kernel in log.kernels) == pytest.approx(0.301, abs=0.001)  # of 0.321
    assert (by_name["Fully Connected (NC, F32) GEMM"].calls, "OPERATOR_CALL" in by_name, log.warnings) == (
        8,
        False,
        [],
    )


def test_a_delegates_rows_in_its_own_unit_are_left_to_their_parent():
    child = "│  2 │ Execute │ Conv #1 │ 1500000 │ True │\n"
    assert rows(INSPECTOR.replace("│  2 │", f"{child}│  2 │")) == {
        "mean.out": (1, 0.25),
        "DELEGATE_CALL": (1, 1.5),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (INSPECTOR.replace("(ms)", "(cycles)"), "unit of time"),
        (INSPECTOR.partition("│  3")[0], "operators are missing"),
    ],
    ids=["cycles", "cut"],
)
def test_an_inspector_table_that_falls_short_says_why(text, cause):
    assert [cause in warning.message for warning in read(text).warnings] == [True]


def test_nsights_text_and_csv_agree():
    api_calls = "\nTime (%);Total Time (us);Num Calls;Avg (us);Name\n100,0;9000,0;1300;6,9;cudaLaunchKernel\n"
    assert (
        rows(NSIGHT)
        == rows(NSIGHT_CSV + api_calls)
        == {"mul_mat_vec_q q4_K": (1200, 3), "rms_norm_f32": (100, 1)}
    )


def test_a_row_without_a_time_is_left_out_with_a_warning():
    log = read(NSIGHT_CSV.replace("3000,0", "n/a"))
    assert (len(log.kernels), [warning.line for warning in log.warnings]) == (1, [2])


def test_nsights_table_of_api_calls_holds_no_kernels():
    assert not read(NSIGHT.replace("Instances", "Num Calls").replace("void ", "cuda")).kernels


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        (
            "void at::native::vectorized_elementwise_kernel<4, BinaryFunctor<float, MulFunctor<float>>>(int)",
            "MulFunctor",
        ),
        (
            "void at::native::elementwise_kernel<128, gpu_kernel_impl_nocast<direct_copy_kernel_cuda(T&)>>",
            "direct_copy_kernel_cuda",
        ),
        ("void cutlass::Kernel2<cutlass_80_wmma_gemm_bf16>(T1::Params)", "cutlass_80_wmma_gemm_bf16"),
        ("std::enable_if<!T7, void>::type internal::gemvx::kernel<int, int>(T)", "internal::gemvx::kernel"),
        ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Pageable -> Device)"),
    ],
)
def test_a_kernels_name_says_what_it_does(signature, name):
    assert short_name(signature) == name
