"""Time and memory to read a constructed PyTorch trace of one line: `python -m benchmarks.trace_speed [STEPS]`."""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import ingest

LAYERS, OPERATORS = 32, 12


def events(step: int) -> Iterator[dict[str, object]]:
    for index in range(LAYERS * OPERATORS):
        launch = step * LAYERS * OPERATORS + index
        shapes = [[1, 32, 512 + step if index % OPERATORS == 0 else 1, 128], [4096, 4096]]
        inputs = {"Input Dims": shapes, "Input Strides": shapes, "Input type": ["c10::Half"] * 2}
        ids = {"External id": launch, "correlation": launch, "device": 0, "grid": [64, 1, 1]}
        for category, name, offset_us, duration_us, args in (
            ("cpu_op", "aten::outer", 0, 9, inputs),
            ("cpu_op", f"aten::op{index % OPERATORS}", 1, 7, inputs),
            ("cuda_runtime", "cudaLaunchKernel", 2, 4, ids),
            ("kernel", f"void kernel<{'at::native::Argument, ' * 10}>(int)", 8, 5, ids),
        ):
            times = {"ts": 7e12 + 10.125 * launch + offset_us, "dur": duration_us + 0.5}
            yield {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, **times, "args": args}


def main() -> None:
    steps = int(sys.argv[1]) if sys.argv[1:] else 640
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        with path.open("w") as file:
            file.write('{"traceEvents": [')
            file.writelines(json.dumps(event) + "," for step in range(steps) for event in events(step))
            file.write("{}]}")
        started_s = time.process_time()
        rows = len(ingest.parse(path).kernels)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        size_mb, cpu_s = path.stat().st_size / 1e6, time.process_time() - started_s
        print(f"{size_mb:.0f} MB in {cpu_s:.1f} s of CPU and {peak_mb:.0f} MB of memory, to {rows} rows")


if __name__ == "__main__":
    main()
