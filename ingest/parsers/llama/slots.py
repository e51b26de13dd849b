"""The lines around a server's timings: which requests ran together, and how much context each had."""

import re

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.llama.process import Process, Processes, Request

MOST_SLOTS = 1024
LONGEST_LINE = 1000

_IDS = re.compile(r": id {1,4}([0-9]{1,4}) \| task ([0-9]{1,12})")
_OLD_SLOT = re.compile(r'(?:\bslot |(?:id_slot|slot_id)"?[=:])([0-9]{1,4})')
_OLD_TASK = re.compile(r'(?:task id: |(?:id_task|task_id)"?[=:])([0-9]{1,12})')
_CACHED = re.compile(r'rm (?:- )?\[([0-9]{1,9}), end\)|\bp0"?[=:]([0-9]{1,9})')
_FINAL = re.compile(r"processing: n_(?:past|tokens) = ([0-9]{1,9}), truncated = 0")
_PREFIX_MATCH = re.compile(r"Llama\.generate: ([0-9]{1,9}) prefix-match hit")


def request_in(process: Process, text: str, is_launch: bool = False) -> Request | None:
    """The request that a line names by its slot and task."""
    task: str | None
    if ids := _IDS.search(text):
        slot, task = ids.groups()
    elif old_slot := _OLD_SLOT.search(text):
        old_task = _OLD_TASK.search(text)
        slot, task = old_slot[1], old_task[1] if old_task else None
    else:
        return None
    request = process.requests.get(slot)
    if request is None or is_launch or (task and task != request.task):
        request = Request(task)
        if len(process.requests) < MOST_SLOTS:
            process.requests[slot] = request
    return request


class Slots(Parser):
    format = "llama-server-slots"
    markers = (
        *("| processing task", "is processing", "kv cache rm", "memory_seq_rm", "stop processing"),
        *("slot released", " tokens in cache)", "slot print_timing", "draft acceptance", "prefix-match hit"),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.processes = reading.shared(Processes)
        self.last_reported: Request | None = None

    def read(self, line: Line) -> bool:
        text, process = line.text[:LONGEST_LINE], self.processes.current
        is_launch = "processing task" in text or "is processing" in text
        request = request_in(process, text, is_launch)
        if "draft acceptance" in text and (drafted := request or self.last_reported):
            drafted.speculative = True
        if request is None:
            if reused := _PREFIX_MATCH.search(line.text):  # llama-cpp-python
                process.reused_tokens = int(reused[1])
            return False
        if is_launch:
            _launch(process, request)
        elif "print_timing" in text:
            self.last_reported = request
            if text.rstrip().endswith("|"):  # its figures follow without a tag
                process.reporting = request
        elif "release" in text:
            request.is_running = False
            if final := _FINAL.search(text):
                request.final_tokens = int(final[1])
        elif request.cached_tokens is None and (cached := _CACHED.search(text)):
            # A long prompt prints this for every batch, so only the first since its launch counts.
            tokens = int(cached[1] or cached[2])
            request.cached_tokens = tokens if request.is_running or not tokens or cached[2] else None
        return "eval time" not in text and "total time" not in text


def _launch(process: Process, request: Request) -> None:
    for other in process.requests.values():
        if other.is_running:
            other.overlapped = request.overlapped = True
    request.is_running = True
    process.reporting = request  # the 2023 server names no slot beside its timings
