"""One format a file. Where two could take a line, the earlier one gets it."""

from ingest.parsers.base import Parser
from ingest.parsers.kernels import KERNEL_PARSERS

PARSERS: tuple[type[Parser], ...] = (*KERNEL_PARSERS,)
