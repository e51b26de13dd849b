"""Ollama's bench tool, which gives rates without times.

# Model: qwen3:8b | Params: 8.2B | Quant: Q4_K_M | Family: qwen3 | Size: 6000000000 | VRAM: 3000000000
BenchmarkModel/name=qwen3:8b/step=generate 1 7142857.14 ns/token 140.00 token/sec
qwen3:8b,generate,200,7142857.14,140.00
"""

from estimator.vocabulary.quants import spell_quant
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading, RunFields
from ingest.parsers.delimited import DelimitedParser, digits_of_count
from ingest.parsers.figures import check_rate, positive, whole
from ingest.parsers.ollama.models import Models
from ingest.patterns import lazy_pattern

FORMAT = "ollama-bench"
MOST_MODELS = 1000
STEPS = {"prefill": ("prompt_tokens", "prefill_tps"), "generate": ("generated_tokens", "decode_tps")}

_STEP = lazy_pattern(
    r"BenchmarkModel/name=(\S{1,200}?)/step=(\w{1,20})\s{1,20}([0-9]{1,9})\s"
    r"(?:.{0,40}?ns/token\s{1,20}([0-9.]{1,20}) token/sec)?"
)
_DESCRIPTION = lazy_pattern(r"# Model: (\S{1,200}) \|")
_DETAIL = lazy_pattern(r"\| (Quant|Size|VRAM): (\w{1,20})")


class _Bench:
    """What the bench tool's two formats share: the line that describes each model, and a step's meaning."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._described: dict[str, dict[str, str]] = {}

    def describe(self, model: str, details: dict[str, str]) -> None:
        if len(self._described) == MOST_MODELS:
            self._described.clear()
        self._described[model] = details

    def emit(self, model: str, step: str, tokens: int | None, tps: float | None, source: Excerpt) -> None:
        details, (count, rate) = self._described.get(model, {}), STEPS[step]
        size_bytes, vram_bytes = whole(details.get("Size")), whole(details.get("VRAM"))
        run: RunFields = self.reading.shared(Models).circumstances(model)
        run["setup"] = run["setup"].with_identity(
            "log",
            quant=spell_quant(details["Quant"]) if "Quant" in details else None,
            backend="cpu" if size_bytes and vram_bytes == 0 else None,
        )
        self.reading.emit_run(run | {"format": FORMAT, "sources": (source,), count: tokens, rate: tps})
        if size_bytes and vram_bytes and (cpu := round(100 - 100 * vram_bytes / size_bytes)) > 0:
            values: dict[str, str | int | float] = {"runtime": "ollama", "cpu": cpu, "gpu": 100 - cpu}
            self.reading.emit_notice("split-in-ollama-bench", source, values, last_line=source.line.number)


class OllamaBench(Parser):
    format = FORMAT
    markers = ("BenchmarkModel/name=", "| Quant: ")

    def read(self, line: Line) -> bool:
        bench = self.reading.shared(_Bench)
        if described := _DESCRIPTION.search(line.text):
            bench.describe(described[1], dict(_DETAIL.findall(line.text)))
        found = _STEP.search(line.text)
        if found and found[2] in STEPS and found[4]:
            # Go's benchmark format has iterations here; only some versions put the tokens there.
            tokens = int(found[3]) if int(found[3]) > 1 else None
            bench.emit(found[1], found[2], tokens, positive(found[4]), line.excerpt(*found.span()))
        elif found and found[2] in STEPS:
            self.reading.warn(line, "This line of Ollama's benchmark is cut off, and was left out.")
        return bool(found)


class OllamaBenchCsv(DelimitedParser):
    format = FORMAT
    markers = ("NS_PER_COUNT", "ns_per_count")
    required = frozenset({"name", "step", "count", "ns_per_count", "token_per_sec"})

    def take(self, line: Line, cells: list[str]) -> bool:
        row = dict(zip(self.heads, cells, strict=False))
        if row.get("count", "").isalpha():  # the heads of another table
            self.finish()
        if row.get("step") not in STEPS:
            return row.get("step") in ("ttft", "load", "total")
        tokens, tps = whole(digits_of_count(row.get("count", ""))), positive(row.get("token_per_sec"))
        if not (tokens and tps and row.get("name")):
            self.reading.warn(line, "This row of Ollama's benchmark has no rate, and was left out.")
            return True
        each_ns = positive(row.get("ns_per_count"))
        check_rate(self.reading, line, tps, tokens, each_ns and tokens * each_ns / 1e6, step_ms=0)
        self.reading.shared(_Bench).emit(row["name"], row["step"], tokens, tps, line.excerpt())
        return True
