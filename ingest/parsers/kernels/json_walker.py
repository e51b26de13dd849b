"""Reads JSON a line at a time, so that a cut-off or huge document still gives its whole objects."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from ingest import limits
from ingest.lines import Excerpt, Line
from ingest.patterns import lazy_pattern

MOST_ITEMS = 1000

_TOKEN = lazy_pattern(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]]|[-+\w.]++')
_LITERALS = {"true": True, "false": False}


class TooDeep(Exception):
    """Nesting went past `limits.JSON_DEPTH`."""


@dataclass
class JsonObject:
    values: dict[str, object] = field(default_factory=dict)
    excerpts: dict[str, Excerpt] = field(default_factory=dict)  # of the members that are plain values
    open_key: tuple[str, Excerpt] | None = None

    def child(self, key: str) -> "JsonObject":
        value = self.values.get(key)
        return value if isinstance(value, JsonObject) else JsonObject()

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        return value if isinstance(value, str) and value else None

    def number(self, key: str) -> float | None:
        value = self.values.get(key)
        return value if isinstance(value, float) else None

    def add(self, value: object, token: Excerpt) -> None:
        if self.open_key is None:
            self.open_key = (value, token) if isinstance(value, str) else None
            return
        (key, key_token), self.open_key = self.open_key, None
        if len(self.values) < MOST_ITEMS:
            self.values[key] = value
            is_one_line = key_token.line is token.line
            self.excerpts[key] = token._replace(start=key_token.start) if is_one_line else token


@dataclass
class JsonArray:
    """Keeps evenly spaced items, at most `MOST_ITEMS` of them."""

    items: list[object] = field(default_factory=list)
    count: int = 0
    stride: int = 1

    def add(self, value: object, token: Excerpt) -> None:
        if len(self.items) == MOST_ITEMS and self.count % self.stride == 0:
            self.items, self.stride = self.items[::2], self.stride * 2
        if self.count % self.stride == 0:
            self.items.append(value)
        self.count += 1


class JsonWalker:
    """Starts inside an object, at one of its keys."""

    def __init__(self) -> None:
        self.root = JsonObject()
        self.open: list[JsonObject | JsonArray] = [self.root]

    def feed(self, line: Line, start: int = 0) -> Iterator[JsonObject]:
        """Gives each object that this line closes. Reading stops when the root closes."""
        for found in _TOKEN.finditer(line.text, start):
            token = found[0]
            if token in ("}", "]"):
                closed = self.open.pop()
                if isinstance(closed, JsonObject):
                    yield closed
                if not self.open:
                    return
            elif token in ("{", "["):
                if len(self.open) == limits.JSON_DEPTH:
                    raise TooDeep
                opened = JsonObject() if token == "{" else JsonArray()
                self.open[-1].add(opened, line.excerpt(*found.span()))
                self.open.append(opened)
            elif token != "...":  # where someone shortened the paste
                self.open[-1].add(_plain_value(token), line.excerpt(*found.span()))


def _plain_value(token: str) -> object:
    try:
        if token.startswith('"'):
            return json.loads(token, strict=False).encode(errors="replace").decode()
        return _LITERALS[token] if token in _LITERALS else float(token)
    except ValueError:
        return None
