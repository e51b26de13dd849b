"""TensorRT-LLM's `trtllm-bench`.

= PERFORMANCE OVERVIEW
Total Output Throughput (tokens/sec):             11076.7700
[TTFT] P50    : 159.7857
"""

from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.figures import read_number
from ingest.parsers.serving.labelled import LabelledResult
from ingest.parsers.serving.loads import emit_served
from ingest.parsers.serving.server import Server

_OPENINGS = ("= ENGINE DETAILS", "= PYTORCH BACKEND", "= AUTODEPLOY BACKEND")
_MACHINE = "= MACHINE DETAILS"
_SETTINGS = {
    **dict.fromkeys(("tensorrt-llm version", "tensorrt llm version"), "version"),
    **{
        "model": "model",
        "dtype": "dtype",
        "kv cache dtype": "kv_cache_dtype",
        "quantization": "quantization",
    },
    **{"tp size": "tp", "pp size": "pp", "max runtime batch size": "max_batch"},
}


class TrtllmBench(LabelledResult):
    format = "trtllm-bench"
    markers = (*_OPENINGS, _MACHINE, "= REQUEST DETAILS", "= WORLD + RUNTIME", "= PERFORMANCE OVERVIEW")
    labels = _SETTINGS | {
        "number of requests": "requests",
        "average input length (tokens)": "input_length",
        "average output length (tokens)": "output_length",
        "request throughput (req/sec)": "requests_per_s",
        "total output throughput (tokens/sec)": "output_tps",
        "token throughput (tokens/sec)": "output_tps",  # until 0.17
        "total token throughput (tokens/sec)": "total_tps",
        "total latency (ms)": "duration_ms",
        "average request latency (ms)": "e2e_ms_mean",
        "average time-to-first-token [ttft] (ms)": "ttft_ms_mean",
        "average time-per-output-token [tpot] (ms)": "tpot_ms_mean",
        **{"[ttft] p50": "ttft_ms_median", "[ttft] p99": "ttft_ms_p99", "[latency] p50": "e2e_ms_median"},
        **{"[tpot] p50": "tpot_ms_median", "[tpot] p99": "tpot_ms_p99", "[al] average": "accept_length"},
    }
    uncited = (*_SETTINGS.values(), "device")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._expects_device = False

    def read(self, line: Line) -> bool:
        text = line.text.strip()
        if text.startswith(self.markers):
            if text.startswith(_OPENINGS):
                self.finish()
            self.following, self._expects_device = True, text.startswith(_MACHINE)
            return True
        if self._expects_device and text.strip("="):
            self._expects_device = False
            self.note("device", text.partition(",")[0].rpartition(":")[2].strip()[:100], line)
            return True
        return super().read(line)

    def take(self) -> None:
        values, server = dict(self.values), self.reading.shared(Server)
        server.start()
        settings = {key: values[key] for key in self.uncited if key in values}
        server.learn(settings | {"is_resolved": str("quantization" in values)}, "log")
        requests = read_number(values.get("requests", ""))
        for key, printed, factor in (
            ("input_tokens", "input_length", requests),
            ("output_tokens", "output_length", requests),
            ("duration_s", "duration_ms", 0.001),
        ):
            if factor and (number := read_number(values.get(printed, ""))):
                values[key] = str(number * factor)
        fields = server.measured("tensorrt-llm") | {"format": self.format}
        if "output_tps" in values:
            emit_served(
                self.reading, values, self.sources, fields | {"speculative": "accept_length" in values}
            )
        else:
            self.reading.warn(self.sources[0].line, "This trtllm-bench report ends before its throughput.")
