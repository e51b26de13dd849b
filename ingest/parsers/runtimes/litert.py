"""LiteRT-LM's BenchmarkInfo, and the results of `litert-lm benchmark`.

Prefill Turn 1: Processed 256 tokens in 1.28s duration.
  Prefill Speed: 200.00 tokens/sec.
Decode speed:         12.50 tokens/s
"""

from itertools import zip_longest
from typing import ClassVar

from ingest.parsers.base import RunFields
from ingest.parsers.figures import positive, whole
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import PATH, LabelledParser

_TURN = r"Turn {repetition}: Processed {%s} tokens in \S{1,30}? duration\."


class LiteRtInfo(LabelledParser):
    format = runtime = "litert-lm"
    markers = ("BenchmarkInfo:", "Prefill Turn", "Decode Turn", "litert_lm_")
    lines = (
        "Init Total: {whole_init_ms} ms",
        "Total init time: {load_ms} ms",
        "Time to first token: {ttft_s} s(?!ec)",
        f"Prefill {_TURN % 'prompts'} Prefill Speed: {{prefill_rates}} tokens/sec",
        f"Decode {_TURN % 'replies'} Decode Speed: {{decode_rates}} tokens/sec",
    )
    owed = "(?:Prefill|Decode) Speed: {} tokens/sec"
    skipped = r"^ - [\w\s]{1,60}+: {} ms|Turns? \(?(?:Total|[0-9])"
    program = r"litert_lm_\w{0,20}main"
    flags: ClassVar = {"model": "--model_path", "backend": "--backend", "threads": "--num_cpu_threads"}

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        """A run for each turn. The phases that `Total init time` adds up include `Init Total`, where there is one."""
        run["load_ms"] = figures.number("whole_init_ms") or run.get("load_ms")
        columns = (figures.get(name, ()) for name in ("prompts", "prefill_rates", "replies", "decode_rates"))
        runs, depth = [], 0
        for prompt, prefill_tps, reply, decode_tps in zip_longest(*columns):
            counts = {"prompt_tokens": whole(prompt), "generated_tokens": whole(reply), "depth": depth}
            rates = {"prefill_tps": positive(prefill_tps), "decode_tps": positive(decode_tps)}
            runs.append(run | counts | rates)
            run, depth = run | {"load_ms": None, "ttft_ms": None}, sum(filter(None, counts.values()))
        return runs or [run]


class LiteRtBenchmark(LabelledParser):
    format, runtime = "litert-lm-benchmark", "litert-lm"
    markers = ("Number of tokens in prefill", "Decode speed:    ")
    lines = (
        "Prefill speed: {prefill_tps} tokens/s",
        "Decode speed: {decode_tps} tokens/s",
        "Init time: {load_s} s",
        "Time to first token: {ttft_s} s(?!ec)",
    )
    header = (
        r"Backend : (?P<backend>\w{3}) (?=Number of tokens)",
        "Number of tokens in prefill: {prompt_length}",
        "Number of tokens in decode : {reply_length}",
        "Speculative decoding : (?P<draft>true)",
    )
    program = f"Benchmarking model: {PATH}"

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        return [run | {"depth": 0}]
