"""Text to records to DuckDB. Knows no physics. Only these names are public; docs/reference.md has them."""

from ingest.errors import UnusableInput
from ingest.parsing import ParsedLog, parse
from ingest.records import Kernel, LogWarning, Run

__all__ = ["Kernel", "LogWarning", "ParsedLog", "Run", "UnusableInput", "parse"]
