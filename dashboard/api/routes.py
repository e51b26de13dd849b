"""The routes, and POST /api/logs, which answers only after the commit."""

import io
import logging
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from http import HTTPStatus
from typing import IO, Any, get_args

from pydantic import TypeAdapter, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from dashboard.api.changes import CAUSED_KEYS, caused, changes
from dashboard.api.refusals import check_parameters, refusal, refusal_for
from ingest import limits
from ingest.edits import Edit
from ingest.errors import OverLimit, StoreBusy, StoreError, UnusableInput
from ingest.intake import Intake
from ingest.records import TimeUnit
from ingest.sources import PUSHED, Unpacker
from ingest.store.commits import Commit, save_commits, unsettled_commits
from ingest.store.logs import Duplicates, held_by, take_in
from roofwatch.diagnose.diagnosis import Diagnosis
from roofwatch.lab.addresses import page_address
from roofwatch.lab.regressions.history import history_of
from roofwatch.lab.regressions.timeline import Timeline
from roofwatch.lab.selection import Selection
from roofwatch.lab.view import MOST_SETUPS_DIAGNOSED, StoredMeasurements
from roofwatch.present.intake import intake_json
from roofwatch.present.results import FindingResult
from roofwatch.server.access import Access
from roofwatch.server.exposition import CONTENT_TYPE, exposition
from roofwatch.server.live import keep_up, live_workspace
from roofwatch.server.preparing import prepare_pages

PARAMETERS = (
    "name",
    *(field for field in Edit.model_fields if field != "excluded"),
    "time_unit",
    "duplicates",
)
MOST_LOGS_LINKED = 100
RUNS_WORTH_PREPARING = 200  # the link to a smaller push draws quickly anyway
READER_WAIT_S = 1.0
SEARCH_BEFORE_STORING_S = 5.0
ALL_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def api_routes(access: Access, after_push: Callable[[str], None] | None = None) -> list[Route]:
    """`after_push` gets the address at which the push reached the dashboard."""

    def posting(
        handle: Callable[[Request], Awaitable[JSONResponse]], what: str
    ) -> Callable[[Request], Awaitable[JSONResponse]]:
        async def route(request: Request) -> JSONResponse:
            if request.method != "POST":
                return refusal(
                    HTTPStatus.METHOD_NOT_ALLOWED, f"Send {what} as the body of a POST.", {"Allow": "POST"}
                )
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            if access.trusts(token if scheme.lower() == "bearer" else None):
                return await handle(request)
            if access.token is None:
                return refusal(HTTPStatus.FORBIDDEN, access.refusal)
            advice = f"{access.refusal} Send it as `Authorization: Bearer TOKEN`."
            return refusal(HTTPStatus.UNAUTHORIZED, advice, {"WWW-Authenticate": "Bearer"})

        return route

    async def unknown(_: Request) -> JSONResponse:
        return refusal(
            HTTPStatus.NOT_FOUND, "The routes are POST /api/logs, POST /api/commits and GET /api/changes."
        )

    return [
        Route("/api/logs", posting(partial(_push, after_push=after_push), "a log"), methods=ALL_METHODS),
        Route("/api/commits", posting(_commits, "a list of commits"), methods=ALL_METHODS),
        Route("/api/changes", changes, methods=ALL_METHODS),
        Route("/metrics", _metrics, methods=ALL_METHODS),
        Route("/api/{rest:path}", unknown, methods=ALL_METHODS),
    ]


def _metrics(request: Request) -> Response:
    """Anybody who can read the pages may ask."""
    if request.method != "GET":
        return refusal(HTTPStatus.METHOD_NOT_ALLOWED, "Ask with GET.", {"Allow": "GET"})
    try:
        with suppress(StoreBusy):  # what it held a moment ago will do
            keep_up(READER_WAIT_S)
        return Response(exposition(live_workspace()), media_type=CONTENT_TYPE)
    except StoreError as error:
        return refusal_for(error)


async def _commits(request: Request) -> JSONResponse:
    """Takes what a client's git knows, and answers with the hashes of which it would like to know more."""
    store, body = live_workspace().store, io.BytesIO()
    try:
        await _receive(request, body, limits.COMMITS_BYTES)
        commits = TypeAdapter(list[Commit]).validate_json(body.read(), extra="ignore")
        await run_in_threadpool(save_commits, store, commits)
        return JSONResponse({"unsettled": await run_in_threadpool(unsettled_commits, store)})
    except (ValidationError, OverflowError, ClientDisconnect):
        return refusal(
            HTTPStatus.BAD_REQUEST, "The body is no list of commits, as `roofwatch ingest` sends it."
        )
    except (UnusableInput, StoreError) as error:
        return refusal_for(error)


async def _push(request: Request, after_push: Callable[[str], None] | None) -> JSONResponse:
    try:
        name, overrides, time_unit, duplicates = _parameters(request)
        with tempfile.TemporaryFile() as body:
            await _receive(request, body, limits.UPLOAD_BYTES)
            before = await run_in_threadpool(_open_before)
            intake = await run_in_threadpool(
                take_in,
                live_workspace().store,
                Unpacker().sources(name, body),
                overrides,
                time_unit,
                hold=held_by(duplicates),
            )
    except (UnusableInput, StoreError, OSError) as error:
        return refusal_for(error)
    except ClientDisconnect:
        return refusal(HTTPStatus.BAD_REQUEST, "The body was cut off, and nothing was stored.")
    if intake.held and not intake.read:
        return JSONResponse(intake_json(intake) | {"verdict": None, "findings": []})
    if not intake.read:
        is_over = any(skipped.cause == "limit" for skipped in intake.skipped)
        status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE if is_over else HTTPStatus.UNPROCESSABLE_ENTITY
        reason = intake.skipped[0].reason if intake.skipped else "The archive is empty."
        return JSONResponse(intake_json(intake) | {"error": reason}, status)
    link = page_address("", {"log": _linked_ids(intake)}, str(request.base_url))
    analysis = await run_in_threadpool(_analysis, intake, before)
    if after_push:
        after_push(str(request.base_url))
    return JSONResponse(intake_json(intake) | analysis | {"link": link})


def _linked_ids(intake: Intake) -> tuple[str, ...]:
    return tuple(intake.log_ids[:MOST_LOGS_LINKED])


def _parameters(request: Request) -> tuple[str, Edit, Any, Any]:
    check_parameters(request, PARAMETERS)
    given = dict(request.query_params)
    name = given.pop("name", "") or PUSHED
    time_unit, duplicates = _choice(given, "time_unit", TimeUnit), _choice(given, "duplicates", Duplicates)
    return name, Edit.typed(**given), time_unit, duplicates


def _choice(given: dict[str, str], parameter: str, choices: object) -> str | None:
    if (value := given.pop(parameter, "") or None) not in (None, *get_args(choices)):
        raise UnusableInput(f"{parameter} must be one of {', '.join(get_args(choices))}.")
    return value


async def _receive(request: Request, body: IO[bytes], most_bytes: int) -> None:
    def check(size_bytes: int) -> None:
        if size_bytes > most_bytes:
            raise OverLimit(
                f"The body is over {most_bytes / limits.MIB:g} MiB. Send it gzipped, or split it."
            )

    check(int(request.headers.get("content-length", 0)))
    async for piece in request.stream():
        body.write(piece)
        check(body.tell())
    body.seek(0)


def _open_before() -> set[str] | None:
    """The keys of the steps and alerts that need attention. None while the server catches up with its store."""
    workspace = live_workspace()
    if not workspace.store.exists():
        return set()
    with suppress(StoreBusy):  # what it held a moment ago will do
        keep_up(READER_WAIT_S)
    if workspace.pending or workspace.revision is None:
        return None
    history = history_of(Timeline(workspace, Selection()), SEARCH_BEFORE_STORING_S)
    return None if history.pending else {event.mark.key for event in history.events if event.needs_attention}


def _analysis(intake: Intake, before: set[str] | None) -> dict[str, Any]:
    """Gives null for what cannot be had now: the log is stored, and the client must hear so."""
    workspace, analysis = live_workspace(), dict[str, Any].fromkeys(("verdict", "findings", *CAUSED_KEYS))
    try:
        workspace.refresh(only=intake.log_ids if before is None else None)
        measured = StoredMeasurements(workspace, Selection(log=tuple(intake.log_ids)))
        diagnosis = Diagnosis(measured, skipped=intake.skipped, most_setups=MOST_SETUPS_DIAGNOSED)
        analysis["verdict"] = asdict(diagnosis.verdict)
        analysis["findings"] = [
            FindingResult.model_validate(one).model_dump(exclude_unset=True) for one in diagnosis.findings
        ]
        if before is not None:
            analysis |= caused(before, history_of(Timeline(workspace, Selection())), set(intake.log_ids))
            is_large = intake.added["runs"] >= RUNS_WORTH_PREPARING
            prepare_pages(workspace, Selection(log=_linked_ids(intake)) if is_large else None)
    except StoreError as error:
        logging.getLogger("roofwatch").warning("%s", error)
    return analysis
