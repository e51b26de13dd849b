"""The timing blocks of llama.cpp's library and of its server, from March 2023 on."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.llama.blocks import EVAL, LOAD, PROMPT, TAGS, TOTAL, Blocks, TimingBlock
from ingest.parsers.llama.process import Processes, ServerRequest
from ingest.parsers.llama.slots import old_request_in
from ingest.parsers.wrapped import WrappedParser
from ingest.patterns import lazy_pattern

PLACES = {"load": LOAD, "prompt eval": PROMPT, "eval": EVAL, "generation eval": EVAL, "predict": EVAL}
PLACES["total"] = TOTAL
TAG_REACH = 70

_TAG = lazy_pattern("|".join(tag for tag in TAGS if tag))
_OTHER_COUNTERS = lazy_pattern(r"(?:llama_print_timings|_perf_\w{0,16}print):|^main: {1,4}sample time")


class Timings(WrappedParser):
    format = "llama.cpp"
    markers = ("eval time", "load time", "total time", "predict time")
    record = lazy_pattern(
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
        self.blocks = Blocks(reading)
        self.block: TimingBlock | None = None

    def is_whole(self, found: re.Match[str]) -> bool:
        last = found.lastgroup
        return last == "end" or last == "blended" or (last != "name" and found[1] in ("load", "total"))

    def is_surely_ours(self, found: re.Match[str]) -> bool:
        return bool(found["count"] or _tag_before(found) not in ("", "main:"))

    def take(self, found: re.Match[str], sources: Sequence[Excerpt]) -> bool:
        place, block, last = PLACES[found[1]], self.block, found.lastgroup
        tag = _tag_before(found) if ":" in found.string or "_" in found.string else ""
        # A clipped line has lost its tag, and only its place ties it to the block.
        continues = block is not None and place > block.place and (not tag or tag == block.tag)
        if last == "name" or (last == "ms" and place in (PROMPT, EVAL)):
            if place in (PROMPT, EVAL) and (tag or continues or found[0].startswith("prompt eval time =")):
                self.reading.warn(
                    sources[0].line, "This timing line is cut off or damaged, and was left out."
                )
            return bool(tag)
        if block is None or not continues:
            if place == TOTAL or (place == LOAD and not tag):
                return bool(tag)
            self._close()
            block = self.block = self._open(tag, found.string)
        block.place, block.figures[place] = place, found
        block.sources += sources
        if place == TOTAL and block.request is None:
            self._close()  # a server's block stays open for its release and draft lines
        return True

    def finish(self) -> None:
        super().finish()
        self._close()

    def _open(self, tag: str, text: str) -> TimingBlock:
        process, request = self.processes.current, None
        process.has_runs = process.has_runs or tag != "main:"
        if TAGS[tag].is_servers:
            request = old_request_in(process, text) if tag == "print_timings" else process.reporting
            request, self.processes.has_finished_request = request or ServerRequest(None), True
            request.is_running, process.reporting = False, None
        return TimingBlock(process, tag, request, [], [None, None, None, None])

    def _close(self) -> None:
        block, self.block = self.block, None
        # whisper.cpp and llama-quantize print a `main:` load time too.
        if block and (block.tag != "main:" or block.figures[EVAL]):
            self.blocks.add(block)


class OtherCounters(Parser):
    """The rest of a timing block, such as the sampler's line, which is no generation speed."""

    format = "llama.cpp"
    markers = ("_perf_", "sample time")

    def read(self, line: Line) -> bool:
        return bool(_OTHER_COUNTERS.search(line.text))


def _tag_before(found: re.Match[str]) -> str:
    start = found.start()
    # No tag ends like a task's number, and without that a server's lines all start alike.
    return _last_tag(found.string[max(0, start - TAG_REACH) : start].rstrip(" |0123456789"))


@lru_cache(maxsize=256)
def _last_tag(text: str) -> str:
    tags: list[str] = _TAG.findall(text)
    return tags[-1] if tags else ""
