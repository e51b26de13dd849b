"""The lines around a server's timings: which requests ran together, and how much context each had."""

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.figures import positive, share_of
from ingest.parsers.llama.process import Process, Processes, ServerRequest
from ingest.patterns import lazy_pattern

_EVENT = lazy_pattern(
    r": id {1,4}([0-9]{1,4}) \| task ([0-9]{1,12}) \|"
    r"(?: (processing task)| stop processing: n_\w{4,6} = ([0-9]{1,9})(, truncated = 0)?"
    r"|(?=[^\[]{0,43}+\[).{0,40}?rm \[([0-9]{1,9}), end|)"  # looking ahead spares most lines the slow search
)
_OLD_SLOT = lazy_pattern(r'(?:\bslot |(?:id_slot|slot_id)"?[=:])([0-9]{1,4})')
_OLD_TASK = lazy_pattern(r'(?:task id: |(?:id_task|task_id)"?[=:])([0-9]{1,12})')
_OLD_CACHED = lazy_pattern(r'rm - \[([0-9]{1,9}), end\)|\bp0"?[=:]([0-9]{1,9})')
_DRAFTED = lazy_pattern(
    r"\( {0,8}([0-9]{1,9}) accepted / {1,8}([0-9]{1,9}) generated"
    r"(?:\), mean len = {1,8}([0-9]{1,4}\.[0-9]{2}))?"
)
_PREFIX_MATCH = lazy_pattern(r"Llama\.generate: ([0-9]{1,9}) prefix-match hit")


def old_request_in(process: Process, text: str, is_launch: bool = False) -> ServerRequest | None:
    slot, task = _OLD_SLOT.search(text), _OLD_TASK.search(text)
    return process.request(slot[1], task[1] if task else None, is_launch) if slot else None


class Slots(Parser):
    format = "llama-server-slots"
    markers = (
        *("| processing task", "is processing", "kv cache rm", "memory_seq_rm", "stop processing"),
        *("slot released", " tokens in cache)", "slot print_timing", "draft acceptance", "prefix-match hit"),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.last_reported: ServerRequest | None = None

    def read(self, line: Line) -> bool:
        text, process = line.text, self.processes.current
        event = _EVENT.search(text)
        if event is None:
            return self._read_other(text)
        slot, task, launch, final, is_whole, cached = event.groups()
        request = process.request(slot, task, launch is not None)
        if launch:
            _launch(process, request)
        elif cached:
            # A long prompt prints this for every batch, so only the first since its launch counts.
            if request.cached_tokens is None and (request.is_running or cached == "0"):
                request.cached_tokens = int(cached)
        elif final:
            request.is_running, request.final_tokens = False, int(final) if is_whole else None
        else:
            process.reporting = self.last_reported = request
            if "draft acceptance" in text:
                _note_drafting(request, text)
        return " time = " not in text and "t/s" not in text and "per second" not in text

    def _read_other(self, text: str) -> bool:
        """Servers before September 2024, lines without a slot, and llama-cpp-python."""
        process = self.processes.current
        if self.last_reported and "draft acceptance" in text:
            _note_drafting(self.last_reported, text)
        if "Llama.generate:" in text:
            process.name_runtime("llama-cpp-python")
        if reused := _PREFIX_MATCH.search(text):
            process.reused_tokens = int(reused[1])
        is_launch = "is processing" in text
        if request := old_request_in(process, text, is_launch):
            if is_launch:
                _launch(process, request)
                process.reporting = request  # the 2023 server names no slot beside its timings
            elif "released" in text:
                request.is_running = False
            elif request.cached_tokens is None and (cached := _OLD_CACHED.search(text)):
                request.cached_tokens = int(cached[1] or cached[2])
        return False


def _note_drafting(request: ServerRequest, text: str) -> None:
    request.speculative = True
    if counts := _DRAFTED.search(text):
        request.draft_acceptance = share_of(int(counts[1]), int(counts[2]))
        request.accepted_tokens, request.accept_length = int(counts[1]), positive(counts[3])


def _launch(process: Process, request: ServerRequest) -> None:
    for other in process.requests.values():
        if other.is_running:
            other.overlapped = request.overlapped = True
    request.is_running = True
