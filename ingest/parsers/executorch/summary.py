"""The seven-line summary that ExecuTorch's runners log."""

import re
from collections.abc import Sequence

from ingest.lines import Excerpt
from ingest.parsers.base import Reading
from ingest.parsers.executorch.reports import Reports, RunnerReport
from ingest.parsers.figures import check_rate, positive
from ingest.parsers.wrapped import WrappedParser
from ingest.patterns import lazy_pattern

# In the order in which they are printed.
FIGURES = {
    "Prompt Tokens": "counts",
    "Model Load Time": "load",
    "Total inference time": "total",
    "Prompt evaluation": "prefill",
    "Generated": "decode",
    "Time to first generated token": "ttft",
    "Sampling time over": "sampling",
}
PLACES = {figure: place for place, figure in enumerate(FIGURES.values())}
COUNTED_IN = {"prefill": "prompt", "decode": "generated"}


class SummaryParser(WrappedParser):
    format = "executorch"
    finishes_for_others = True
    markers = (
        *(f"{name}:" for name in FIGURES if " " in name),
        "Sampling time over",
        " tokens:",
        "(seconds)",
    )
    record = lazy_pattern(
        r"(?P<counts>Prompt Tokens):\s{0,20}+(?P<prompt>[0-9]{1,9}+)"
        r"(?:\s{1,40}+Generated Tokens:\s{0,20}+(?P<generated>[0-9]{1,9}+))?"
        r"|(?:(?P<name>Model Load Time|Total inference time|Prompt evaluation|Time to first generated token)"
        r"|(?P<counted>Generated|Sampling time over) (?P<tokens>[0-9]{1,9}+) tokens):"
        r"(?:\s{0,99}+(?P<seconds>[^\s(]{1,30}+)\s{0,9}+\(seconds\)"
        r"(?:\s{0,99}+Rate:\s{0,200}+(?P<rate>[^\s(]{1,30}+)\s{0,9}+\(tokens/second\))?)?"
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.reports = reading.shared(Reports)
        self.report: RunnerReport | None = None
        self.place = 0

    def is_whole(self, found: re.Match[str]) -> bool:
        has_no_rate = _figure_of(found) in ("load", "ttft", "sampling")
        return bool(found["generated"] or found["rate"] or (found["seconds"] and has_no_rate))

    def is_surely_ours(self, found: re.Match[str]) -> bool:
        return bool(found["seconds"])

    def take(self, found: re.Match[str], sources: Sequence[Excerpt]) -> bool:
        figure = _figure_of(found)
        if not (found["generated"] or found["seconds"]):
            if self.report and figure in COUNTED_IN and PLACES[figure] > self.place:
                self.reading.warn(sources[0].line, "This line of the summary is cut off, and was left out.")
            return False
        if PLACES[figure] <= self.place:
            self._close()
        if self.report is None:
            self.report = self.reports.open(is_json=False)
        self.place = PLACES[figure]
        self.report.sources += sources
        self._note(self.report, figure, found)
        if figure == "sampling":
            self._close()
        return True

    def finish(self) -> None:
        super().finish()
        self._close()
        self.reports.finish()

    def _note(self, report: RunnerReport, figure: str, found: re.Match[str]) -> None:
        figures = report.figures
        if figure == "counts":
            figures |= {"prompt": int(found["prompt"]), "generated": int(found["generated"])}
            return
        if figure == "sampling":
            report.sampling_ms = 1000 * (positive(found["seconds"]) or 0)  # its count differs by runner
            return
        ms = figures[figure] = round((positive(found["seconds"]) or 0) * 1000, 3)
        tps = positive(found["rate"])
        if figure == "decode":
            figures["generated"] = int(found["tokens"])
        elif figure == "prefill" and "prompt" not in figures and tps and ms:
            figures["prompt"] = round(tps * ms / 1000)
        if figure in COUNTED_IN:
            tokens = round(figures.get(COUNTED_IN[figure], 0))
            check_rate(self.reading, report.sources[-1].line, tps, tokens, ms, step_ms=1)

    def _close(self) -> None:
        report, self.report = self.report, None
        if report:
            self.reports.add(report)


def _figure_of(found: re.Match[str]) -> str:
    return FIGURES[found["counts"] or found["name"] or found["counted"]]
