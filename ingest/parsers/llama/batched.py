"""llama-batched-bench's table and JSONL, and the sweep table of ik_llama.cpp, which has no B column."""

from collections.abc import Mapping

from ingest.dates import time_of
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.delimited import table_cells
from ingest.parsers.figures import check_rate, positive, prefill_only, whole
from ingest.parsers.json_fields import Fields, JsonFieldsParser
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.process import Processes

FORMAT = "llama-batched-bench"
# The table's heads, and JSONL's keys for them.
KEYS = {"pp": "pp", "tg": "tg", "b": "pl", "n_kv": "n_kv", "t_pp": "t_pp", "t_tg": "t_tg"}
KEYS |= {"s_pp": "speed_pp", "s_tg": "speed_tg"}
CONTEXT_KEYS = ("n_batch", "n_ubatch", "flash_attn")
MOST_STRAY_LINES = 200


def _add(reading: Reading, row: Mapping[str, str], sources: tuple[Excerpt, ...]) -> None:
    line = sources[0].line
    prompt, generated, sequences = whole(row.get("pp")), whole(row.get("tg")), whole(row.get("pl", "1"))
    if prompt is None or generated is None or not sequences or "speed_tg" not in row:
        reading.warn(line, "This llama-batched-bench row is cut off or damaged, and was left out.")
        return
    prefill_tps, decode_tps = positive(row.get("speed_pp")), positive(row["speed_tg"])
    prefill_s, decode_s = positive(row.get("t_pp")), positive(row.get("t_tg"))
    # N_KV shows a shared prompt in some builds only; the rate and the time always do.
    evaluated = prefill_tps * prefill_s if prefill_tps and prefill_s else None
    is_shared = sequences > 1 and evaluated is not None and evaluated < prompt * (sequences + 1) / 2
    prompt, generated = prompt * (1 if is_shared else sequences), generated * sequences
    check_rate(reading, line, prefill_tps, prompt, prefill_s and prefill_s * 1000, step_ms=1)
    check_rate(reading, line, decode_tps, generated, decode_s and decode_s * 1000, step_ms=1)
    process = reading.shared(Processes).current
    process.summed_tokens += prompt
    run = {
        "format": FORMAT,
        "sources": sources,
        "at": time_of(line),
        "prompt_tokens": prompt,
        "prefill_tps": prefill_only(prompt, prefill_tps) if prompt else None,
        "generated_tokens": generated,
        "decode_tps": decode_tps if generated else None,
        "sequences": sequences,
        "shared_prompt": is_shared,
        "depth": 0 if "pl" in row else whole(row.get("n_kv")),
        "warmed_up": True,
    }
    process.add(run, Era())


class BatchedTable(Parser):
    format = FORMAT
    markers = ("S_PP", "T_PP")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.keys: list[str] = []
        self.stray_lines = self.heads_number = 0

    def read(self, line: Line) -> bool:
        cells = table_cells(line.text)
        if "S_PP" in line.text and "S_TG" in line.text:
            self.keys = [KEYS.get(cell.lower().partition(" ")[0], "") for cell in cells]
            self.following, self.stray_lines, self.heads_number = True, 0, line.number
            return True
        if "T_PP" in line.text and line.text.startswith("|"):
            self.reading.warn(line, "These heads are wrapped or cut off, so their table was left out.")
            self.following = False
        if not self.following:
            return False
        if len(cells) < 2 or whole(cells[0]) is None:
            self.stray_lines += 1
            is_another_table = len(cells) > 1 and cells[0][:1].isalpha() and line.text.startswith("|")
            is_rest_of_heads = line.number == self.heads_number + 1
            self.following = is_rest_of_heads or (
                self.stray_lines < MOST_STRAY_LINES and not is_another_table
            )
            return False
        if line.text.lstrip().startswith("|") and not line.text.rstrip().endswith("|"):
            cells.pop()  # it may have lost digits
        self.stray_lines = 0
        _add(self.reading, dict(zip(self.keys, cells, strict=False)), (line.excerpt(),))
        return True


class BatchedJson(JsonFieldsParser):
    format = FORMAT
    markers = ('n_kv_max"', 'speed_pp"')
    figures = frozenset(KEYS.values())
    context = frozenset({*CONTEXT_KEYS, "n_threads"})

    def take(self, fields: Fields, is_whole: bool) -> None:
        process, values = self.reading.shared(Processes).current, fields.values
        if not process.has_runs:
            header = process.change()
            header.loads[-1].facts = {k: values[k] for k in CONTEXT_KEYS if k in values} | header.loads[
                -1
            ].facts
            header.facts.setdefault("threads", values.get("n_threads", ""))
        _add(self.reading, values, tuple(fields.sources))
