"""Small inputs, constructed by hand in each tool's layout. Their figures were never measured."""

import io
import json

import pandas as pd

from ingest.parsing import parse


def read(text, time_unit=None):
    return parse(io.BytesIO(text.encode()), "input.txt", time_unit)


def timings(text, time_unit=None):
    return [(k.name, k.variant, k.params, k.time_ms) for k in read(text, time_unit).kernels]


PYTEST_TABLE = """\
------------------------- benchmark 'norms': 2 tests -------------------------
Name (time in us)                  Min                Mean              Median             IQR  Rounds
------------------------------------------------------------------------------
test_norm[fused-64]            10.0000 (1.0)       13.0000 (1.0)       12.5000 (1.0)    0.5000 (1.0)   40
test_norm[eager-64]         1,100.0000 (110.00) 1,300.0000 (100.00) 1,250.0000 (100.00) 9.0000 (18.00)   7
------------------------------------------------------------------------------
"""

PYTEST_JSON = json.dumps(
    {
        "machine_info": {"node": "secret-host", "cpu": {"brand_raw": "Example CPU", "count": 8}},
        "commit_info": {"id": "0123456789abcdef0123456789abcdef01234567"},
        "benchmarks": [
            {
                "group": "norms",
                "name": f"test_norm[{tokens}-fused]",
                "fullname": f"private/folder/test_ops.py::test_norm[{tokens}-fused]",
                "params": {"tokens": tokens, "impl": "fused"},
                "stats": {"mean": 9.0, "median": tokens / 1e5, "rounds": 2, "data": [0.001, 0.003]},
            }
            for tokens in (100, 200)
        ],
        "datetime": "2025-03-01T10:00:00+00:00",
    },
    indent=2,
)

PYTEST_CSV = """\
name,param:tokens,mean,median,rounds
private/folder/test_ops.py::test_norm[100],100,0.5,2.5e-05,9
private/folder/test_ops.py::test_norm[200],200,0.5,0.00005,9
"""

PROFILE = """\
------------  ----------  --------  -----------  ---------  ------------  ---------  -----------  ----------  -------------  ----------
        Name  Self CPU %  Self CPU  CPU total %  CPU total  CPU time avg  Self CUDA  Self CUDA %  CUDA total  CUDA time avg  # of Calls
------------  ----------  --------  -----------  ---------  ------------  ---------  -----------  ----------  -------------  ----------
aten::linear       1.00%  10.000us       60.00%  600.000us     150.000us    0.000us        0.00%      2.000s      500.000ms           4
    aten::mm      59.00% 590.000us       59.00%  590.000us     147.500us     2.000s      100.00%      2.000s      500.000ms           4
 gemm<8, 16>       0.00%   0.000us        0.00%    0.000us       0.000us     2.000s      100.00%      2.000s      500.000ms           4
  cudaMalloc      40.00% 400.000us       40.00%  400.000us     200.000us    0.000us        0.00%     0.000us        0.000us           2
------------  ----------  --------  -----------  ---------  ------------  ---------  -----------  ----------  -------------  ----------
Self CPU time total: 1.000ms
"""  # noqa: E501

COMPARE = """\
[------------------ gelu ------------------]
                 |    eager        |  fused
1 threads: ---------------------------------
      [8, 64]    |    5.5          |    2.5
      [8, 128]   |    9.0 (! 25%)  |

Times are in microseconds (us).
"""

MEASUREMENT = """\
<torch.utils.benchmark.utils.common.Measurement object at 0x7f0000000000>
gelu(x)
setup: from __main__ import gelu
  Median: 150.25 us
  IQR:    2.00 us (149.00 to 151.00)
  12 measurements, 100 runs per measurement, 4 threads
"""

TRITON = """\
softmax-performance:
        N  Triton (us)  Torch (us)
0   256.0         4.50        6.25
1   512.0         5.50        9.75
"""

SELF_PRINTED = """\
$ python bench_rope.py
Tokens: 16
Timeout: 30 s
Eager: 0.250 ms
Fused: 0.025 ms
Speedup: 10.00x
"""

TRACE_SUMMARY = """\
{"pytorch_trace": {"device": "Example GPU", "on_device": true, "wall_us": 900.0, "busy_us": 300.0}}
{"operator": "aten::mm", "params": {"shapes": "[[8, 64], [64, 32]]", "dtype": "fp16"}, "calls": 2, "us": 300.0}
"""

BACKEND_OPS = """\
Backend 1/2: Vulkan0
  Device description: Example GPU
  MUL_MAT(type_a=q4_0,type_b=f32,m=64,n=1,k=256,bs=[1,1],k_v=0,o=1):  900 runs -  2.50 us/run -  32.77 kFLOP/run
  MUL_MAT(type_a=q4_1,type_b=f32,m=64,n=1,k=256,bs=[1,1],k_v=0,o=1): not supported
"""

VULKAN = """\
Vulkan Timings:
ADD: 4 x 2.5 us = 10 us
MUL_MAT_VEC q8_0 m=64 n=1 k=256: 2 x 45.5 us = 91 us (0.72 GFLOPS/s)
Total time: 101 us.
"""

OPENCL = """\
op name, kernel name, exec duration (ms), global size, local size, output size
Qcur-0,kernel_mul_mat_f16_f32,0.250000,1x64x32,1x4x32,64x2x1x1
ffn_up-0,kernel_gemv_noshuffle,0.500000,1x64x32,1x4x32,256x2x1x1
"""

INSPECTOR = """\
╒════╤════════════════════╤══════════════════════╤════════════╤═══════════════════╕
│    │ event_block_name   │ event_name           │   p50 (ms) │ is_delegated_op   │
╞════╪════════════════════╪══════════════════════╪════════════╪═══════════════════╡
│  0 │ Default            │ Method::init         │      9.5   │ False             │
│  1 │ Execute            │ native_call_mean.out │      0.25  │ False             │
│  2 │ Execute            │ DELEGATE_CALL        │      1.5   │ False             │
│  3 │ Execute            │ Method::execute      │      1.8   │ False             │
╘════╧════════════════════╧══════════════════════╧════════════╧═══════════════════╛
"""

NSIGHT = """\
 ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):

 Time (%)  Total Time (ns)  Instances  Avg (ns)  Name
 --------  ---------------  ---------  --------  ----
     75.0        3,000,000      1,200   2,500.0  void mul_mat_vec_q<(ggml_type)12, (int)1>(const void *, cons…
     25.0        1,000,000        100  10,000.0  void rms_norm_f32<(int)1024>(const float *, float *, int)
"""

NSIGHT_CSV = """\
Time (%);Total Time (us);Instances;Avg (us);Name
75,0;3000,0;1200;2,5;"void mul_mat_vec_q<(ggml_type)12, (int)1>(const void *)"
25,0;1000,0;100;10,0;"void rms_norm_f32<(int)1024>(const float *)"
"""

BY_FORMAT = {
    "nsight-kernels-csv": NSIGHT_CSV,
    "torch-trace": TRACE_SUMMARY,
    "test-backend-ops": BACKEND_OPS,
    "vulkan-timings": VULKAN,
    "opencl-profile": OPENCL,
    "executorch-inspector": INSPECTOR,
    "nsight-kernels": NSIGHT,
    "pytest-benchmark": PYTEST_TABLE,
    "pytest-benchmark-json": PYTEST_JSON + "\n",
    "pytest-benchmark-csv": PYTEST_CSV,
    "torch-profiler": PROFILE,
    "torch-benchmark-compare": COMPARE,
    "torch-benchmark": MEASUREMENT,
    "table": TRITON,
    "self-printed": SELF_PRINTED,
}


def frame(title, columns, **layout):
    """Prints it as Triton's `perf_report` does, which makes floats of its inputs."""
    return f"{title}:\n{pd.DataFrame(columns).astype(float).to_string(**layout)}\n"
