"""What a benchmark script prints for itself: settings, then labelled times.

Any program may print `label: 3 ms`, so a line counts only with evidence that it times a kernel: a rate beside
it, a size or a kernel's name near it, or a like line next to it.
"""

from dataclasses import dataclass

from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.kernels.figures import Measured
from ingest.parsers.kernels.params import Params, has_size
from ingest.parsers.kernels.surroundings import Surroundings
from ingest.parsers.kernels.timing_line import TimingLine, read_timing_line
from ingest.parsers.kernels.units import TIME_MARKERS, UNIT_IN_NAME_MARKERS, has_ambiguous_comma
from ingest.parsers.kernels.vocabulary import operator_in, speaks_of_kernels
from ingest.setups import Setup

NEIGHBOUR_LINES = 3
MOST_BARE_WORDS = 2  # a longer label, with no sign of a kernel near it, may be a line of a chat


@dataclass
class _Candidate:
    line: Line
    measured: Measured
    sources: tuple[Excerpt, ...]
    title: str | None
    params: Params
    setup: Setup
    is_sure: bool


class SelfPrinted(Parser):
    format = "self-printed"
    markers = (*TIME_MARKERS, *UNIT_IN_NAME_MARKERS)

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.surroundings = Surroundings(reading)
        self.held: _Candidate | None = None  # the next lines may add its statistics, or vouch for it
        self.last_line_number = 0
        self.has_warned_of_doubt = False

    def read(self, line: Line) -> bool:
        timing = read_timing_line(line.text)
        if timing is None or not timing.measured:
            return False
        if self._adds_statistics(line, timing):
            return True
        speaks_for_itself = _speaks_for_itself(timing)
        if not speaks_for_itself and not (timing.is_tidy or timing.params):
            return False
        self.surroundings.catch_up(line)
        is_sure = self._is_sure(timing, speaks_for_itself)
        if not is_sure and not self._may_be_a_kernel(line, timing):
            return False
        for measured in timing.measured:
            self._hold(self._candidate(line, timing, measured, is_sure))
        return True

    def finish(self) -> None:
        self._release()

    def _is_sure(self, timing: TimingLine, speaks_for_itself: bool) -> bool:
        around = self.surroundings
        if around.is_other_software:
            # An LLM runtime logs times of its own, some of them under a kernel's name.
            subjects = " ".join(measured.subject for measured in timing.measured)
            is_named = speaks_for_itself and (operator_in(subjects) or has_size(around.params))
            is_label = len(subjects.split()) <= MOST_BARE_WORDS * len(timing.measured)
            return timing.has_rate or bool(is_named and is_label and not set(":[") & set(subjects))
        is_announced = operator_in(f"{around.title} {around.caption}") is not None
        return speaks_for_itself or has_size(around.params | timing.params) or is_announced

    def _may_be_a_kernel(self, line: Line, timing: TimingLine) -> bool:
        """Bare `label: 1.25 ms` output of a script, rather than a logger's."""
        return (
            line.stamp is None
            and not self.surroundings.is_other_software
            and timing.is_tidy
            and all(len(m.subject.split()) <= MOST_BARE_WORDS for m in timing.measured)
            and all(m.centre and "." in m.centre.number and ":" not in m.subject for m in timing.measured)
        )

    def _candidate(self, line: Line, timing: TimingLine, measured: Measured, is_sure: bool) -> _Candidate:
        around = self.surroundings
        title, heading = around.title, timing.heading or around.heading
        if not measured.subject and around.caption and not timing.heading:
            measured.subject, heading = around.caption, None
        if heading and operator_in(heading) and not (title and operator_in(title)):
            title, heading = heading, None
        measured.is_per_call |= timing.has_rate
        params = around.params | timing.params | ({"case": heading} if heading else {})
        return _Candidate(
            line, measured, (line.excerpt(timing.start, timing.end),), title, params, around.setup, is_sure
        )

    def _adds_statistics(self, line: Line, timing: TimingLine) -> bool:
        """`Mean:`, `Median:` and `Std:` on lines of their own are one timing."""
        held, more = self.held, timing.measured[0]
        if held is None or line.number != self.last_line_number + 1 or len(timing.measured) > 1:
            return False
        is_new = (more.figures.keys() & held.measured.figures.keys()) <= {"other"}
        if timing.params or "time" in more.figures or more.subject not in ("", held.measured.subject):
            return False
        if is_new:
            held.measured.figures |= more.figures
            held.sources += (line.excerpt(timing.start, timing.end),) if more.centre else ()
            held.is_sure |= "iqr" in more.figures
            self.last_line_number = line.number
            self.surroundings.skip(line)
        return is_new

    def _hold(self, candidate: _Candidate) -> None:
        if self.held and candidate.line.number - self.last_line_number <= NEIGHBOUR_LINES:
            self.held.is_sure = candidate.is_sure = True
        self._release()
        self.held, self.last_line_number = candidate, candidate.line.number

    def _release(self) -> None:
        held, self.held = self.held, None
        if held is None:
            return
        centre = held.measured.centre
        if not held.is_sure:
            self._warn_of_doubt(held.line)
        elif centre and has_ambiguous_comma(centre.number):
            self.reading.warn(
                held.line,
                f"The comma in {centre.number} may mark decimals or thousands, so this time was left out. "
                "Print it with a decimal point.",
            )
        elif kernel := held.measured.to_kernel(self.format, held.sources, held.title, held.params):
            self.reading.emit(kernel.model_copy(update={"setup": held.setup}))
        else:
            cause = f"a time of {centre.number} measures nothing" if centre else "it has no median or mean"
            self.reading.warn(held.line, f"This timing was left out: {cause}. Print a median, in full.")

    def _warn_of_doubt(self, line: Line) -> None:
        if not self.has_warned_of_doubt:
            self.has_warned_of_doubt = True
            self.reading.warn(
                line,
                "This line gives a time, but nothing shows that it is a kernel's, so it and any like it were "
                "left out. If it is, print the operator's name or a size such as n=1024 before it.",
            )


def _speaks_for_itself(timing: TimingLine) -> bool:
    """Says whether the line alone shows that it is a benchmark's."""
    if timing.has_rate:
        return True
    # System logs count whole milliseconds, and use many of the same words.
    is_precise = any(not figure.number.isdigit() for m in timing.measured for figure in m.figures.values())
    labels = " ".join([timing.heading, *(measured.subject for measured in timing.measured)])
    if timing.is_tidy and operator_in(labels):
        return True
    is_repeated = any(measured.is_per_call for measured in timing.measured)
    return is_precise and (is_repeated or speaks_of_kernels(labels))
