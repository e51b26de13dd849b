"""Joins the two reports of an ExecuTorch run, its JSON line and its summary, into one run."""

from collections import deque
from dataclasses import dataclass, field
from datetime import datetime

from ingest.dates import time_of
from ingest.lines import Excerpt
from ingest.parsers.base import Reading
from ingest.parsers.executorch.runner import LOOKAHEAD_MODE, PeakMemory, Runner, Runners
from ingest.parsers.figures import also_citing, per_second, prefill_only

# The two go to different streams, so one can trail the other by several runs.
MOST_WAITING = 64
SAME_WITHIN = 0.51  # a token, or a millisecond
LEAST_SAMPLING_SHARE = 0.05  # of the decode time, to be worth a notice
MOST_SAMPLING_SHARE = 0.9  # old runners print garbage, and Hugging Face's books nearly the whole run

ReportFigures = dict[str, float]  # prompt and generated tokens; load, total, prefill, decode and ttft ms


@dataclass
class RunnerReport:
    runner: Runner
    depth: int | None
    peak_memory: PeakMemory | None
    is_json: bool
    gpu_peak_mb: float | None = None
    sampling_ms: float = 0
    execution_ms: float = 0  # in the model's forward calls, of both phases
    figures: ReportFigures = field(default_factory=dict)
    sources: list[Excerpt] = field(default_factory=list)
    at: datetime | None = None
    year: int | None = None
    is_joined: bool = False

    def is_of_the_same_run(self, other: "RunnerReport") -> bool:
        """Tells by counts and durations. Equal counts alone are common."""
        if self.is_joined or self.is_json == other.is_json:
            return False
        shared = self.figures.keys() & other.figures.keys()
        agree = all(abs(self.figures[key] - other.figures[key]) <= SAME_WITHIN for key in shared)
        is_fragment = not all(report.figures.keys() & {"prefill", "decode"} for report in (self, other))
        return agree and bool(shared if is_fragment else shared - {"prompt", "generated", "load"})


class Reports:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.runners = reading.shared(Runners)
        self.waiting: deque[RunnerReport] = deque()

    def open(self, is_json: bool) -> RunnerReport:
        runner = self.runners.current
        runner.has_runs = True
        depth, runner.depth = runner.depth, None
        peak_memory, runner.peak_memory = runner.peak_memory, None
        return RunnerReport(runner, depth, peak_memory, is_json)

    def add(self, report: RunnerReport) -> None:
        twin = next((other for other in reversed(self.waiting) if other.is_of_the_same_run(report)), None)
        if twin is None:
            self.waiting.append(report)
            if len(self.waiting) > MOST_WAITING:
                self._emit(self.waiting.popleft())
            return
        json, summary = (twin, report) if twin.is_json else (report, twin)
        summary.runner.facts |= {**json.runner.facts, **summary.runner.facts}
        twin.runner, twin.at, twin.year = summary.runner, json.at, json.year
        twin.depth = report.depth if twin.depth is None else twin.depth
        twin.peak_memory, twin.gpu_peak_mb = summary.peak_memory or json.peak_memory, json.gpu_peak_mb
        twin.sampling_ms, twin.execution_ms = json.sampling_ms or summary.sampling_ms, json.execution_ms
        twin.figures = summary.figures | json.figures
        twin.sources = sorted(twin.sources + report.sources, key=lambda part: (part.line.number, part.start))
        twin.is_joined = True

    def finish(self) -> None:
        while self.waiting:
            self._emit(self.waiting.popleft())

    def _emit(self, report: RunnerReport) -> None:
        figures, line = report.figures, report.sources[0].line
        prompt, generated = (
            round(figures[key]) if key in figures else None for key in ("prompt", "generated")
        )
        ms = {key: value for key, value in figures.items() if value > 0}
        missing = [phase for phase in ("prefill", "decode") if phase not in figures]
        if (prompt is None and generated is None) or not figures.keys() - {"prompt", "generated"}:
            self.reading.warn(line, "These ExecuTorch statistics are cut off, so they were left out.")
            return
        if missing:
            self.reading.warn(line, f"These ExecuTorch statistics lack the {' and '.join(missing)} time.")
        elif not ms.keys() & {"prefill", "decode"}:
            self.reading.warn(line, "The runner recorded no time for this run, so it has no rates.")
        sources, memory_mb = tuple(report.sources), report.gpu_peak_mb
        if report.peak_memory and not memory_mb:
            sources, memory_mb = also_citing(sources, report.peak_memory.source), report.peak_memory.mb
        self.reading.emit_run(
            {
                "format": "executorch",
                "sources": sources,
                "setup": report.runner.setup(),
                "at": report.at or time_of(line),
                "prompt_tokens": prompt,
                "prefill_tps": prefill_only(prompt, per_second(prompt, ms.get("prefill"))),
                "generated_tokens": generated,
                "decode_tps": per_second(generated, ms.get("decode")),
                "load_ms": ms.get("load"),
                "ttft_ms": ms.get("ttft"),
                "memory_mb": memory_mb,
                "depth": report.depth,
                "speculative": report.runner.facts.get("mode") == LOOKAHEAD_MODE,
                "warmed_up": report.runner.warmed_up,
                "runtime_year": report.year,
            }
        )
        if generated and "decode" in ms:
            self._note_sampling(report, generated, ms["decode"])

    def _note_sampling(self, report: RunnerReport, generated: int, decode_ms: float) -> None:
        """A total that has grown may include the turns before, so only its growth is surely this run's."""
        before_ms, report.runner.sampling_ms = report.runner.sampling_ms, report.sampling_ms
        sampling_ms = report.sampling_ms - (before_ms if report.sampling_ms > before_ms else 0)
        most_ms = MOST_SAMPLING_SHARE * decode_ms
        if report.execution_ms:
            outside_ms = decode_ms + report.figures.get("prefill", 0) - report.execution_ms
            most_ms = min(decode_ms, outside_ms + generated)  # each step's clock may be a millisecond off
        if LEAST_SAMPLING_SHARE * decode_ms <= sampling_ms <= most_ms:
            values: dict[str, str | int | float] = {
                "runtime": "executorch",
                "ms": sampling_ms / generated,
                "seconds": sampling_ms / 1000,
                "percent": round(100 * sampling_ms / decode_ms),
            }
            first, last = report.sources[0].line.number, report.sources[-1].line.number
            source = max(report.sources, key=lambda part: "sampling" in part.text.lower())
            self.reading.emit_notice("sampling-in-decode", source, values, first, last)
