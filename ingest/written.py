"""Reads what no tool's parser does: a report's own words, and the speeds that were typed in it."""

import re
from itertools import accumulate, count

from ingest.machines import PART
from ingest.parsers.base import Reading
from ingest.patterns import lazy_pattern
from ingest.prose.layout import Layout
from ingest.prose.passages import passages_of
from ingest.records import LogWarning, Record
from ingest.text import Chunk
from ingest.typed.runs import Printed, typed_runs
from ingest.wrapping import unwrap

READ_BYTES = 256 * 1024  # four times GitHub's longest comment
TOO_LONG = (
    f"Speeds in a form that has no parser are read only from the first {READ_BYTES // 1024} KiB, which end here. "
    "Split the log, or give them as a results table."
)

_LAST_FIELD = lazy_pattern(r"\S=[\d.]{1,20}$")
_SETTINGS = re.compile(rb"cmd=|OLLAMA_|llama-server .*-")
_BULK_OF_A_LOG = re.compile(
    rb"llama_(?:model|context|kv|new)|llm_load|print_info|load_tensors|ggml_|slot |srv "
    rb"|\d\d-\d\d \d\d:(?!.*(?:executorch|tok|t/s))"
)


class Written:
    """It sees the opening of a log before the parsers do, and then what they made of it."""

    def __init__(self) -> None:
        self.layout, self.printed = Layout(), Printed()
        self.last_line = 0  # of the opening
        self._is_cut, self._is_ended = False, True
        self._is_watched = False  # then nobody typed into it, and only its commands matter

    def read(self, chunk: Chunk) -> None:
        if chunk.offset >= READ_BYTES:
            self._is_cut = True
            return
        self._is_watched |= chunk.offset == 0 and chunk.data.startswith(PART.encode())
        end = chunk.data.find(b"\n", READ_BYTES - chunk.offset) + 1 or len(chunk.data)
        lines = chunk.data[:end].removesuffix(b"\n").split(b"\n")
        self._is_ended = chunk.data.endswith(b"\n")
        has_quotes = chunk.data.find(b"\n>", 0, end) >= 0  # they may repeat any line
        offsets = accumulate((len(data) + 1 for data in lines), initial=chunk.offset)
        self.layout.read(
            unwrap(number, offset, data)
            for number, offset, data in zip(count(chunk.first_line), offsets, lines, strict=False)
            if (_SETTINGS.search(data) if self._is_watched else has_quotes or not _BULK_OF_A_LOG.match(data))
        )
        self.last_line, self._is_cut = chunk.first_line + len(lines) - 1, end < len(chunk.data)

    def note(self, records: list[Record | LogWarning]) -> list[Record | LogWarning]:
        """Takes what the parsers read, and gives it back without the quotations of earlier runs."""
        for record in records:
            if (record.line or 0) > self.last_line and self.printed.has_measurements:
                break
            self.printed.add(record)
        if not (repeated := self.layout.repeated):
            return records
        return [
            record
            for record in records
            if isinstance(record, LogWarning)
            or any(source.line.number not in repeated for source in record.sources)
        ]

    def finish(self, reading: Reading) -> None:
        lines = [one for one in self.layout.lines if one.number not in self.layout.repeated]
        is_a_field = bool(lines and _LAST_FIELD.search(lines[-1].text))
        if not self._is_ended and (
            reading.line_number == self.last_line or self.printed.claimed_lines or is_a_field
        ):
            self.printed.unended_line = self.last_line
        typed = typed_runs([] if self._is_watched else lines, self.printed)
        for line, question in typed.questions:
            reading.warn(line, question)
        for run in typed.runs:
            reading.emit_run(run)
        if typed.runs and self._is_cut and not self.printed.has_measurements:
            reading.records.append(LogWarning(line=self.last_line, message=TOO_LONG))
        reading.records += passages_of(lines, self.printed.measured_lines | typed.table_lines)
