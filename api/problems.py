"""Every failure as an RFC 9457 problem document."""

import logging
from http import HTTPStatus

import msgspec
from litestar import Response
from litestar.exceptions import HTTPException, ValidationException

from feedloom.api.inputs import AnyRequest
from feedloom.schemas.errors import ERRORS_BY_STATUS, SetupError
from feedloom.schemas.views import Problem

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


def problem_response(request: AnyRequest, error: Exception) -> Response[bytes]:
    status, detail = _describe(request, error)
    headers = getattr(error, "headers", None)
    if status in (429, 503):
        headers = {"Retry-After": str(getattr(error, "retry_seconds", None) or 1)}
    elif status == 401:
        headers = {"WWW-Authenticate": "Bearer"}
    body = msgspec.json.encode(Problem(HTTPStatus(status).phrase, status, detail))
    return Response(body, status_code=status, media_type=MEDIA_TYPE, headers=headers)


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
