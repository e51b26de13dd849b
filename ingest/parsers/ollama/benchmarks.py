"""Rates without times: those of Ollama's bench tool, and the tables that people's scripts make.

BenchmarkModel/name=qwen3:8b/step=generate 1 7142857.14 ns/token 140.00 token/sec
| Run | Eval Rate (Tokens/Second) |
"""

import re

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.delimited import table_cells
from ingest.parsers.figures import positive
from ingest.parsers.ollama.models import Models
from ingest.quants import spell_quant

STEPS = {"prefill": ("prompt_tokens", "prefill_tps"), "generate": ("generated_tokens", "decode_tps")}

_STEP = re.compile(
    r"BenchmarkModel/name=(\S{1,200}?)/step=(\w{1,20})\s{1,20}([0-9]{1,9})\s"
    r"(?:.{0,40}?ns/token\s{1,20}([0-9.]{1,20}) token/sec)?"
)
_DESCRIPTION = re.compile(r"# Model: (\S{1,200}) \|.{0,40}\| Quant: (\w{1,20})")
_RATE_CELL = re.compile(r"([0-9.,]{1,12})(?: ?(?:tok(?:ens?)?|t)/s(?:ec(?:ond)?)?)?", re.I)
_SUMMARY_ROW = re.compile(r"average|avg|mean|median|\bm(?:in|ax)\b|total", re.I)


class OllamaBench(Parser):
    format = "ollama-bench"
    markers = ("BenchmarkModel/name=", "| Quant: ")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.quants: dict[str, str] = {}

    def read(self, line: Line) -> bool:
        if described := _DESCRIPTION.search(line.text):
            self.quants = {described[1]: spell_quant(described[2])}
        found = _STEP.search(line.text)
        if found and found[2] in STEPS and found[4]:
            count, rate = STEPS[found[2]]
            setup = self.reading.shared(Models).setup(found[1])
            run = {
                "format": self.format,
                "sources": (line.excerpt(*found.span()),),
                "setup": setup.with_identity("log", quant=self.quants.get(found[1])),
                # Go's benchmark format has iterations here; only some versions put the tokens there.
                count: int(found[3]) if int(found[3]) > 1 else None,
            }
            self.reading.emit_run(run | {rate: positive(found[4])})
        elif found and found[2] in STEPS:
            self.reading.warn(line, "This line of Ollama's benchmark is cut off, and was left out.")
        return bool(found)


class OllamaTable(Parser):
    format = "ollama-table"
    markers = ("Eval Rate", "Eval rate", "eval rate", "EVAL RATE")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.fields: list[str | None] = []

    def read(self, line: Line) -> bool:
        cells = table_cells(line.text) if line.text.rstrip().endswith("|") else []
        fields = list(map(_field_of, cells))
        if "decode_tps" in fields and not any(map(_RATE_CELL.fullmatch, cells)):
            self.fields, self.following = fields, True
        elif not self.following or len(cells) != len(self.fields):
            self.following = False
        elif not _SUMMARY_ROW.match(cells[0]):
            self._read_row(line, dict(zip(self.fields, cells, strict=True)))
        return self.following

    def _read_row(self, line: Line, row: dict[str | None, str]) -> None:
        cells = {field: _RATE_CELL.fullmatch(row.get(field, "")) for field in ("prefill_tps", "decode_tps")}
        if rates := {field: positive(cell[1]) for field, cell in cells.items() if cell}:
            start = line.text.rfind(row["decode_tps"])  # alone, as another cell may hold the prompt
            run = {
                "format": self.format,
                "sources": (line.excerpt(start, start + len(row["decode_tps"])),),
                "setup": self.reading.shared(Models).setup(row.get("model") or None),
            }
            self.reading.emit_run(run | rates)


def _field_of(head: str) -> str | None:
    head = head.lower()
    if "eval rate" in head:
        return "prefill_tps" if "prompt" in head else "decode_tps"
    return "model" if head in ("model", "model name") else None
