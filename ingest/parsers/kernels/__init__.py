"""Formats that time single operators."""

from ingest.parsers.base import Parser

KERNEL_PARSERS: tuple[type[Parser], ...] = ()
