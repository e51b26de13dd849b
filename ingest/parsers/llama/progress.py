"""llama-server's progress lines. They stand in for a result only in a log where no request finished.

slot print_timing: id  0 | task 0 | prompt processing, n_tokens = 4096, progress = 0.50, t = 4.10 s / 999.02 tokens...
slot print_timing: id  0 | task 0 | n_gen =    240, tg =  79.36 t/s, tg_3s =  79.70 t/s
"""

from dataclasses import dataclass, field

from ingest.dates import time_of
from ingest.lines import Excerpt, Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import positive, prefill_only
from ingest.parsers.llama.eras import Era
from ingest.parsers.llama.process import Process, Processes
from ingest.patterns import lazy_pattern

MOST_REQUESTS = 1000

_PROGRESS = lazy_pattern(
    r"(?:id {1,4}(?P<slot>[0-9]{1,4}) \| task (?P<task>[0-9]{1,12}) \| )?"
    r"(?:n_(?:gen|decoded) = {1,8}(?P<generated>[0-9]{1,9}), tg = {1,8}(?P<decode>[0-9.,]{1,16}) t/s"
    r"|prompt processing, n_tokens = {1,8}(?P<prompt>[0-9]{1,9}),[^/]{1,60}/ (?P<prefill>[0-9.,]{1,16}) tokens per)"
)


@dataclass
class _Request:
    process: Process
    key: tuple[str, str]  # its slot and task
    overlapped: bool = False
    latest: dict[str, tuple[int, float | None, Excerpt]] = field(default_factory=dict)  # by phase


class ProgressParser(Parser):
    format = "llama-server-progress"
    markers = (", tg = ", "prompt processing, n_tokens")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.requests: list[_Request] = []

    def read(self, line: Line) -> bool:
        found = _PROGRESS.search(line.text)
        if found and not self.processes.has_finished_request and len(self.requests) < MOST_REQUESTS:
            phase, count = ("decode", "generated") if found["decode"] else ("prefill", "prompt")
            request = self._request((found["slot"], found["task"]), phase, int(found[count]))
            request.latest[phase] = (int(found[count]), positive(found[phase]), line.excerpt(*found.span()))
        return bool(found)

    def finish(self) -> None:
        for request in () if self.processes.has_finished_request else self.requests:
            prompt, prefill_tps, _ = request.latest.get("prefill", (None, None, None))
            generated, decode_tps, _ = request.latest.get("decode", (None, None, None))
            sources = tuple(source for *_, source in request.latest.values())
            run = {
                "format": self.format,
                "sources": sources,
                "at": time_of(sources[0].line),
                "prompt_tokens": prompt,
                "prefill_tps": prefill_only(prompt, prefill_tps),
                "generated_tokens": generated,
                "decode_tps": decode_tps,
                "overlapped": request.overlapped,
            }
            request.process.add(run, Era(first=2026))

    def _request(self, key: tuple[str, str], phase: str, tokens: int) -> _Request:
        """Each line has the totals so far, so a count that does not grow is another request's."""
        process = self.processes.current
        process.has_runs = True
        for place in reversed(range(len(self.requests))):
            request = self.requests[place]
            if request.process is process and request.key == key:
                if tokens <= request.latest.get(phase, (0,))[0]:
                    break
                for other in self.requests[place + 1 :]:
                    other.overlapped = request.overlapped = True
                return request
        self.requests.append(_Request(process, key))
        return self.requests[-1]
