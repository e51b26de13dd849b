"""Any visitor may have a paste answered, so the work that one can ask for is limited."""

import io
from collections import Counter
from contextlib import suppress

from ingest import limits
from ingest.errors import OverLimit, UnusableInput
from ingest.records import KIND_OF, Measurement
from ingest.records.kinds import KERNELS, LOADS
from ingest.scan import scan
from ingest.setups import Setup
from ingest.sources import PASTED, Source, Unpacker
from ingest.text import read_chunks

CHUNK_BYTES = 64 * 1024  # so that reading stops soon after a limit is passed
_MOST = {KERNELS: limits.PASTE_KERNELS, LOADS: limits.PASTE_LOADS}


def check_paste(content: bytes) -> None:
    """Raises OverLimit. Other faults are left for the reading that follows."""
    if excess := _excess(content):
        raise OverLimit(
            f"This is over the limit of {excess} for a paste. Paste the log's start and the timings that "
            "matter, add it as a file, or run `roofwatch check` on it."
        )


def _excess(content: bytes) -> str | None:
    if len(content) > limits.PASTE_BYTES:
        return f"{limits.PASTE_BYTES // limits.MIB} MiB"
    setups: set[Setup] = set()
    counts: Counter[object] = Counter()
    for source in Unpacker().sources(PASTED, io.BytesIO(content)):
        with suppress(UnusableInput):
            for record in (
                scan(read_chunks(source.stream, CHUNK_BYTES), PASTED) if isinstance(source, Source) else ()
            ):
                if not isinstance(record, Measurement):
                    continue
                kind = KIND_OF[type(record)]
                counts[kind] += 1
                setups.add(record.setup)
                if len(setups) > limits.PASTE_SETUPS:
                    return f"{limits.PASTE_SETUPS:,} set-ups"
                if kind in _MOST and counts[kind] > _MOST[kind]:
                    return f"{_MOST[kind]:,} {kind.noun}s"
    return None
