"""The JSON that a kernel benchmark writes. Unlike its printed table, it names the parameters and the tests' files."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from ingest import limits
from roofwatch.collect.command_lines import result_file

_TABLES = re.compile(
    rb"^(?:\x1b\[[0-9;]*m)*-+ benchmark\b.*\n(?:.+\n)*"  # pytest-benchmark's
    rb"|^-+\r?\nBenchmark +Time +CPU .*\n(?:.+\n)*",  # Google Benchmark's
    re.M,
)


def take_results(arguments: Sequence[str], output: IO[bytes], started_s: float) -> None:
    """Puts the file in the place of the tables, if the command has just written it."""
    path = result_file(arguments)
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        if path and _is_fresh(path, started_s) and (results := json.loads(path.read_bytes()))["benchmarks"]:
            # The rest names the host and its paths, or says what the log's own lines do.
            for benchmark in results["benchmarks"]:
                benchmark.get("stats", {}).pop("data", None)
            text = json.dumps({"benchmarks": results["benchmarks"]}, indent=1)
            output.seek(0)
            printed = _TABLES.sub(b"", output.read())
            output.seek(0)
            output.truncate()
            output.write(b"%s\n%s\n" % (printed, text.encode()))


def _is_fresh(path: Path, started_s: float) -> bool:
    status = path.stat()
    return path.is_file() and status.st_mtime >= started_s and status.st_size <= limits.DOCUMENT_BYTES
