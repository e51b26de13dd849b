"""gpt-fast's generate.py, and those that grew from it: torchao's and torchchat's.

Time for inference 1: 2.00 sec total, 100.00 tokens/sec
20240831225155, tok/s=100.00, mem/s=1321.00 GB/s, peak_mem=13.88 GB, model_size=13.21 GB quant: None, mod: ...
 Next token throughput: 16.5000 tokens/sec, 0.0606 s/token
"""

from typing import ClassVar

from estimator.vocabulary.quants import spell_quant
from ingest.dates import date_or_none
from ingest.parsers.base import RunFields
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import LabelledParser

LONGEST_NEGLIGIBLE_PROMPT = 64  # its pass takes about as long as one or two decode steps
LARGEST_NEGLIGIBLE_SHARE = 0.1  # of the whole time

_LOAD = "Time to load model: {load_s} seconds"
_DEVICE = r"Using device=(?P<backend>cuda|cpu|mps|xpu)"


def _with_rate(run: RunFields, figures: Figures, overall_tps: float | None) -> RunFields:
    """The rates are of one sequence. The overall one's clock includes prefill, so it is a decode rate only after a
    short prompt."""
    is_blend = (figures.count("prompt_length") or 0) > LONGEST_NEGLIGIBLE_PROMPT
    field = "blended_tps" if is_blend and not run.get("decode_tps") else "decode_tps"
    tps = run.get("decode_tps") or overall_tps
    return run | {field: tps and tps * run["sequences"], "depth": 0}


class GptFast(LabelledParser):
    format = runtime = "gpt-fast"
    markers = (
        "Time for inference",
        "Average tokens/sec",
        "| overall time",
        "Time to load model",
        "--checkpoint_path",
    )
    lines = (
        r"(?:Time for inference|Sample) {repetition}(?:: {} sec total,| \| overall time {} s) {each_tps} tokens/sec",
        "(?P<draft>Acceptance probs)",
        "Batch Size: {sequences} Prompt Length: {prompt_length} Generated tokens: {reply_length}",
        "Average decode tokens/sec: {decode_tps} s",
        "Average TTFT: {ttft_s} s",
        "Average tokens/sec: {overall_tps:2}",
        "(?:Memory used|Peak Memory Usage): {memory_gb} GB",
    )
    owed = "^ Prompt Length: [0-9]"
    header = (_LOAD, _DEVICE, "(?P<compiled>Compilation time)")
    skipped = (
        "Bandwidth achieved|[Cc]ompilation time|Time for inference|Time to load model"  # torchchat's too
    )
    program = r"(?<!repro:\spython\s)generate\.py"
    flags: ClassVar = {
        "model": "--checkpoint_path",
        "quant": "-q|--quantization",
        "prompt_length": "--prefill_size",
        "reply_length": "--max_new_tokens",
        "sequences": "--batch_size",
    }

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        # Compilation is reported between the load and the first sample.
        if "load_s" in figures and "compiled" not in figures and figures.get("repetition", [])[:1] == ["1"]:
            self.notice("not-compiled")
        if (figures.text("model") or "").endswith("model.pth") and not run["setup"].quant:
            run["setup"] = run["setup"].with_identity("guess", quant="BF16")  # a quantised file is named so
        run = _with_rate(run, figures, figures.number("overall_tps") or figures.mean("each_tps"))
        return [run] if figures.keys() & {"each_tps", "overall_tps", "decode_tps"} else []


def _later(pattern: str) -> str:
    """Further along the line, and not quoted: the command there holds a path."""
    return f"(?=.{{0,1000}}?{pattern}|)"


class TorchaoResult(LabelledParser):
    format = runtime = "torchao"
    markers = ("peak_mem=",)
    owed = "tok/s= [0-9].{0,200}peak_mem="
    lines = (
        "(?:(?P<at>[0-9]{14}), )?tok/s= {overall_tps}, (?:tok/s_decode= {decode_tps}, ttft= {ttft_s}, )?"
        "mem/s= {} GB/s, peak_mem= {memory_gb} GB"
        + _later(r"quant: (?:None|(?P<quant>[\w.-]{1,60})),")
        + _later(r"mod: (?P<model>[\w.-]{1,200}),")
        + _later(r"dtype: torch\.(?P<dtype>\w{1,20}), device: (?P<backend>[a-z]{1,10})")
        + _later("--prefill_size {prompt_length}")
        + _later("--max_new_tokens {reply_length}")
        + _later("--batch_size {sequences}"),
    )

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        if "quant" not in figures and (dtype := figures.text("dtype")):
            run["setup"] = run["setup"].with_identity("log", quant=spell_quant(dtype))
        stamp = figures.text("at")
        run |= {"at": date_or_none(f"{stamp[:8]}T{stamp[8:]}")} if stamp else {}
        return [_with_rate(run, figures, figures.number("overall_tps"))]


class Torchchat(LabelledParser):
    format = runtime = "torchchat"
    markers = ("Next token throughput", "Time for inference", "torchchat.py", "Time to load model")
    lines = (
        "Generated {generated_tokens} tokens Time for inference {sample}: {} sec total",
        "Time to first token: {ttft_s} sec with (?P<prefill>parallel|sequential)",
        "Next token throughput: {decode_tps} tokens/sec",
        # Until September 2024.
        r"Time for inference {sample}: {total_s} sec total, time to first token {ttft_s} sec with "
        "(?P<prefill>parallel|sequential) prefill, "
        "{generated_tokens} tokens, {overall_tps} tokens/sec",
    )
    header = (_LOAD, _DEVICE)
    program = r"torchchat\.py (?:generate|chat) (?P<model>\w[\w.-]{0,100})?"

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        if figures.text("prefill") == "sequential":
            self.notice("sequential-prefill")
        if total_s := figures.number("total_s"):
            is_blend = (figures.number("ttft_s") or 0) > LARGEST_NEGLIGIBLE_SHARE * total_s
            run["blended_tps" if is_blend else "decode_tps"] = figures.number("overall_tps")
        return [run | {"warmed_up": (figures.count("sample") or 1) > 1}]
