"""mlx-lm's and mlx-vlm's three closing lines, and mlx_lm.benchmark.

Prompt: 512 tokens, 800.000 tokens-per-sec
Trial 1:  prompt_tps=800.000, generation_tps=60.000, peak_memory=4.500
"""

from typing import ClassVar

from ingest.parsers.base import RunFields
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import LabelledParser

LEAST_TRIALS_FOR_A_TREND = 4
LARGEST_HARMLESS_FALL = 0.1


class MlxGenerate(LabelledParser):
    format = runtime = "mlx"
    markers = ("tokens-per-sec", "mlx_lm", "mlx_vlm", "[batch_generate]", "Files: ['")
    lines = (
        r"(?P<batched>\[batch_generate\] )?Prompt: (?:{prompt_tokens} tokens, )?{prefill_tps} tokens-per-sec",
        "Generation: (?:{generated_tokens} tokens, )?{decode_tps} tokens-per-sec",
        "Peak memory: {memory_gb} GB",
    )
    header = (r"\[batch_generate\] Finished processing {}/{batch}", r"(?P<image>Files: \[')")
    program = r"mlx_v?lm[.\s](?:generate|chat)"
    flags: ClassVar = {
        "model": "--model",
        "image": "--image|--video",
        "draft": "--draft-model",
        "kv_bits": "--kv-bits",
        "micro_batch": "--prefill-step-size",
    }

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        if "batched" in figures:  # totals, which can be judged only if the batch's size is known
            run |= {"sequences": figures.count("batch") or 1, "overlapped": "batch" not in figures}
        return [run]


class MlxBenchmark(LabelledParser):
    format, runtime = "mlx-benchmark", "mlx"
    markers = ("generation_tps=", "Timing with prompt_tokens", "mlx_lm")
    lines = (
        "Trial {repetition}: prompt_tps={each_prefill}, generation_tps={each_decode}, peak_memory={memory_gb}",
        "prompt_tps={prefill_tps}, generation_tps={decode_tps:3}(?:, peak_memory={memory_gb})?",
    )
    header = (
        "Timing with prompt_tokens={prompt_length}(?:,| and) generation_tokens={reply_length}"
        "(?:, batch_size={sequences})?",
    )
    owed = "prompt_tps=[0-9].{0,80}generation_tps="
    program = r"mlx_lm[.\s]benchmark"
    flags: ClassVar = {
        "model": "--model",
        "prompt_length": "-p|--prompt-tokens",
        "reply_length": "-g|--generation-tokens",
        "sequences": "-b|--batch-size",
        "micro_batch": "--prefill-step-size",
    }

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        for trials in map(figures.numbers, ("each_decode", "each_prefill")):
            is_falling = len(trials) >= LEAST_TRIALS_FOR_A_TREND and trials == sorted(trials, reverse=True)
            if is_falling and trials[-1] < (1 - LARGEST_HARMLESS_FALL) * trials[0]:
                self.notice("falling-trials", first=trials[0], last=trials[-1])
                break
        if "repetition" in figures and not figures.keys() & {"prompt_length", "sequences"}:
            self.reading.warn(
                self.sources[0].line,
                "These trials lack their `Timing with` line, so the batch is taken to be 1.",
            )
        means = {"prefill_tps": figures.mean("each_prefill"), "decode_tps": figures.mean("each_decode")}
        return [means | run | {"depth": 0, "warmed_up": True}]
