"""The lines of causes.toml, which tell why runs are slow.

ggml_cuda_init: failed to initialize CUDA: no CUDA-capable device is detected
llama3:70b      be39eb53a197    41 GB   42%/58% CPU/GPU 4 minutes from now
"""

from ingest.causes import LONGEST_LINE, Cause, LineTemplate, known_causes
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.executorch.runner import Runners
from ingest.parsers.figures import positive, whole
from ingest.parsers.llama.notes import Notes
from ingest.parsers.llama.process import Processes
from ingest.parsers.open_notices import OpenNotices
from ingest.patterns import lazy_pattern

_PS_ROW = lazy_pattern(r"(?<!\S)(\S{1,200}+)\s{1,80}+[0-9a-f]{12}\s{1,20}+[0-9.]{1,6} [GM]B\s")
_TEMPLATES = [(cause, LineTemplate(line)) for cause in known_causes().values() for line in cause.lines]
_ENDINGS = [(cause, LineTemplate(line)) for cause in known_causes().values() for line in cause.until]


class CauseLines(Parser):
    format = "cause"
    markers = tuple(template.marker for _, template in (*_TEMPLATES, *_ENDINGS))

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.notices = reading.shared(OpenNotices)
        self.processes = reading.shared(Processes)

    def read(self, line: Line) -> bool:
        for cause, template in _ENDINGS:
            if template.search(line.text):
                self.notices.end_cause(cause, _model_in(line))
        for cause, template in _TEMPLATES:
            if found := template.search(line.text):
                header = self.processes.current.header
                values = {name: _value(text) for name, text in found.groupdict().items()}
                if cause.accepts(values | {"gpus": len(header.listed)}) and not self._is_void(cause, line):
                    self._open_process(cause, line)
                    values["runtime"] = cause.runtime or header.facts.get("runtime", "llama.cpp")
                    if cause.until and (model := _model_in(line)):
                        values["model"] = model
                    self.notices.add(cause, line.excerpt(*found.span()), values)
        return False

    def finish(self) -> None:
        self.notices.finish()

    def _is_void(self, cause: Cause, line: Line) -> bool:
        before = self.reading.lines_before(line, 1) if cause.not_after else []
        return any(cause.not_after in earlier.text for earlier in before if cause.not_after)

    def _open_process(self, cause: Cause, line: Line) -> None:
        if cause.holds_for == "start-up" and cause.runtime == "executorch":
            self.reading.shared(Runners).starting()
        elif cause.holds_for == "start-up":
            Notes(self.processes, line).header()


def _model_in(line: Line) -> str | None:
    """`ollama ps` has a row for each model that is loaded."""
    row = _PS_ROW.search(line.text, 0, LONGEST_LINE)
    return row and row[1]


def _value(text: str) -> str | int | float:
    count = whole(text)
    return count if count is not None else positive(text) or text
