"""Every failure as an RFC 9457 problem document."""

import logging
from http import HTTPStatus

import msgspec
from litestar import Response
from litestar.exceptions import HTTPException, ValidationException
from litestar.types import Send

from feedloom.api.routes.inputs import AnyRequest
from feedloom_client.errors import ERRORS_BY_STATUS, SetupError
from feedloom_client.views import Problem

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_NO_STORE = (b"cache-control", b"private, no-store")


def problem_response(request: AnyRequest, error: Exception) -> Response[bytes]:
    status, detail = _describe(request, error)
    headers = getattr(error, "headers", None)
    if status in (429, 503):
        headers = {"Retry-After": str(getattr(error, "retry_seconds", None) or 1)}
    elif status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    elif status == 408:
        headers = {"Connection": "close"}
    body = msgspec.json.encode(Problem(HTTPStatus(status).phrase, status, detail))
    return Response(body, status_code=status, media_type=MEDIA_TYPE, headers=headers)


async def send_unavailable(send: Send, detail: str, *headers: tuple[bytes, bytes]) -> None:
    """A 503 without the framework, which an overloaded process cannot afford."""
    await send_json(
        send, 503, Problem("Service Unavailable", 503, detail), MEDIA_TYPE, (b"retry-after", b"1"), *headers
    )


async def send_json(send: Send, status: int, content: object, media_type: str, *more: tuple[bytes, bytes]) -> None:
    body = msgspec.json.encode(content)
    headers = [(b"content-type", media_type.encode()), (b"content-length", b"%d" % len(body)), _NO_STORE, *more]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body, "more_body": False})


def _describe(request: AnyRequest, error: Exception) -> tuple[int, str]:
    for status, kind in ERRORS_BY_STATUS.items():
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, SetupError):
        return 503, str(error)
    if isinstance(error, ValidationException):
        causes = [f"{cause['key']}: {cause['message']}" for cause in error.extra or () if isinstance(cause, dict)]
        return 422, "; ".join(causes) or error.detail
    if isinstance(error, HTTPException) and error.status_code < 500:
        return error.status_code, error.detail
    logger.error("%s %r failed", request.method, request.scope["path"], exc_info=error)
    return 500, "Feedloom failed unexpectedly. Its log has the cause"
