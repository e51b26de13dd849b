"""The one place where a process holds results that it worked out from the cache."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

MOST_RESULTS = 128


@dataclass
class Slot:
    version: object
    result: Any = None
    is_filled: bool = False
    turn: threading.Lock = field(default_factory=threading.Lock)


class Memo:
    """A result lasts until its version changes or, if it has none, until `forget_unversioned`."""

    def __init__(self) -> None:
        self._slots: LRUCache[Hashable, Slot] = LRUCache(MOST_RESULTS)
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], T], version: object = None) -> T:
        """Threads that ask for the same key wait for the first one's result."""
        slot = self.slot(key, version)
        with slot.turn:
            if not slot.is_filled:
                slot.result, slot.is_filled = compute(), True
            result: T = slot.result
            return result

    def slot(self, key: Hashable, version: object = None) -> Slot:
        """It is for work with a deadline, which must not wait for another thread and may end unfinished."""
        with self._lock:
            if key not in self._slots or self._slots[key].version != version:
                self._slots[key] = Slot(version)
            return self._slots[key]

    def forget_unversioned(self) -> None:
        with self._lock:
            for key in [key for key, slot in self._slots.items() if slot.version is None]:
                del self._slots[key]
