"""The `timings` object in llama-server's responses."""

import re

from ingest.dates import date_or_none, time_of
from ingest.guesses import file_name
from ingest.parsers.base import Reading, RunFields
from ingest.parsers.figures import check_rate, per_second, positive, prefill_only, share_of, whole
from ingest.parsers.json_fields import Fields, JsonFieldsParser
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.process import Process, Processes
from ingest.patterns import lazy_pattern

_FINGERPRINT = lazy_pattern(r"b([0-9]{1,6})-([0-9a-f]{7,12})")
# A server answers to any name that a client sends, such as gpt-3.5-turbo.
_REAL_MODEL = lazy_pattern(r"gguf|[0-9][bm]\b", re.I)


class Responses(JsonFieldsParser):
    format = "llama-server-response"
    figures = frozenset(
        {"cache_n", "prompt_n", "prompt_ms", "prompt_per_token_ms", "prompt_per_second"}
        | {"draft_n", "draft_n_accepted"}
        | {"predicted_n", "predicted_ms", "predicted_per_token_ms", "predicted_per_second"}
    )
    context = frozenset({"model", "created", "system_fingerprint"})
    is_nested = True
    markers = (
        *(f"{key}{quote}" for key in (*context, "cache_n", "prompt_n", "predicted_n") for quote in "\"'"),
        *("prompt_ms", "predicted_ms"),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.held: tuple[Process, RunFields] | None = None

    def take(self, fields: Fields, is_whole: bool) -> None:
        values, line = fields.values, fields.sources[0].line
        if not values.keys() & {"prompt_ms", "predicted_ms"}:
            if not is_whole:
                self.reading.warn(line, "This response's timings are cut off, and were left out.")
            return
        (prompt, prefill_tps), (generated, decode_tps) = (
            self._phase(fields, p) for p in ("prompt", "predicted")
        )
        if "predicted_ms" not in values:
            self.reading.warn(line, "This response's timings end early, so it has no decode rate.")
        elif not is_whole and "predicted_per_second" not in values:
            self.reading.warn(
                line, "This response's timings end early, so its decode rate may count one token more."
            )
        if not (prompt or generated):
            self.reading.warn(line, "This response evaluated no token, so it was left out.")
            return
        run = {
            "format": self.format,
            "sources": tuple(fields.sources),
            "at": date_or_none(values.get("created")) or time_of(line),
            "prompt_tokens": prompt,
            "prefill_tps": prefill_only(prompt, prefill_tps),
            "ttft_ms": positive(values.get("prompt_ms")) if prompt == 1 else None,
            "generated_tokens": generated,
            "decode_tps": None if values.get("predicted_n") == "1" else decode_tps,
            "depth": cached if (cached := whole(values.get("cache_n"))) != -1 else None,
            "speculative": bool(drafted := whole(values.get("draft_n"))),
            "draft_acceptance": share_of(whole(values.get("draft_n_accepted")), drafted),
        }
        if not (self.held and _continues(self.held[1], run, prefill_tps)):
            self._release()
        self.held = (self._process_of(values), run | {"chunk": prefill_tps})

    def finish(self) -> None:
        super().finish()
        self._release()

    def _phase(self, fields: Fields, name: str) -> tuple[int | None, float | None]:
        values = fields.values
        tokens, ms = whole(values.get(f"{name}_n")), positive(values.get(f"{name}_ms"))
        tokens = None if tokens == -1 else tokens
        printed_tps = positive(values.get(f"{name}_per_second"))
        # The newest servers count N tokens but divide by N - 1.
        if name == "predicted" and tokens and ms and printed_tps and tokens > 1:
            tokens -= abs(printed_tps * ms / 1000 - (tokens - 1)) < 0.05
        check_rate(self.reading, fields.sources[0].line, printed_tps, tokens, ms, step_ms=0.001)
        return tokens, per_second(tokens, ms)

    def _process_of(self, values: dict[str, str]) -> Process:
        facts = {}
        if _REAL_MODEL.search(model := file_name(values.get("model", ""))):
            facts["file"] = model
        if build := _FINGERPRINT.fullmatch(values.get("system_fingerprint", "")):
            facts |= {"build": build[1], "commit": build[2]}
        process = self.processes.current
        if process.first_line is None and facts and facts != process.header.facts:
            self.processes.start_another()
            self.processes.current.change().facts |= facts
        self.processes.current.has_runs = True
        return self.processes.current

    def _release(self) -> None:
        if self.held:
            (process, run), self.held = self.held, None
            del run["chunk"]
            # A verbose server logs the response beside its own timing lines.
            if not process.has_reported((run["prefill_tps"], run["decode_tps"]), self.format, step=0):
                process.add(run, Era())


def _continues(earlier: RunFields, run: RunFields, prefill_tps: float | None) -> bool:
    """With `timings_per_token`, every chunk of a stream has the totals so far."""
    is_longer = (run["generated_tokens"] or 0) > (earlier["generated_tokens"] or 0)
    return bool(prefill_tps) and prefill_tps == earlier["chunk"] and is_longer
