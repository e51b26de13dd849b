"""OpenVINO GenAI's benchmark samples, and its llm_bench.

TTFT: 230.00 ± 7.50 ms
[ INFO ] [1] First token latency: 540.00 ms/token, other tokens latency: 50.00 ms/token, len of tokens: 128 * 1
"""

from typing import ClassVar

from ingest.lines import Line
from ingest.parsers.base import RunFields
from ingest.parsers.figures import per_second
from ingest.parsers.runtimes.figures import Figures
from ingest.parsers.runtimes.labelled import PATH, LabelledParser

_SPREAD = r"[^\s\d]{1,3} \S{1,16}?"  # the ± may be garbled, and one iteration has no deviation
# An iteration, which leaves out [warm-up] and [Average]; then its chat and its prompt.
_ITERATION = r"\[[0-9]{1,6}\](?P<chat>\[C[0-9]{1,6}\])?(?:\[P(?P<turn>[0-9]{1,6})\])?"


class OpenVinoSample(LabelledParser):
    format = runtime = "openvino"
    markers = ("Detokenization time:", "TPOT: ", "benchmark_genai", "benchmark_vlm", "Prompt token size")
    order = "any"
    lines = (
        "Prompt token size: {prompt_tokens}",
        "Output token size: {generated_tokens}",
        "Load time: {load_ms} ms",
        f"Generate time: {{total_ms}} {_SPREAD} ms",
        f"(?P<image>Embeddings preparation time): {{}} {_SPREAD} ms",
        f"TTFT: {{ttft_ms}} {_SPREAD} ms",
        f"TPOT: {{tpot_ms}} {_SPREAD} ms",
        f"Throughput : {{decode_tps}} {_SPREAD} tokens/s",
    )
    skipped = f"okenization time: {{}} {_SPREAD} ms"
    program = "benchmark_(?:genai|vlm)"
    flags: ClassVar = {"model": "-m|--model", "backend": "-d|--device"}

    def continues(self, index: int, named: dict[str, str], line: Line) -> bool:
        """The end of a clipped block must not take the next one's prompt."""
        is_next = "decode_tps" in self.figures and named.keys() & {"prompt_tokens", "load_ms"}
        return not is_next and super().continues(index, named, line)

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        if "tpot_ms" not in figures:
            return [run] if "ttft_ms" in figures else []
        # In 2024 TPOT counted the first token, so with no other it is TTFT again.
        tpot_ms, ttft_ms, total_ms = (
            figures.number(name) or 0 for name in ("tpot_ms", "ttft_ms", "total_ms")
        )
        is_first_token = tpot_ms == ttft_ms or 0 < total_ms < ttft_ms + tpot_ms / 2
        decode_tps = None if is_first_token else run.get("decode_tps")
        prefill_tps = per_second(run["prompt_tokens"], run.get("ttft_ms"))
        return [run | {"prefill_tps": prefill_tps, "decode_tps": decode_tps, "depth": 0, "warmed_up": True}]


class OpenVinoBench(LabelledParser):
    format, runtime = "openvino-llm-bench", "openvino"
    markers = ("Input token size:", "First token latency:", "Model path=", "Pipeline initialization time")
    lines = (
        f"{_ITERATION} Input token size: {{prompt_tokens}}(?:, Output size: {{generated_tokens}})?",
        f"{_ITERATION} First token latency: {{ttft_ms}} ms(?:/[0-9]{{0,6}}tokens?)?, "
        "other tokens latency: (?:{step_ms} ms/{sequences}?token|NA)",
    )
    header = (f"Model path={PATH}", "(?:Pipeline initialization|From pretrained) time: {load_s}s")
    owed = r"\[[0-9]{1,6}\](?:\[\w{1,9}\]){0,4} First token latency:"
    skipped = "(?:token|infer) latency:|Generation Time:"

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        """A step makes one token for each sequence. In a chat, the first latency is for each token of the prompt."""
        prompt, first_ms = run["prompt_tokens"], run.get("ttft_ms")
        run |= {"prefill_tps": per_second(prompt, first_ms), "depth": 0}
        if "chat" in figures:
            run |= {
                "prefill_tps": per_second(1, first_ms),
                "ttft_ms": first_ms and prompt and first_ms * prompt,
            }
            run["depth"] = None if figures.count("turn") else 0
        decode_tps = per_second(run["sequences"], figures.number("step_ms"))
        return [run | {"decode_tps": decode_tps, "warmed_up": True}]
