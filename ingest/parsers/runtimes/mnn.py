"""MNN's llm_demo, and llm_bench's table, which only `modelSize` tells from llama-bench's.

prefill speed = 135.00 tok/s
| model      |  modelSize | backend | threads | test  |            t/s |
"""

from ingest.dates import time_of
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading, RunFields
from ingest.parsers.delimited import table_cells
from ingest.parsers.figures import positive, whole
from ingest.parsers.llama.load import size_bytes
from ingest.parsers.runtimes.figures import Figures, setup_of
from ingest.parsers.runtimes.labelled import PATH, LabelledParser
from ingest.patterns import lazy_pattern

_TEST = lazy_pattern(r"(?:(?:pp|prompt=)([0-9]{1,9}))?(?:\+|<br>|\s)?(?:(?:tg|decode=)([0-9]{1,9}))?")
_RATE = lazy_pattern(r"([0-9.,]{1,16}+) {0,3}[^\s0-9.,]{1,3} {0,3}([0-9.,]{1,16})")


class MnnDemo(LabelledParser):
    format = runtime = "mnn"
    markers = ("prompt tokens num", "prefill speed =", "llm_demo ")
    lines = (
        "prompt tokens num = {prompt_tokens}",
        "(?:decode|output) tokens num = {generated_tokens}",
        "prefill speed = {prefill_tps} tok/s",
        "decode speed = {decode_tps} tok/s",
    )
    skipped = r"^ [a-z]{1,12}+ (?:[a-z]{1,12}+ )?(?<=[a-z\s])= {} (?:s|tok/s|MP)"
    program = rf"llm_demo(?:\.exe)?\s {PATH}"

    def runs(self, run: RunFields, figures: Figures) -> list[RunFields]:
        return [run | {"prompt_is_sum": True}]  # over however many prompts its file has


class MnnBench(Parser):
    format = "mnn-bench"
    markers = ("modelSize", "ModelSize", "Modelsize", "modelsize", "MODELSIZE")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.heads: list[str] = []

    def read(self, line: Line) -> bool:
        cells = table_cells(line.text)
        if "modelsize" in (heads := [cell.lower() for cell in cells]):
            self.heads, self.following = heads, True
            if not {"t/s", "speed(tok/s)"} & set(heads):
                self.reading.warn(
                    line, "These heads of MNN's llm_bench are wrapped or cut off before the speed."
                )
        elif not line.text.strip("|-: \t"):  # a rule, or a gap that a paste left
            return False
        elif len(cells) < 3 or "t/s" in cells:  # the table has ended, or llama-bench's begins
            self.following = False
        elif self.following:
            self._read_row(line, dict(zip(self.heads, cells, strict=False)))
        return self.following

    def _read_row(self, line: Line, row: dict[str, str]) -> None:
        test = _TEST.fullmatch(row.get("test") or row.get("llm_demo", ""))
        rates = _RATE.findall(row.get("t/s") or row.get("speed(tok/s)", ""))
        is_closed = line.text.rstrip().endswith("|") or "|" not in line.text
        if not (test and any(test.groups()) and rates and is_closed):
            self.reading.warn(
                line, "This row of MNN's llm_bench is cut off or has no rate, and was left out."
            )
            return
        prompt, reply = map(whole, test.groups())
        if len(rates) == 2:
            run: RunFields = {"prefill_tps": positive(rates[0][0]), "decode_tps": positive(rates[1][0])}
        else:
            field = "blended_tps" if prompt and reply else "prefill_tps" if prompt else "decode_tps"
            run = {field: positive(rates[0][0]), "stddev_tps": positive(rates[0][1]) or 0}
        named = Figures(
            {head: [row[head]] for head in ("model", "backend", "threads", "precision") if head in row}
        )
        setup = setup_of(named, "mnn").model_copy(update={"weight_bytes": size_bytes(row["modelsize"])})
        start = line.text.find(row["modelsize"])  # the model's cell can hold a path
        run |= {"format": self.format, "sources": (line.excerpt(start),), "setup": setup, "at": time_of(line)}
        self.reading.emit_run(
            run | {"prompt_tokens": prompt, "generated_tokens": reply, "depth": 0, "warmed_up": True}
        )
