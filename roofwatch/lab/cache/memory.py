"""Results that one process holds, each until its version changes."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cachetools import LRUCache, cached

T = TypeVar("T")

MOST_RESULTS = 64


@dataclass
class _Slot:
    version: object = field(default_factory=object)
    result: Any = None
    turn: threading.Lock = field(default_factory=threading.Lock)


class Memo:
    def __init__(self) -> None:
        self._slot_for = cached(LRUCache(MOST_RESULTS), lock=threading.Lock())(lambda _: _Slot())

    def get(self, key: Hashable, compute: Callable[[], T], version: object = None) -> T:
        """Threads that ask for the same key wait for the first one's result."""
        slot = self._slot_for(key)
        with slot.turn:
            if slot.version != version:
                slot.result, slot.version = compute(), version
            result: T = slot.result
            return result
