"""What a timing block of llama.cpp means: its counts and times as one run."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from ingest.dates import date_or_none, time_of
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Reading, RunFields
from ingest.parsers.figures import check_rate, drafting, per_second, positive, prefill_only
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.process import Process, ServerRequest
from ingest.patterns import lazy_pattern

LOAD, PROMPT, EVAL, TOTAL = range(4)
STEP_MS = 0.01
LINES_TO_HEADING = 6


class Tag(NamedTuple):
    is_servers: bool
    era: Era


# What stands before a figure.
TAGS = {
    "llama_print_timings": Tag(False, Era(last=2024)),
    "llama_perf_print": Tag(False, Era(2024, 2024)),
    "llama_perf_context_print": Tag(False, Era(first=2024)),
    "common_perf_print": Tag(False, Era(first=2025)),
    "main:": Tag(False, Era(last=2023)),
    "print_timings:": Tag(True, Era(last=2024)),
    "print_timings": Tag(True, Era(2024, 2024)),
    "print_timing:": Tag(True, Era(first=2024)),
    "": Tag(True, Era(first=2024)),
}
COUNTING_STEPS = Era(first=2026)

_UNIX_TIME = lazy_pattern(r'timestamp"?[=:]([0-9]{10})')
_INTERNAL_HEADING = lazy_pattern(r"\s{0,8}(?:draft:|target:|n_accept |accept )")


@dataclass(slots=True)
class TimingBlock:
    process: Process
    tag: str
    request: ServerRequest | None  # None for the library's blocks
    sources: list[Excerpt]
    figures: list[re.Match[str] | None]  # by place: LOAD, PROMPT, EVAL, TOTAL
    place: int = -1


class Blocks:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.counts_steps = False  # whether this server's rates leave out the first token

    def add(self, block: TimingBlock) -> None:
        load, prompt, reply, _ = block.figures
        line, request = block.sources[0].line, block.request
        prompt_tokens, prefill_tps = self._phase(block, prompt, False) if prompt else (None, None)
        generated_tokens, decode_tps = self._phase(block, reply, bool(request)) if reply else (None, None)
        run: RunFields = {
            "format": "llama-server" if request else "llama.cpp",
            "sources": tuple(block.sources),
            "prompt_tokens": prompt_tokens,
            "prefill_tps": prefill_only(prompt_tokens, prefill_tps),
            "generated_tokens": generated_tokens,
            "decode_tps": decode_tps,
        }
        if load:
            run["load_ms"] = positive(load["ms"])
        if line.stamp:
            run["at"] = time_of(line)
        if request:
            _add_request(run, block, request)
            if prompt and prompt_tokens == 1:  # a cached prompt has no prefill rate, but the client waited
                run["ttft_ms"] = positive(prompt["ms"])
            era = COUNTING_STEPS if self.counts_steps else TAGS[block.tag].era
        elif self._is_internal(block.process, line, (prompt_tokens or 0) + (generated_tokens or 0)):
            return
        else:
            _add_library_call(run, block.process)
            era = _library_era(block)
        if decode_tps or self._stands_without_decode(block, run):
            block.process.add(run, era)

    def _phase(
        self, block: TimingBlock, found: re.Match[str], is_reply: bool
    ) -> tuple[int | None, float | None]:
        time, count, each, rate = found.group("ms", "count", "each", "rate")
        if not count:
            return None, None
        tokens, ms, printed_tps = int(count), positive(time), positive(rate)
        if ms is None or not tokens:
            # The library's counts have a floor of 1, so one token in no time is a phase that never happened.
            return None if tokens == 1 and block.request is None else tokens, None
        if is_reply and tokens == 1:
            return tokens, None
        if is_reply and self._leaves_out_first_token(tokens, ms, positive(each), printed_tps):
            tokens -= 1
        tps = 1000 * tokens / ms
        if printed_tps and abs(printed_tps - tps) > STEP_MS:
            line = next(
                (line for line, *_ in block.sources if line.text is found.string), block.sources[0].line
            )
            check_rate(self.reading, line, printed_tps, tokens, ms, STEP_MS)
        return tokens, tps

    def _leaves_out_first_token(self, tokens: int, ms: float, each: float | None, tps: float | None) -> bool:
        """The newest servers print N tokens but divide by N - 1. Where rounding hides which, as before."""
        if not (each and tps):
            return self.counts_steps
        if not _reproduces(tokens - 1, ms, each, tps):
            self.counts_steps = False
        elif not _reproduces(tokens, ms, each, tps):
            self.counts_steps = True
        return self.counts_steps

    def _is_internal(self, process: Process, line: Line, tokens: int) -> bool:
        """Some programs end with the library's counters, which add up what they have already reported."""
        summed, process.summed_tokens = process.summed_tokens, 0
        if not summed and not (process.recent and process.recent[-1].get("speculative")):
            return False
        texts = [before.text.strip() for before in self.reading.lines_before(line, LINES_TO_HEADING)]
        above = next((text for text in reversed(texts) if text and "_print" not in text), "")
        if summed:
            return tokens >= summed and above.endswith(("|", "}", '"'))
        return bool(_INTERNAL_HEADING.match(above))

    def _stands_without_decode(self, block: TimingBlock, run: RunFields) -> bool:
        (_, prompt, reply, _), line = block.figures, block.sources[0].line
        if reply and reply["blended"]:
            run["blended_tps"] = per_second(1, positive(reply["blended"]))
            self.reading.warn(line, "This early build times prompt and reply together, so it gives no rate.")
            return True
        if not (run["prompt_tokens"] or run["generated_tokens"]):
            cause = "evaluated no token" if reply else "ends before its eval lines"
            self.reading.warn(line, f"This timing block {cause}, so it was left out.")
            return False
        if reply is None:
            self.reading.warn(line, "This timing block ends before its eval line, so it has no decode rate.")
        if any(one and int(one["count"] or 0) > 1 and not positive(one["ms"]) for one in (prompt, reply)):
            self.reading.warn(
                line,
                "This block has token counts but no times. If they are 0.00, the timers were off: drop "
                "--no-perf, or pass no_perf=False in llama-cpp-python.",
            )
        return True


def _reproduces(tokens: int, ms: float, each_ms: float, tps: float) -> bool:
    """Says whether this count gives both printed figures, to their rounding and the time's."""
    return abs(ms / tokens - each_ms) <= STEP_MS * (0.51 + 0.5 / tokens) and (
        abs(1000 * tokens / ms - tps) <= STEP_MS * (0.51 + 0.5 * tps / ms)
    )


def _add_request(run: RunFields, block: TimingBlock, request: ServerRequest) -> None:
    _, prompt, reply, _ = block.figures
    depth, recent = request.cached_tokens, block.process.recent
    if depth is None and request.final_tokens and prompt and reply:
        added = int(prompt["count"] or 0) + int(reply["count"] or 0) - 1  # the last token is never fed back
        depth = request.final_tokens - added if request.final_tokens >= added else None
    run["depth"], run["overlapped"] = depth, request.overlapped
    # Where the log ends before the draft line could come, the request before shows how the server runs.
    if request.speculative or (not request.final_tokens and recent and recent[-1].get("speculative")):
        run["speculative"], run["draft_acceptance"] = True, request.draft_acceptance
        run |= drafting(request.accept_length, request.accepted_tokens, run["generated_tokens"])
    if block.tag == "print_timings" and (unix := _UNIX_TIME.search(block.sources[0].line.text)):
        run["at"] = date_or_none(unix[1])


def _add_library_call(run: RunFields, process: Process) -> None:
    facts, capacity = process.header.facts, process.header.loads[-1].number("n_ctx")
    tokens = (run["prompt_tokens"] or 0) + (run["generated_tokens"] or 0)
    # Past the context's capacity, text is evaluated again or in separate chunks.
    run["prompt_is_sum"] = "sums prompts" in facts or bool(capacity and tokens > capacity + 1)
    starts_empty = "generate" in facts and "session" not in facts and not process.recent
    run["depth"], process.reused_tokens = 0 if starts_empty else process.reused_tokens, None


def _library_era(block: TimingBlock) -> Era:
    """The total line gained its token count in January 2024."""
    total = block.figures[TOTAL]
    if block.tag == "llama_print_timings" and total and (total["count"] or total.string.endswith("ms")):
        return Era(2024, 2024) if total["count"] else Era(2023, 2023)
    return TAGS[block.tag].era
