"""Ollama passes llama-server's timings on to its client, so a request that both logs show is one run."""

from collections import deque
from functools import lru_cache
from typing import TypeVar

from ingest.guesses import file_name, from_model_file
from ingest.parsers.base import Reading, RunFields
from ingest.setups import Setup

RELAYED_FORMAT = "llama-server"
MOST_WAITING = 512
SAME_WITHIN_MS = 0.51

Rest = TypeVar("Rest")


@lru_cache(maxsize=256)
def under_ollama(server: Setup, model: str | None) -> Setup:
    setup = server.with_identity("log", runtime="ollama")
    if model is None:
        return setup
    setup = setup.with_identity("guess", quant=from_model_file(model)["quant"])
    return setup.with_identity("log", model=file_name(model))


class Relay:
    """The server's run is kept, since it knows the depth and the drafting. The reply adds the model's name."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self._replies: deque[tuple[RunFields, str | None]] = deque()  # each with its model
        self._served: deque[tuple[RunFields, None]] = deque(maxlen=MOST_WAITING)  # emitted with no reply

    def add_reply(self, reply: RunFields, model: str | None) -> None:
        if _take_same(self._served, reply):
            return
        self._replies.append((reply, model))
        if len(self._replies) > MOST_WAITING:
            self.reading.emit_run(self._replies.popleft()[0])

    def with_reply(self, served: RunFields) -> RunFields:
        if self._replies and (found := _take_same(self._replies, served)):
            reply, model = found
            return served | {"setup": under_ollama(served["setup"], model), "load_ms": reply["load_ms"]}
        self._served.append((served, None))
        return served

    def finish(self) -> None:
        while self._replies:
            self.reading.emit_run(self._replies.popleft()[0])


def _take_same(waiting: deque[tuple[RunFields, Rest]], run: RunFields) -> tuple[RunFields, Rest] | None:
    """Matches it by the reply's time: Ollama counts the first token, which the server's rate may leave out."""
    tokens, tps = run["generated_tokens"], run["decode_tps"]
    if not (tokens and tps):
        return None
    for index, (other, rest) in enumerate(waiting):
        other_tokens, other_tps = other["generated_tokens"], other["decode_tps"]
        is_as_long = other_tokens and other_tps and abs(other_tokens - tokens) <= 1
        if is_as_long and 1000 * abs(other_tokens / other_tps - tokens / tps) <= SAME_WITHIN_MS:
            del waiting[index]
            return other, rest
    return None
