"""SGLang's benchmarks of one batch. Rates are totals over the batch.

Prefill. latency: 0.40000 s, throughput:  10240.00 token/s
Decode.  median latency: 0.01250 s, median throughput:    320.00 token/s
"""

import math
from typing import ClassVar

from ingest.lines import Line
from ingest.parsers.base import RunFields
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import LabelledParser

LONGEST_WARM_UP_REPLY = 32
TOTAL_STEP_S = 0.001
ROUNDED_RATES_TOKENS = 0.1


def _tokens(figures: Figures, phase: str) -> float:
    return (figures.number(f"{phase}_s") or 0) * (figures.number(f"{phase}_tps") or 0)


def _batch(figures: Figures) -> int:
    return round(_tokens(figures, "decode")) or figures.count("batch") or 1


def _reply_bounds(figures: Figures) -> tuple[int, int]:
    """The shortest and the longest reply of a sequence that the total's rounded time allows."""
    tokens = _tokens(figures, "total") - _tokens(figures, "prefill")
    rounding = (figures.number("total_tps") or 0) * TOTAL_STEP_S / 2 + ROUNDED_RATES_TOKENS
    return math.ceil((tokens - rounding) / _batch(figures)), math.floor((tokens + rounding) / _batch(figures))


class SglangOneBatch(LabelledParser):
    """The counts follow from the times and the rates."""

    format, runtime = "sglang-one-batch", "sglang"
    markers = ("Prefill. latency:", "median latency:", "Benchmark ...", "sglang.bench")
    lines = (
        r"Prefill\. latency: {prefill_s} s, throughput: {prefill_tps} token/s",
        r"Decode\. (?:median|avg) latency: {decode_s} s, (?:median|avg) throughput: {decode_tps} token/s",
        r"Total\. latency: {total_s} s, throughput: {total_tps} token/s",
    )
    owed = r"Prefill\. latency:|Decode\. (?:median|avg) latency:"
    skipped = r"Decode {}?\. (?:Batch size: {}, )?latency:"
    program = r"sglang\.bench(?:_|mark\.)(?:one_batch|latency|model_batch)\b"
    flags: ClassVar = {
        "model": "--model(?:-path)?",
        "quant": "--quantization",
        "tensor_parallel": "--tp(?:-size)?",
        "batch": r"--batch(?:-size)?(?![ =]{1,4}[0-9]{1,9} {1,4}[0-9])",
    }
    has_begun = False

    def read(self, line: Line) -> bool:
        if "Benchmark ..." in line.text:
            # The block before it is the warm-up, unless a paste of several runs left that out.
            if not self.has_begun or _reply_bounds(self.figures)[0] <= LONGEST_WARM_UP_REPLY:
                self.discard()
            self.has_begun = True
        return super().read(line)

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        batch, (shortest, longest) = _batch(figures), _reply_bounds(figures)
        prompt = round(_tokens(figures, "prefill") / batch)
        reply = shortest if prompt and 0 < shortest == longest else 0
        counts = {"prompt_tokens": batch * prompt or None, "generated_tokens": batch * reply or None}
        run |= counts | {"sequences": batch, "depth": 0, "warmed_up": True}
        return [run if figures.keys() & {"decode_tps", "batch"} else self.without_batch_size(run)]


class SglangOneBatchServer(LabelledParser):
    """The same through HTTP. The warm-up's block stands between two banners."""

    format, runtime = "sglang-one-batch-server", "sglang"
    markers = ("ast generation throughput", "put throughput: ", " Warmup End", "sglang.bench")
    lines = (
        "batch size: {sequences}",
        "input_len: {prompt_length}",
        "output_len: {reply_length}",
        "(?<!last_)ttft: {ttft_s} s",
        "Last generation throughput: -?{} tok/s",
        "[Ii]nput throughput: {prefill_tps} tok/s",
        r"(?<!steady-state\s)output throughput: {decode_tps} tok/s",
        "last_ttft: {ttft_s} s",
        "last generation throughput: -?{} tok/s",
        "acc_length: {draft}",
        "cache hit rate: {cached_share:4}",
        r"total output tokens: {generated_tokens} \(",
    )
    skipped = "^ latency: {} s"
    program = r"sglang\.bench(?:_|mark\.)(?:one_batch_server|server_batch)\b"
    flags: ClassVar = SglangOneBatch.flags

    def read(self, line: Line) -> bool:
        if " Warmup End" in line.text:
            self.discard()
        return super().read(line)

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        """Both rates count tokens that took none of their time: the cached ones, and each reply's first."""
        if "sequences" not in figures:
            return [self.without_batch_size(run)]
        if not (reply_length := figures.count("reply_length")):
            self.reading.warn(
                self.sources[0].line, "With no output_len line, decode counts one token too many."
            )
        # A version that prints its total of tokens has made this correction itself.
        if reply_length and run.get("decode_tps") and "generated_tokens" not in figures:
            run["decode_tps"] *= (reply_length - 1) / reply_length
        length, cached_share = figures.count("prompt_length"), figures.number("cached_share")
        if length and cached_share:
            depth = min(round(cached_share * length), length - 1)
            tps = run.get("prefill_tps")
            run |= {"depth": depth, "prompt_tokens": run["sequences"] * (length - depth)}
            run["prefill_tps"] = tps and tps * (length - depth) / length
        return [run]
