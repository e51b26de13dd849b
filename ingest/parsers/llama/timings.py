"""The timing blocks of llama.cpp's library and of its server, from March 2023 on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ingest.dates import date_or_none, time_of
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Reading
from ingest.parsers.figures import check_rate, per_second, positive, prefill_only
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.process import Process, Processes, Request, RunFields
from ingest.parsers.llama.slots import request_in
from ingest.parsers.wrapped import WrappedParser

LOAD, PROMPT, EVAL, TOTAL = range(4)
PLACES = {"load": LOAD, "prompt eval": PROMPT, "eval": EVAL, "generation eval": EVAL, "predict": EVAL}
PLACES["total"] = TOTAL
STEP_MS = 0.01
TAG_REACH = 70

# The tag before a figure: whether it is the server's, and when it was printed so.
TAGS = {
    "llama_print_timings": (False, Era(last=2024)),
    "llama_perf_print": (False, Era(2024, 2024)),
    "llama_perf_context_print": (False, Era(first=2024)),
    "common_perf_print": (False, Era(first=2025)),
    "main:": (False, Era(last=2023)),
    "print_timings:": (True, Era(last=2024)),
    "print_timings": (True, Era(2024, 2024)),
    "print_timing:": (True, Era(first=2024)),
    "": (True, Era(first=2024)),
}

_TAG = re.compile("|".join(tag for tag in TAGS if tag))
_OTHER_COUNTERS = re.compile(r"(?:llama_print_timings|_perf_\w{0,16}print):|^main: {1,4}sample time")
_UNIX_TIME = re.compile(r'timestamp"?[=:]([0-9]{10})')
_INTERNAL_HEADING = re.compile(r"\s{0,8}(?:draft:|target:|n_accept |accept )")


@dataclass(slots=True)
class _Block:
    process: Process
    tag: str
    request: Request | None  # None for the library's blocks
    place: int = -1
    sources: list[Excerpt] = field(default_factory=list)
    figures: dict[int, re.Match[str]] = field(default_factory=dict)


class Timings(WrappedParser):
    format = "llama.cpp"
    markers = ("eval time", "load time", "total time", "predict time", "sample time", "_perf_")
    record = re.compile(
        r"(?P<name>prompt eval|generation eval|eval|load|predict|total) time"
        r"(?:\s{0,12}+=\s{0,20}+(?P<ms>[^\s/]{1,24}?) ?ms"
        r"(?:\s{0,4}+/\s{0,12}+(?:(?P<count>[0-9]{1,9}+) (?P<unit>tokens|runs)"
        r"(?:\s{0,8}+\(\s{0,12}+(?P<each>\S{1,24}+) ms per (?:token|run)"
        r"(?:,\s{0,12}+(?P<rate>\S{1,24}+) tokens per second)?(?P<end>\)))?"
        r"|(?P<blended>[0-9.,]{1,16}+) ms per token))?)?"
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.block: _Block | None = None
        self.counts_steps = False  # whether this server's rates leave out the first token

    def read(self, line: Line) -> bool:
        return super().read(line) or bool(_OTHER_COUNTERS.search(line.text))

    def is_whole(self, found: re.Match[str]) -> bool:
        return bool(found["end"] or found["blended"] or (found["ms"] and found["name"] in ("load", "total")))

    def is_surely_ours(self, found: re.Match[str]) -> bool:
        return bool(found["count"] or _tag_before(found) not in ("", "main:"))

    def take(self, found: re.Match[str], sources: Sequence[Excerpt]) -> bool:
        place, tag, block = PLACES[found["name"]], _tag_before(found), self.block
        # A clipped line has lost its tag, and only its place ties it to the block.
        continues = block is not None and place > block.place and (tag == block.tag or not tag)
        if not (found["count"] or found["blended"] or (found["ms"] and place in (LOAD, TOTAL))):
            is_ours = bool(tag) or found.string.startswith(" =", found.end("name") + len(" time"))
            if is_ours and place in (PROMPT, EVAL) and (tag or continues or place == PROMPT):
                self.reading.warn(
                    sources[0].line, "This timing line is cut off or damaged, and was left out."
                )
            return bool(tag)
        if not continues:
            if place == TOTAL or (place == LOAD and not tag):
                return bool(tag)
            self._close()
            block = self.block = self._open(tag, found)
        assert block is not None
        block.place, block.figures[place] = place, found
        block.sources += sources
        if place == TOTAL and block.request is None:
            self._close()  # a server's block stays open for its release and draft lines
        return True

    def finish(self) -> None:
        super().finish()
        self._close()

    def _open(self, tag: str, found: re.Match[str]) -> _Block:
        process = self.processes.current
        process.has_runs = process.has_runs or tag != "main:"
        if not TAGS[tag][0]:
            return _Block(process, tag, None)
        request = (request_in(process, found.string) if tag else None) or process.reporting or Request(None)
        request.is_running, process.reporting = False, None
        return _Block(process, tag, request)

    def _close(self) -> None:
        block, self.block = self.block, None
        if block is None or (block.tag == "main:" and EVAL not in block.figures):
            return  # whisper.cpp and llama-quantize print such lines too
        figures, first_line = block.figures, block.sources[0].line
        run: RunFields = {"format": self.format, "sources": tuple(block.sources), "at": time_of(first_line)}
        if LOAD in figures:
            run["load_ms"] = positive(figures[LOAD]["ms"])
        if PROMPT in figures:
            tokens, tps = self._phase(block, figures[PROMPT])
            run["prompt_tokens"], run["prefill_tps"] = tokens, prefill_only(tokens, tps)
        if EVAL in figures:
            run["generated_tokens"], run["decode_tps"] = self._phase(block, figures[EVAL])
        if block.request:
            _add_request(run, block, block.request)
        elif self._is_internal(block, run):
            return
        else:
            _add_library_call(run, block)
        if self._is_a_run(block, run):
            block.process.add(run, _era_of(block, self.counts_steps))

    def _phase(self, block: _Block, found: re.Match[str]) -> tuple[int | None, float | None]:
        if not found["count"]:
            return None, None
        tokens, ms, printed_tps = int(found["count"]), positive(found["ms"]), positive(found["rate"])
        if ms is None:
            # The library's counts have a floor of 1, so this is a phase that never happened.
            return None if tokens == 1 and block.request is None else tokens, None
        if block.request and found["name"] != "prompt eval":
            if tokens == 1:
                return tokens, None
            tokens -= self._leaves_out_first_token(tokens, ms, positive(found["each"]), printed_tps)
        tps = per_second(tokens, ms)
        if printed_tps and tps and abs(printed_tps - tps) > STEP_MS:
            line = next(source.line for source in block.sources if source.text.startswith(found["name"]))
            check_rate(self.reading, line, printed_tps, tokens, ms, STEP_MS)
        return tokens, tps

    def _leaves_out_first_token(self, tokens: int, ms: float, each: float | None, tps: float | None) -> bool:
        """The newest servers print N tokens but divide by N - 1. Where rounding hides which, as before."""
        if each and tps:
            fits_all, fits_steps = (
                abs(ms / count - each) <= STEP_MS * (0.51 + 1 / count)
                and abs(1000 * count / ms - tps) <= STEP_MS * (0.51 + tps / ms)
                for count in (tokens, tokens - 1)
            )
            if fits_all != fits_steps:
                self.counts_steps = fits_steps
            return self.counts_steps and fits_steps
        return self.counts_steps

    def _is_internal(self, block: _Block, run: RunFields) -> bool:
        """Some programs end with the library's counters, which add up what they have already reported."""
        process, first_line = block.process, block.sources[0].line
        if process.summed_tokens:
            summed, process.summed_tokens = process.summed_tokens, 0
            counted = (run.get("prompt_tokens") or 0) + (run.get("generated_tokens") or 0)
            before = self.reading.lines_before(first_line, 3)
            return counted >= summed and any(line.text.startswith(("|", "{", "  }", '"')) for line in before)
        if not (process.recent and process.recent[-1].get("speculative")):
            return False
        before = self.reading.lines_before(first_line, 6)
        headings = [line.text for line in before if line.text.strip() and "_print" not in line.text]
        return bool(headings and _INTERNAL_HEADING.match(headings[-1]))

    def _is_a_run(self, block: _Block, run: RunFields) -> bool:
        figures, line = block.figures, block.sources[0].line
        if EVAL in figures and figures[EVAL]["blended"]:
            run["blended_tps"] = per_second(1, positive(figures[EVAL]["blended"]))
            self.reading.warn(line, "This early build times prompt and reply together, so it gives no rate.")
            return True
        if not (run.get("prompt_tokens") or run.get("generated_tokens")):
            cause = "evaluated no token" if EVAL in figures else "ends before its eval lines"
            self.reading.warn(line, f"This timing block {cause}, so it is no run.")
            return False
        if EVAL not in figures:
            self.reading.warn(line, "This timing block ends before its eval line, so it has no decode rate.")
        if run.get("prefill_tps") is None and run.get("decode_tps") is None and _has_blank_times(block):
            self.reading.warn(
                line,
                "This block has token counts but no times. If they are 0.00, the timers were off: drop "
                "--no-perf, or pass no_perf=False in llama-cpp-python.",
            )
        return True


def _tag_before(found: re.Match[str]) -> str:
    start = found.start()
    if start < len("main:") + 3 and not found.string[:start].strip():
        return ""
    tags: list[str] = _TAG.findall(found.string, max(0, start - TAG_REACH), start)
    return tags[-1] if tags else ""


def _has_blank_times(block: _Block) -> bool:
    counted = (found for place, found in block.figures.items() if place in (PROMPT, EVAL))
    return any(int(found["count"] or 0) > 1 and positive(found["ms"]) is None for found in counted)


def _add_request(run: RunFields, block: _Block, request: Request) -> None:
    depth = request.cached_tokens
    if depth is None and request.final_tokens and PROMPT in block.figures and EVAL in block.figures:
        # The last token of a reply is never fed back.
        added = sum(int(block.figures[place]["count"] or 0) for place in (PROMPT, EVAL)) - 1
        depth = request.final_tokens - added if request.final_tokens >= added else None
    # Where the log ends before the draft line could come, the request before it shows how the server runs.
    recent = block.process.recent
    may_have_drafted = not request.final_tokens and bool(recent and recent[-1].get("speculative"))
    run |= {
        "format": "llama-server",
        "depth": depth,
        "overlapped": request.overlapped,
        "speculative": request.speculative or may_have_drafted,
    }
    if block.tag == "print_timings" and (unix := _UNIX_TIME.search(block.sources[0].line.text)):
        run["at"] = date_or_none(unix[1])


def _add_library_call(run: RunFields, block: _Block) -> None:
    process = block.process
    facts, capacity = process.header.facts, process.header.loads[-1].number("n_ctx")
    tokens = (run.get("prompt_tokens") or 0) + (run.get("generated_tokens") or 0)
    # Past the context's capacity, text is evaluated again or in separate chunks.
    run["prompt_is_sum"] = "sums prompts" in facts or bool(capacity and tokens > capacity + 1)
    starts_empty = "generate" in facts and "session" not in facts and not process.recent
    run["depth"], process.reused_tokens = 0 if starts_empty else process.reused_tokens, None


def _era_of(block: _Block, counts_steps: bool) -> Era:
    if block.tag == "llama_print_timings" and TOTAL in block.figures:
        is_cut = block.figures[TOTAL].string.rstrip().endswith("/")
        return Era(2024, 2024) if block.figures[TOTAL]["count"] or is_cut else Era(2023, 2023)
    return Era(first=2026) if block.request and counts_steps else TAGS[block.tag][1]
