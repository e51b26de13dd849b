"""Sends files and questions to a dashboard. Trying again is safe: the same bytes and flags add nothing twice."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from ingest.errors import UnusableInput
from ingest.intake import Intake, Skipped
from ingest.sources import STANDARD_INPUT, files_under
from roofwatch.cli.output import complain
from roofwatch.present.intake import add_answer

TRIES = 5  # with pauses of 1, 2, 4 and 8 s
ANSWER_WAIT_S = 600
TRANSIENT_FAULTS = (OSError, HTTPException)
WORTH_ANOTHER_TRY = (HTTPStatus.TOO_MANY_REQUESTS, *range(502, 505))
ABOUT_ONE_FILE = (HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


def push(
    server: str, paths: Sequence[Path], flags: Mapping[str, object], before: Callable[[IO[bytes]], None]
) -> tuple[Intake, dict[str, list[Any]]]:
    """Gives what was read, and the regressions and alerts that the files caused. `before` sees each file."""
    refuse_what_cannot_be_sent(server, flags.get("model"))
    intake, caused = Intake(), {key: list[Any]() for key in ("regressions", "alerts", "headlines")}
    for name, path in files_under(paths):
        try:
            body = _rereadable(path)
        except OSError as error:
            intake.skipped.append(Skipped(name, f"{error.strerror}: check the path {path}.", "unreadable"))
            continue
        with body:
            before(body)
            answer = ask(server, "logs", {"name": name, **flags}, body)
        add_answer(intake, name, answer)
        for key, so_far in caused.items():
            so_far += [one for one in answer.get(key) or () if one not in so_far]
        if verdict := answer.get("verdict"):
            complain(f"{name}: {verdict['label']}: {verdict['headline']}")
        if "link" in answer:
            complain(f"{name}: {answer['link']}")
    return intake, caused


def refuse_what_cannot_be_sent(server: str, model: object = None) -> None:
    if urlsplit(server).scheme not in ("http", "https"):
        raise UnusableInput(f"--server must start with http:// or https://, unlike {server!r}.")
    if Path(str(model or "")).is_file():
        raise UnusableInput("A server takes --model by name. Add the model's file on its Catalog page first.")


def _rereadable(path: Path) -> IO[bytes]:
    """A copy, since a pipe is read once and a live log grows while it is sent."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
    with sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as original:
        shutil.copyfileobj(original, copy)
    return copy


def ask(
    server: str,
    route: str,
    parameters: Mapping[str, object],
    body: IO[bytes] | None = None,
    tries: int | None = None,
    wait_s: float = ANSWER_WAIT_S,
) -> dict[str, Any]:
    refuse_what_cannot_be_sent(server)
    query = urlencode({key: value for key, value in parameters.items() if value is not None}, doseq=True)
    url = f"{server.rstrip('/')}/api/{route}?{query}"

    def announce(state: RetryCallState) -> None:
        failure = state.outcome.exception() if state.outcome else None
        complain(f"{server}: {_cause_of(failure)}. Trying again in {state.upcoming_sleep:g} s.")

    retrying = Retrying(
        retry=retry_if_exception_type(TRANSIENT_FAULTS),
        stop=stop_after_attempt(tries or TRIES),
        wait=wait_exponential(),
        before_sleep=announce,
        reraise=True,
    )
    try:
        return retrying(_send, url, body, server, wait_s)
    except TRANSIENT_FAULTS as error:
        verb = "push to" if body else "ask"
        advice = "" if tries else " Running this command again is safe."
        raise UnusableInput(f"Could not {verb} {server}: {_cause_of(error)}.{advice}") from None


def _send(url: str, body: IO[bytes] | None, server: str, wait_s: float) -> dict[str, Any]:
    try:
        with urlopen(_request(url, body), timeout=wait_s) as response:
            return _answer_in(response, server)
    except HTTPError as error:
        if error.code in WORTH_ANOTHER_TRY:
            raise
        answer = _answer_in(error, server)
        if body and error.code in ABOUT_ONE_FILE:
            return answer
        raise UnusableInput(f"{server} answered {error.code}: {answer.get('error')}") from None


def _cause_of(error: BaseException | None) -> str:
    return (
        f"it answered {error.code}" if isinstance(error, HTTPError) else str(getattr(error, "reason", error))
    )


def _request(url: str, body: IO[bytes] | None) -> Request:
    request = Request(url, body)
    if body:
        request.add_header("Content-Type", "application/octet-stream")
        request.add_header("Content-Length", str(body.seek(0, os.SEEK_END)))
        body.seek(0)
    if token := os.environ.get("ROOFWATCH_TOKEN", "").strip():
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    return request


def _answer_in(response: Any, server: str) -> dict[str, Any]:
    try:
        answer = json.load(response)
    except ValueError:
        answer = None
    if not isinstance(answer, dict) or not answer.keys() & {"read", "changes", "unsettled", "error"}:
        raise UnusableInput(
            f"{server} answered {response.status}, and not as Roofwatch does. Check the address."
        )
    return answer
