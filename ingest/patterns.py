"""Patterns that are compiled on first use. The parsers have over 200, and a log needs few of them."""

import re
from typing import AnyStr, cast


class LazyPattern:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        """Keeps the compiled pattern's method, so that later calls cost no more than its own."""
        setattr(self, name, method := getattr(re.compile(self.pattern, self._flags), name))
        return method


def lazy_pattern(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Call its methods: the functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], LazyPattern(pattern, flags))
