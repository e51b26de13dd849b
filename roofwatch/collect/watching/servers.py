"""Polls llama-server, vLLM and SGLang for their metrics, and Ollama for its loaded models.

/slots would wake a sleeping llama-server, and so does /metrics in older builds. /props never does.
"""

import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from queue import Queue
from threading import Event, Thread
from typing import Any, NamedTuple

from pydantic import ValidationError

from estimator import EstimateError
from estimator.vocabulary.quants import spell_quant
from ingest.errors import UnusableInput
from ingest.guesses import file_name, from_model_file
from ingest.machines import ModelFile, Watch
from ingest.parsers.serving.counters import STARTED
from ingest.parsers.serving.metrics import DOWN, MOST_SERIES, OLLAMA, OllamaModel, lines_that_matter
from ingest.parsers.serving.server import model_name
from roofwatch.collect.command_lines import is_gguf, model_file_at
from roofwatch.collect.watching.endpoint import KEY_VARIABLE, Answer, Endpoint, Unanswered
from roofwatch.collect.watching.logs import time_line
from roofwatch.collect.watching.spool import PART_BYTES, Spool

FIRST_TRIES, LOADING_TRIES = 6, 60  # for a server that has never answered
GONE_AFTER_TRIES = 3
LONGEST_PAUSE_S = 30.0
HEARTBEAT_S = 120.0  # a state that has not changed is noted this often
MOST_MODELS = 50
_NO_SERVER_BEHIND = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
_NOT_READY = "is not ready"
CACHED_TOKENS = "llamacpp:prompt_tokens_cached_total"  # builds that have it sleep through a scrape
_IS_BUSY = re.compile(r"requests_processing [1-9]")
_MISSING = "has no metrics of llama-server, vLLM or SGLang, and is not Ollama"
_REASONS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: f"asks for a key. Put it in {KEY_VARIABLE}",
    HTTPStatus.FORBIDDEN: f"refuses the key in {KEY_VARIABLE}, or wants one",
    HTTPStatus.NOT_IMPLEMENTED: "has its metrics turned off. Start it with --metrics",
    HTTPStatus.BAD_REQUEST: "refuses the question. For llama.cpp's router, add ?model=ID of a loaded model",
    HTTPStatus.SERVICE_UNAVAILABLE: _NOT_READY,
}


class _Reading(NamedTuple):
    at_s: float
    text: str
    described: dict[str, Any]  # fields of a Watch


class PolledServer:
    """It asks in a thread of its own, so that a slow server holds up no other source."""

    def __init__(self, endpoint: Endpoint, spool: Spool, every_s: float, tell: Callable[[str], None]) -> None:
        self.spool, self._endpoint, self._every_s, self._tell = spool, endpoint, every_s, tell
        self.has_ended = self.has_failed = False
        self._readings: Queue[_Reading | None] = Queue(1000)
        self._written: _Reading | None = None
        self._unwritten: _Reading | None = None  # the last of those that equal it
        self._is_ollama = self._has_slept = False
        self._can_sleep = True  # until it shows that it is no llama-server
        self._asked: _Reading | None = None
        self._changed_at_s = 0.0
        self._described: tuple[object, dict[str, Any]] = (None, {})
        self.stopping = Event()
        Thread(target=self._keep_asking, daemon=True).start()

    def poll(self) -> bool:
        for reading in [self._readings.get() for _ in range(self._readings.qsize())]:
            if reading is None:
                self.has_ended = self.has_failed = True
            elif (
                self._written
                and reading[1:] == self._written[1:]
                and reading.at_s < self._written.at_s + HEARTBEAT_S
            ):
                self._unwritten = reading
            else:
                self._write(reading)
        return False

    def _write(self, reading: _Reading) -> None:
        spool, before = self.spool, self._written
        has_counters = not reading.text.startswith("#")
        # Rates count from the last poll, however long nothing had changed before it.
        if has_counters and self._unwritten and self._unwritten.text != reading.text:
            spool.append(_as_lines(before := self._unwritten))
        spool.watch = Watch.model_validate(dict(spool.watch) | reading.described)
        # A new part also keeps the time in which no watcher ran out of any interval.
        if not before or spool.size_bytes > PART_BYTES:
            spool.start_part(_as_lines(before) if before and not before.text.startswith("#") else b"")
        spool.append(_as_lines(reading))
        spool.commit()
        self._written, self._unwritten = reading, None

    def _keep_asking(self) -> None:
        has_answered, failures, silences, said = False, 0, 0, None
        while True:
            try:
                if reading := self._ask_unless_asleep():
                    self._readings.put(reading)
                if said:
                    self._tell(f"{self._endpoint.name} answers.")
                has_answered, failures, silences, said = True, 0, 0, None
            except Unanswered as error:
                failures, self._described = failures + 1, (None, self._described[1])
                silences = 0 if not has_answered or self._is_alive() else silences + 1
                if not said:
                    self._tell(said := f"{self._endpoint.name} {error}.")
                if not has_answered and failures >= (
                    LOADING_TRIES if str(error) == _NOT_READY else FIRST_TRIES
                ):
                    self._tell(f"Gave up on {self._endpoint.name} after {failures} tries.")
                    self._readings.put(None)
                    return
                if silences >= GONE_AFTER_TRIES:
                    self._readings.put(_Reading(time.time(), f"{DOWN}it gives no answer", self._described[1]))
            pause_s = min(
                self._every_s * 2 ** min(max(failures - 2, 0), 20), max(LONGEST_PAUSE_S, self._every_s)
            )
            if self.stopping.wait(pause_s):
                return

    def _is_alive(self) -> bool:
        """llama-server gives no metrics until its batch is done, and that can take minutes on a CPU."""
        with suppress(Unanswered):
            return self._endpoint.get("/" if self._is_ollama else "/health").status not in _NO_SERVER_BEHIND
        return False

    def _ask_unless_asleep(self) -> _Reading | None:
        """An older build takes each scrape for work. Once it is known to sleep, idle ones become ever rarer."""
        is_asleep = self._endpoint.get("/props").json().get("is_sleeping") if self._can_sleep else None
        now_s, last = time.time(), self._asked
        if is_asleep:
            if not self._has_slept:
                self._tell(f"{self._endpoint.name} is asleep, and is left so until a request wakes it.")
            self._has_slept, self._changed_at_s = True, math.inf
            return last and last._replace(at_s=now_s)
        is_kept_awake = (
            self._has_slept and last and CACHED_TOKENS not in last.text and not _IS_BUSY.search(last.text)
        )
        if last and is_kept_awake and now_s - last.at_s < last.at_s - self._changed_at_s:
            return None
        reading = self._asked = self._ask()
        self._can_sleep = "llamacpp:" in reading.text
        if not last or reading.text != last.text or self._changed_at_s > now_s:
            self._changed_at_s = reading.at_s
        return reading

    def _ask(self) -> _Reading:
        answer = None if self._is_ollama else self._endpoint.get("/metrics")
        at_s = time.time()
        if answer and answer.status == HTTPStatus.OK and (lines := _metrics_in(answer)):
            # What a restart or another model changes.
            process = (
                [line for line in lines if line.startswith(STARTED)],
                re.findall(r'model_name="[^"]*', lines[-1]),
            )
            if process != self._described[0]:
                self._described = (
                    process,
                    self._describe(is_llama=any("llamacpp:" in line for line in lines)),
                )
            return _Reading(at_s, "\n".join(lines), self._described[1])
        if answer and answer.status in _REASONS:
            raise Unanswered(_REASONS[answer.status])
        models = (loaded := self._endpoint.get("/api/ps")).json().get("models", "")
        try:
            entries = [OllamaModel.model_validate(one) for one in (models or [])[:MOST_MODELS]]
        except (ValidationError, TypeError, KeyError):
            models = ""
        if models == "":
            raise Unanswered(_REASONS.get(loaded.status, _MISSING))
        self._is_ollama = True
        lines = [OLLAMA + one.model_dump_json(exclude_defaults=True) for one in entries or [OllamaModel()]]
        return _Reading(at_s, "\n".join(lines), {})

    def _describe(self, is_llama: bool) -> dict[str, Any]:
        """The metrics name a model only by what it is served as, or not at all."""
        properties = self._endpoint.get("/props").json() if is_llama else {}
        entries = self._endpoint.get("/v1/models").json().get("data")
        entry = entries[0] if isinstance(entries, list) and entries and isinstance(entries[0], dict) else {}
        path = str(properties.get("model_path") or entry.get("root") or entry.get("id") or "")
        build = re.match(r"b([1-9]\d{2,7})-", str(properties.get("build_info")))
        described: dict[str, Any] = {"models": (), "build": build and build[1]}
        with suppress(ValidationError, OSError, EstimateError, UnusableInput, AttributeError, TypeError):
            if is_llama and not self.spool.watch.is_remote and Path(path).is_absolute() and is_gguf(path):
                return described | {"models": (model_file_at(Path(path)),)}
            facts = (entry.get("meta") or {}) if len(entries or ()) == 1 else {}
            named = (
                from_model_file(file_name(path)) if is_llama else {"model": model_name(path), "quant": None}
            )
            quant = properties.get("model_ftype")
            model = ModelFile(
                file=file_name(path.rstrip("/")),
                model=named["model"] or file_name(path),
                quant=spell_quant(quant) if quant else named["quant"],
                params_b=facts.get("n_params", 0) / 1e9 or None,
                weight_bytes=facts.get("size"),
            )
            described["models"] = (model,)
        return described


def _metrics_in(answer: Answer) -> list[str]:
    lines = list(lines_that_matter(answer.text))[:MOST_SERIES]
    if not any(":" in line for line in lines):
        return []
    started = answer.headers.get("Process-Start-Time-Unix", "")
    return [f"{STARTED} {started}", *lines] if started.isdecimal() and len(started) < 30 else lines


def _as_lines(reading: _Reading) -> bytes:
    return time_line(reading.at_s) + f"{reading.text}\n".encode(errors="replace")
