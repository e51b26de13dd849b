"""Lines that show that a program died, so that the results before them may not be all that were asked for.

bench.sh: line 4:  1234 Segmentation fault      (core dumped) llama-bench -m model.gguf
llama_bench: error: failed to run gen warmup
"""

import re

from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.patterns import lazy_pattern

_SIGNALS = ("Segmentation fault", "Illegal instruction", "Bus error", "Aborted", "Abort trap", "Killed")
_SIGNAL = "|".join(map(re.escape, _SIGNALS))
# Each must start its line, as a prompt or a reply may well mention a crash.
_CRASH = lazy_pattern(
    rf"""(?:{_SIGNAL})(?::\ \d{{1,2}})?\s{{0,40}}(?:$|\(core\ dumped\))
    | (?:(?:\S{{1,300}}:\ line\ \d{{1,9}}:)?[-+\s]{{0,12}}\d{{1,9}}|zsh:)\ (?i:{_SIGNAL})(?:$|\ \ |\ \(core|:\ \d)
    | Traceback\ \(most\ recent\ call\ last\):
    | terminate\ called\ after\ throwing
    | (?:CUDA|ROCm|MUSA)\ error:
    | \S{{1,300}}:\d{{1,9}}:\ GGML_ASSERT\(
    | (?:main|llama_bench):\ error:\ failed\ to\ (?:load|create|run)""",
    re.VERBOSE,
)
LINES_OF_ONE_CRASH = 100  # an error, a backtrace and the shell's word on it


class Crashes(Parser):
    format = "crash"
    markers = (
        *_SIGNALS,
        *("segmentation fault", " killed ", "(most recent call last)", "terminate called after"),
        *("CUDA error:", "ROCm error:", "MUSA error:", "GGML_ASSERT(", "error: failed to"),
    )

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.said_until_line = 0

    def read(self, line: Line) -> bool:
        if line.number > self.said_until_line and _CRASH.match(line.text.strip()):
            self.reading.warn(line, "A program crashed or failed here, so measurements may be missing.")
            self.said_until_line = line.number + LINES_OF_ONE_CRASH
        return False
