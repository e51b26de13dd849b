"""The result that `vllm bench serve` and SGLang's `bench_serving` print.

============ Serving Benchmark Result ============
Successful requests:                     180
Output token throughput (tok/s):         211.17
"""

from ingest.lines import Line
from ingest.parsers.base import Reading
from ingest.parsers.serving.labelled import LabelledResult
from ingest.parsers.serving.loads import LATENCIES, emit_served, server_behind
from ingest.parsers.serving.server import Server

BANNER = "Serving Benchmark Result"
# vLLM prints these when the test starts, and only some versions repeat them in the result.
_OFFERED = ("request_rate", "max_concurrency")


class ResultBlock(LabelledResult):
    format = "bench-serve"
    markers = (BANNER, "Successful requests:", "Traffic request rate:", " concurrency: ")
    labels = {  # noqa: RUF012
        "backend": "backend",
        **dict.fromkeys(("traffic request rate", "request rate configured (rps)"), "request_rate"),
        **dict.fromkeys(("maximum request concurrency", "max request concurrency"), "max_concurrency"),
        "max reqeuest concurrency": "max_concurrency",
        "successful requests": "requests",
        "failed requests": "failed_requests",
        "benchmark duration (s)": "duration_s",
        "total input tokens": "input_tokens",
        "total generated tokens": "output_tokens",
        "request throughput (req/s)": "requests_per_s",
        "output token throughput (tok/s)": "output_tps",
        "total token throughput (tok/s)": "total_tps",
        **dict.fromkeys(("accept length", "acceptance length"), "accept_length"),
        "acceptance rate (%)": "acceptance_percent",
        "accepted tokens": "accepted_tokens",
        **{f"{words} (ms)": name for words, name in LATENCIES.items()},
    }
    uncited = ("backend",)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._offered: dict[str, str] = {}
        self._is_open = False

    def read(self, line: Line) -> bool:
        if BANNER in line.text:
            self.finish()
            self.following = self._is_open = True
            return True
        # Speculative decoding's figures come before this rule.
        if self._is_open and line.text.strip().startswith("=" * 20):
            self.finish()
            return True
        return super().read(line)

    def note(self, key: str, value: str, line: Line) -> None:
        if key in _OFFERED and (not self._is_open or "output_tps" in self.values):
            self.finish()
            self._offered[key] = value
        else:
            super().note(key, value, line)
            self._is_open = True

    def finish(self) -> None:
        super().finish()
        self._is_open = False

    def take(self) -> None:
        values, self._offered = self._offered | self.values, {}
        server = self.reading.shared(Server)
        runtime = server_behind(values.get("backend") or server.options.get("backend"))
        fields = server.measured(server.setting("runtime") or runtime, "guess")
        fields["speculative"] |= "accept_length" in values
        emit_served(self.reading, values, self.sources, fields | {"format": self.format})
