"""Cuts a server's endless log into parts that each tell the same as the whole would."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ingest.causes import known_causes
from ingest.machines import BEFORE, PART, TIME
from ingest.markers import wanting_line
from ingest.parsers import PARSERS
from ingest.parsers.base import Parser
from ingest.parsers.crashes import Crashes
from ingest.parsers.directive import Directive
from ingest.parsers.llama.slots import Slots
from ingest.parsers.open_notices import OpenNotices
from ingest.parsers.recorded import Recorded
from ingest.records import Measurement, Notice
from ingest.scan import Scanner
from ingest.text import Chunk

HEADER_ENDS = f"{PART}the lines above are repeated from the start of the server's process\n".encode()
MOST_HEADER_BYTES = 1 << 16
MOST_DIRECTIVES = 20
MOST_SLOT_LINES = 300
MOST_LINES_SINCE = 100

_SLOT_EVENT = re.compile(rb"id {1,4}(\d{1,4}) \| task \d{1,12} \| (processing task|stop processing)")
_TIMES = (TIME.encode(), BEFORE.encode())


class Boundary(NamedTuple):
    offset: int
    opening: bytes  # the lines before it that the next part must repeat


def whole_bytes(text: bytes) -> int:
    """Gives its length without a request whose timings have only begun to arrive."""
    after_last = max(text.rfind(b"total time ="), text.rfind(b"| stop processing")) + 1
    if (position := text.find(b"prompt eval time =", after_last)) < 0:
        return len(text)
    return text.rfind(b"\n", 0, position) + 1


def boundary_in(text: bytes, least_offset: int, must_cut: bool) -> Boundary | None:
    """Cuts before the first measurement that starts at that offset or later, so that none is torn."""
    scanner = Scanner("", None)
    records = [*scanner.read(Chunk(1, 0, text)), *scanner.finish()]
    starts = sorted(one.sources[0].line.offset for one in records if isinstance(one, Measurement))
    offset = next((start for start in starts if start >= least_offset), None)
    if offset is None and not must_cut:
        return None
    offset = max(whole_bytes(text), least_offset) if offset is None else offset
    return Boundary(offset, _opening(text[:offset]))


def _opening(text: bytes) -> bytes:
    scanner = Scanner("", None)
    records = scanner.read(Chunk(1, 0, text))
    started = scanner.reading.shared(OpenNotices).process_line  # the log's end would end that process
    records += scanner.finish()
    lines = text.split(b"\n")[:-1]
    spans = [(one.line, one.sources[-1].line.number) for one in records if isinstance(one, Measurement)]
    of_requests = {
        one.line for one in records if isinstance(one, Notice) and known_causes()[one.cause].is_of_one_run
    }

    def telling(first: int, end: int, but_for: Iterable[int] = ()) -> list[bytes]:
        numbers = sorted(set(range(first, end)).difference(but_for))
        own = (lines[number - 1] for number in numbers)
        return [
            line
            for line in own
            if _has_marker(line, PARSERS) and not _has_marker(line, (Recorded, Slots, Crashes))
        ]

    first = max((last for start, last in spans if start < started), default=0) + 1
    repeated_until = [
        number for number, line in enumerate(lines, 1) if line + b"\n" == HEADER_ENDS and number > started
    ]
    end = min([*(start for start, _ in spans if start >= started), *repeated_until], default=None)
    directives = [line for line in lines[: first - 1] if _has_marker(line, (Directive,))][-MOST_DIRECTIVES:]
    header = _joined([*directives, *telling(first, end or len(lines) + 1, of_requests)])
    header = header[: header.rfind(b"\n", 0, MOST_HEADER_BYTES) + 1]
    since = telling(max([end, *(last for _, last in spans)]) + 1, len(lines) + 1) if end else []
    last_time = next((line for line in reversed(lines) if line.startswith(_TIMES)), None)
    rest = [*since[-MOST_LINES_SINCE:], *_slot_lines(lines[started - 1 :]), *filter(None, [last_time])]
    return header + (HEADER_ENDS if end else b"") + _joined(rest)


def _slot_lines(lines: Sequence[bytes]) -> list[bytes]:
    """They show which requests are under way, and that others ran beside them."""
    own = [
        line
        for line in lines
        if _has_marker(line, (Slots,)) and not re.search(rb" time =|t/s|per second", line)
    ]
    running, spans = dict[bytes, int](), list[range]()
    for number, line in enumerate(own):
        if (event := _SLOT_EVENT.search(line)) and event[2] == b"processing task":
            running[event[1]] = number
        elif event:
            spans.append(range(running.pop(event[1], number), number))
    # An older server releases a request before it prints its timings.
    since = min([*running.values(), spans[-1].start if spans else 0])
    since = max(since, len(own) - MOST_SLOT_LINES)
    earlier = {*running.values(), *(span.start for span in spans if since in span or since == span.stop)}
    return [own[number] for number in sorted(earlier) if number < since] + own[since:]


def _joined(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def _has_marker(line: bytes, parsers: tuple[type[Parser], ...]) -> bool:
    return bool(wanting_line(line + b"\n", 0, len(line) + 1) & _bits_of(parsers))


@cache
def _bits_of(parsers: tuple[type[Parser], ...]) -> int:
    return sum(1 << PARSERS.index(parser) for parser in parsers)
