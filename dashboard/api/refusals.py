"""Why a request is refused, as a status and a message in JSON."""

from collections.abc import Collection
from http import HTTPStatus

from starlette.requests import Request
from starlette.responses import JSONResponse

from ingest.errors import OverLimit, StoreBusy, StoreError, UnusableInput


def refusal(status: HTTPStatus, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


def refusal_for(error: UnusableInput | StoreError | OSError) -> JSONResponse:
    if isinstance(error, OverLimit):
        return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error))
    if isinstance(error, UnusableInput):
        return refusal(HTTPStatus.BAD_REQUEST, str(error))
    if isinstance(error, StoreBusy):
        return refusal(HTTPStatus.SERVICE_UNAVAILABLE, str(error), {"Retry-After": "5"})
    return refusal(HTTPStatus.INSUFFICIENT_STORAGE, str(error))


def check_parameters(request: Request, known: Collection[str]) -> None:
    if unknown := request.query_params.keys() - known:
        raise UnusableInput(f"Unknown parameter {min(unknown)!r}. The parameters are {', '.join(known)}.")
