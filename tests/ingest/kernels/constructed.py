"""Small inputs, constructed by hand in each tool's layout. Their figures were never measured."""

import io
import json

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

BY_FORMAT = {
    "pytest-benchmark": PYTEST_TABLE,
    "pytest-benchmark-json": PYTEST_JSON + "\n",
    "pytest-benchmark-csv": PYTEST_CSV,
    "torch-profiler": PROFILE,
    "torch-benchmark-compare": COMPARE,
    "torch-benchmark": MEASUREMENT,
    "table": TRITON,
    "self-printed": SELF_PRINTED,
}
