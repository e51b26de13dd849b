"""Ollama's `--verbose` block, and the last chunk of a reply from its API."""

import re

from ingest.dates import date_or_none, time_of
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading, RunFields
from ingest.parsers.figures import check_rate, is_near, per_second, positive, prefill_only, whole
from ingest.parsers.json_fields import Fields, JsonFieldsParser
from ingest.parsers.llama.relay import Relay
from ingest.parsers.ollama import models
from ingest.patterns import lazy_pattern

# In the order in which they are printed.
LABELS = (
    *("total duration", "load duration", "prompt eval count", "prompt eval cached", "prompt eval duration"),
    *("prompt eval rate", "eval count", "eval duration", "eval rate"),
)
MS_PER_UNIT = {"h": 3.6e6, "m": 6e4, "s": 1e3, "ms": 1.0, "ns": 1e-6}

# A terminal can garble the µ, and people put figures in bold.
_DURATION_PART = r"([0-9.]{1,20})(h|ms|m|ns|s|[^\s0-9.]{1,2}s)"
_LINE = lazy_pattern(
    rf"(?<![Pp]rompt )({'|'.join(LABELS)})(?: count)?:[\s*]{{1,24}}+"
    rf"(?:([0-9.,]{{1,20}})\*{{0,2}} token(?:\(s\)|s/s)|((?:{_DURATION_PART}){{1,3}})(?<=s)(?!\w))?"
)


def _emit(reading: Reading, run: RunFields, model: str | None = None) -> None:
    line = run["sources"][0].line
    if not any(run.get(key) for key in ("prompt_tokens", "generated_tokens", "prefill_tps", "decode_tps")):
        reading.warn(line, "These Ollama statistics count no tokens, so they were left out.")
        return
    if run["decode_tps"] is None:
        reading.warn(
            line, "These Ollama statistics lack the reply's count or time, so there is no decode rate."
        )
    if run["prompt_tokens"] == 1 and run["prefill_tps"]:
        run["ttft_ms"] = 1000 / run["prefill_tps"]
    run["prefill_tps"] = prefill_only(run["prompt_tokens"], run["prefill_tps"])
    run["decode_tps"] = None if run["generated_tokens"] == 1 else run["decode_tps"]
    known = reading.shared(models.Models)
    reading.shared(Relay).add_reply(run | known.circumstances(model), model or known.asked)


class OllamaVerbose(Parser):
    format = "ollama"
    markers = (
        "total duration:",
        "load duration:",
        "eval count:",
        "eval cached",
        "eval duration:",
        "eval rate:",
        *models.MARKERS,
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.figures: dict[str, float | None] = {}
        self.sources: list[Excerpt] = []

    def read(self, line: Line) -> bool:
        if command := models.COMMAND.search(line.text):
            self.finish()
            self.reading.shared(models.Models).asked = command[1]
        claimed = False
        for found in _LINE.finditer(line.text):
            label = found[1]
            if not (found[2] or found[3]):
                if self.figures:
                    self.reading.warn(line, f"This line's {label} is cut off or damaged, and was left out.")
                continue
            if any(LABELS.index(label) <= LABELS.index(earlier) for earlier in self.figures):
                self.finish()
            self.figures[label] = positive(found[2]) if found[2] else _duration_ms(found[3])
            self.sources.append(line.excerpt(*found.span()))
            claimed = True
            if label == LABELS[-1]:
                self.finish()
        return claimed

    def finish(self) -> None:
        figures, sources = self.figures, tuple(self.sources)
        self.figures, self.sources = {}, []
        if figures.keys() <= {"total duration"}:
            return  # any program may print that
        run: RunFields = {"format": self.format, "sources": sources, "at": time_of(sources[0].line)}
        run["load_ms"], cached = figures.get("load duration"), round(figures.get("prompt eval cached") or 0)
        for phase, count, rate in (
            ("prompt eval", "prompt_tokens", "prefill_tps"),
            ("eval", "generated_tokens", "decode_tps"),
        ):
            printed_count, ms, printed_tps = (
                figures.get(f"{phase} {what}") for what in ("count", "duration", "rate")
            )
            tokens = round(printed_count) if printed_count else None
            if phase == "prompt eval" and cached and tokens:
                run["depth"] = cached
                includes_cached = not (printed_tps and ms and is_near(printed_tps, tokens, ms, 0))
                tokens = max(tokens - cached, 0) if includes_cached else tokens
            check_rate(self.reading, sources[0].line, printed_tps, tokens, ms, step_ms=0)
            run[count], run[rate] = tokens, per_second(tokens, ms) or printed_tps
        _emit(self.reading, run)


class OllamaApi(JsonFieldsParser):
    format = "ollama-api"
    figures = frozenset(
        {"load_duration", "prompt_eval_count", "prompt_eval_cached_count", "prompt_eval_duration"}
        | {"eval_count", "eval_duration"}
    )
    context = frozenset({"model", "created_at"})
    markers = ("load_duration", "eval_count", "eval_duration", '"model"', "'model'", "created_at")

    def take(self, fields: Fields, is_whole: bool) -> None:
        values = fields.values
        if not values.keys() & {"prompt_eval_duration", "eval_duration", "load_duration"}:
            return
        load_ms, prefill_ms, decode_ms = (
            (ns := positive(values.get(f"{phase}_duration"))) and ns * MS_PER_UNIT["ns"]
            for phase in ("load", "prompt_eval", "eval")
        )
        cached, prompt = whole(values.get("prompt_eval_cached_count")), whole(values.get("prompt_eval_count"))
        # The count includes cached tokens, and the duration does not.
        prompt = prompt and max(prompt - (cached or 0), 0)
        generated = whole(values.get("eval_count"))
        run = {
            "format": self.format,
            "sources": tuple(fields.sources),
            "at": date_or_none(values.get("created_at")),
            "load_ms": load_ms,
            "prompt_tokens": prompt,
            "prefill_tps": per_second(prompt, prefill_ms),
            "generated_tokens": generated,
            "decode_tps": per_second(generated, decode_ms),
            "depth": cached,
        }
        _emit(self.reading, run, values.get("model"))


def _duration_ms(text: str) -> float | None:
    """Go's spelling: `847ms`, `2m7.682s`."""
    parts = re.findall(_DURATION_PART, text)
    return sum((positive(number) or 0) * MS_PER_UNIT.get(unit, 1e-3) for number, unit in parts) or None
