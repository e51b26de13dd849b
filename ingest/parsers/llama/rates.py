"""Lines that give a run's two rates without a timing block: llama-cli's and llama-speculative's."""

from ingest.dates import time_of
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading, RunFields
from ingest.parsers.figures import check_rate, positive, prefill_only
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.process import Processes
from ingest.patterns import lazy_pattern

_TURN = lazy_pattern(r"\[ ?Prompt: {1,8}(\S{1,16}) t/s \| Generation: {1,8}(\S{1,16}) t/s ?\]?")
_CUT_TURN = lazy_pattern(r"\[ Prompt: {1,8}[0-9]|\| Generation: {1,8}[0-9.,]{1,16} t/s")
_CODED = lazy_pattern(
    r"(en|de)coded {1,8}([0-9]{1,9}) tokens in {1,8}(\S{1,16}) seconds, speed: {1,8}(\S{1,16}) t/s"
)
# What the server reports for a one-token reply, whose time is its floor of a microsecond.
NO_TIME_TPS = 1e6


class CliTurn(Parser):
    format = "llama-cli"
    markers = ("[ Prompt:", "| Generation:")

    def read(self, line: Line) -> bool:
        turns = list(_TURN.finditer(line.text))
        if not turns and _CUT_TURN.search(line.text):
            self.reading.warn(line, "This line of llama-cli's rates is cut off, and was left out.")
        for turn in turns:
            process = self.reading.shared(Processes).current
            prefill, decode = (
                tps if (tps := positive(text)) != NO_TIME_TPS else None for text in turn.groups()
            )
            if not (prefill or decode):
                self.reading.warn(line, "This turn of llama-cli has no rate, so it was left out.")
            elif not process.has_reported((prefill, decode), self.format, step=0.051):
                run = {"format": self.format, "sources": (line.excerpt(*turn.span()),), "at": time_of(line)}
                process.add(run | {"prefill_tps": prefill, "decode_tps": decode}, Era(first=2025))
        return bool(turns)


class Speculative(Parser):
    """The timing blocks after these lines are internal: they book verification as prompt evaluation."""

    format = "llama-speculative"
    markers = ("seconds, speed:",)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.process = self.processes.current
        self.run: RunFields = {}

    def read(self, line: Line) -> bool:
        phases = list(_CODED.finditer(line.text))
        for phase in phases:
            tokens, seconds, tps = int(phase[2]), positive(phase[3]), positive(phase[4])
            check_rate(self.reading, line, tps, tokens, seconds and seconds * 1000, step_ms=1)
            if phase[1] == "en":
                self.finish()
                self.run = {"prompt_tokens": tokens, "prefill_tps": prefill_only(tokens, tps)}
            else:
                self.run |= {"generated_tokens": tokens, "decode_tps": tps}
            self.run["sources"] = (*self.run.get("sources", ()), line.excerpt(*phase.span()))
            self.process = self.processes.current
            if phase[1] == "de":
                self._add()
        return bool(phases)

    def finish(self) -> None:
        if self.run:
            self.reading.warn(
                self.run["sources"][0].line, "No decoded line follows, so this has no decode rate."
            )
            self._add()

    def _add(self) -> None:
        run, self.run = self.run, {}
        run |= {"format": self.format, "speculative": True, "depth": 0, "at": time_of(run["sources"][0].line)}
        self.process.add(run, Era())
