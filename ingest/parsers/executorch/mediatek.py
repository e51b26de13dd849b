"""MediaTek's runner, which prints no statistics but these two lines.

Done analyzing prompt in 0.512000 sec (250.000000 tok/s)
Token generation speed: 21.300000 tok/s
"""

import re
from typing import Any

from ingest.dates import time_of
from ingest.lines import Line
from ingest.parsers.base import Parser, Reading
from ingest.parsers.executorch.runner import Runners
from ingest.parsers.figures import positive
from ingest.patterns import lazy_pattern

_PREFILL = lazy_pattern(r"Done analyzing prompt in ([0-9.]{1,20}) sec \(([0-9.]{1,20}) tok/s\)")
_DECODE = lazy_pattern(r"Token generation speed: ([0-9.]{1,20}) tok/s")


class MediaTek(Parser):
    format = "executorch-mediatek"
    markers = ("Done analyzing prompt in", "Token generation speed:")

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self.run: dict[str, Any] = {}

    def read(self, line: Line) -> bool:
        if prefill := _PREFILL.search(line.text):
            self.finish()
            seconds, tps = map(positive, prefill.groups())
            # The rate counts the prompt rounded up to whole batches, which is the work that was done.
            tokens = round(seconds * tps) if seconds and tps else None
            self._note(
                line, prefill, prompt_tokens=tokens, prefill_tps=tps, ttft_ms=seconds and 1000 * seconds
            )
        if decode := _DECODE.search(line.text):
            self._note(line, decode, decode_tps=positive(decode[1]))
            self.finish()
        return bool(prefill or decode)

    def finish(self) -> None:
        run, self.run = self.run, {}
        if run:
            self.reading.emit_run(run)

    def _note(self, line: Line, found: re.Match[str], **figures: float | None) -> None:
        runner = self.reading.shared(Runners).current
        runner.has_runs = True
        self.run |= figures | {
            "format": self.format,
            "sources": (*self.run.get("sources", ()), line.excerpt(*found.span())),
            "setup": runner.setup().with_identity("log", backend="neuropilot"),
            "at": time_of(line),
        }
