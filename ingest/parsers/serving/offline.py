"""vLLM's benchmarks that need no server: `vllm bench latency` and `vllm bench throughput`.

Avg latency: 1.475279240796808 seconds
Throughput: 25.16 requests/s, 28983.75 total tokens/s, 3220.42 output tokens/s
"""

import math
from collections.abc import Sequence

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Reading
from ingest.parsers.figures import positive, whole
from ingest.parsers.serving.labelled import LabelledResult
from ingest.parsers.serving.loads import emit_load, numbers_in
from ingest.parsers.serving.server import Server
from ingest.patterns import lazy_pattern

_DEFAULT_SIZES = {"batch_size": "8", "input_len": "32", "output_len": "128"}
_RATES = lazy_pattern(
    r"([0-9.]{1,20}) requests/s, ([0-9.]{1,20}) (?:total )?tokens/s(?:, ([0-9.]{1,20}) output tokens/s)?"
)
_SECONDS = lazy_pattern(r"([0-9.e-]{1,30}) seconds")


def emit_latency(reading: Reading, mean_s: str, median_s: str | None, sources: Sequence[Excerpt]) -> None:
    """The time is one whole batch's, prefill and decode together. Only the command gives its sizes."""
    server, duration_s, median = reading.shared(Server), positive(mean_s), positive(median_s)
    if duration_s is None:
        reading.warn(sources[0].line, "This latency benchmark gives no time, and was left out.")
        return
    figures = {
        "duration_s": duration_s,
        "e2e_ms_mean": 1000 * duration_s,
        "e2e_ms_median": median and 1000 * median,
    }
    batch, prompt, reply = (whole((_DEFAULT_SIZES | server.options)[key]) for key in _DEFAULT_SIZES)
    if server.options and "num_prompts" not in server.options and batch and prompt and reply:
        figures |= {"requests": batch, "max_concurrency": batch, "output_tps": batch * reply / duration_s}
        figures |= {"input_tokens": batch * prompt, "output_tokens": batch * reply}
    emit_load(reading, figures, sources, server.measured("vllm") | {"format": VllmLatency.format})


class VllmLatency(LabelledResult):
    format = "vllm-latency"
    markers = ("Avg latency: ",)
    labels = {"avg latency": "mean", "50% percentile latency": "median"}  # noqa: RUF012

    def read(self, line: Line) -> bool:
        if " seconds" in line.text or "Avg latency" in line.text:
            return bool(_SECONDS.search(line.text)) and super().read(line)
        self.finish()
        return False

    def take(self) -> None:
        mean, median = (self.values.get(key, "").partition(" ")[0] for key in ("mean", "median"))
        emit_latency(self.reading, mean, median, self.sources)


class VllmThroughput(LabelledResult):
    format = "vllm-throughput"
    markers = (" requests/s, ",)
    labels = {  # noqa: RUF012
        "throughput": "rates",
        "total num prompt tokens": "input_tokens",
        "total num output tokens": "output_tokens",
    }

    def read(self, line: Line) -> bool:
        if _RATES.search(line.text) or "Total num " in line.text:
            return super().read(line)
        self.finish()
        return False

    def take(self) -> None:
        if not (rates := _RATES.match(self.values.get("rates", ""))):
            return
        server = self.reading.shared(Server)
        per_s, total_tps, output_tps = map(positive, rates.groups())
        figures: dict[str, float | None] = {
            "requests_per_s": per_s,
            "total_tps": total_tps,
            "output_tps": output_tps,
        }
        figures |= numbers_in(self.values)
        if (tokens := figures.get("output_tokens")) and output_tps:
            duration_s = figures["duration_s"] = tokens / output_tps
            # The count is not printed. The command's holds if the printed rate bears it out.
            asked = whole(server.options.get("num_prompts"))
            is_borne_out = asked and math.isclose(
                asked / duration_s, per_s or 0, rel_tol=0.002, abs_tol=0.006
            )
            figures["requests"] = asked if is_borne_out else per_s and per_s * duration_s
        if total_tps:
            emit_load(self.reading, figures, self.sources, server.measured("vllm") | {"format": self.format})
