"""ONNX Runtime GenAI's model_benchmark and benchmark_e2e.py. Their rates are totals over the batch.

Token generation:
        avg (us):       25000
        avg (tokens/s): 40
Average Token Generation Throughput (per token): 40.0 tps
"""

import re
from typing import ClassVar

from ingest.parsers.base import RunFields
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import LabelledParser

# Words in a provider's or a model folder's name. Ryzen AI's hybrid builds prefill on the NPU.
BACKENDS = {
    "cuda": "cuda",
    "qnn": "qnn",
    "npu": "npu",
    "hybrid": "npu",
    "dml": "gpu",
    "directml": "gpu",
    "cpu": "cpu",
}


class OrtBenchmark(LabelledParser):
    format = runtime = "onnxruntime"
    markers = (
        *("tokens to generate:", "(time to first token):", "avg (tokens/s)", "model_benchmark"),
        *("Throughput (per token)", "Args: batch_size", "benchmark_e2e", "Peak working set size"),
    )
    lines = (
        "Batch size: {sequences}, prompt tokens: {prompt_length}, tokens to generate: {reply_length}",
        "Args: batch_size = {sequences}, prompt_length = {prompt_length}, tokens = {reply_length}",
        r"Prompt processing \(time to first token\): avg \(us\): {ttft_us} avg \(tokens/s\): {prefill_tps} (?=[^\d.])",
        r"Token generation: avg \(us\): {step_us} avg \(tokens/s\): {decode_tps} (?=[^\d.])",
        r"Peak working set size \(bytes\): {memory_bytes}",
        "Peak working set size: {memory_bytes} bytes",
        r"Prompt Processing Throughput \(per token\): {prefill_tps} tps",
        r"Token Generation Throughput \(per token\): {decode_tps} tps",
    )
    owed = r"^ (?:Prompt processing \(time to first token\)|Token generation): $"
    skipped = r"(?:avg|p50|stddev) \([um]s\):|^ n: [0-9]|Latency (?:\(per token\))?: {} ms|Wall Clock T"
    program = r"model_benchmark|benchmark_e2e\.py"
    flags: ClassVar = {"model": "-i|--input_folder", "provider": "-e|--execution_provider"}

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        words = re.findall("[a-z]+", f"{figures.text('provider')} {figures.text('model')}".lower())
        backend = next((BACKENDS[word] for word in words if word in BACKENDS), None)
        run["setup"] = run["setup"].with_identity("guess", backend=backend)
        if "sequences" not in figures:  # the tool divided the batch by a step's time
            step_s = (figures.number("step_us") or 0) / 1e6
            run["sequences"] = round(step_s * (run.get("decode_tps") or 0)) or 1
        steps = (figures.count("reply_length") or 1) - 1  # the first token needs none
        return [run | {"generated_tokens": steps * run["sequences"] or None, "depth": 0}]
