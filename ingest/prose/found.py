"""What the searches of one line have in common."""

import re
from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from ingest.records.kinds import Subject


class Found(NamedTuple):
    subject: Subject
    name: str
    start: int
    end: int
    values: Mapping[str, str | int | bool] = MappingProxyType({})


@cache
def pattern(source: str) -> re.Pattern[str]:
    """Compiled on first use, since these are long and most commands read no text."""
    return re.compile(source, re.IGNORECASE)
