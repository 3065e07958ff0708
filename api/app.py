"""The ASGI application."""

from functools import cache
from typing import Any

from litestar import Litestar, get
from litestar.config.cors import CORSConfig
from litestar.di import Provide
from litestar.types import ASGIApp

from feedloom.api.access.gate import Access, Gate
from feedloom.api.access.suspensions import refuse_suspended_writer
from feedloom.api.middleware.caching import private_by_default
from feedloom.api.middleware.direct_routes import DirectRoutes
from feedloom.api.middleware.head_requests import answer_head_as_get
from feedloom.api.middleware.shedding import Shedding
from feedloom.api.openapi.document import build_document
from feedloom.api.problems import problem_response
from feedloom.api.routes import pages
from feedloom.api.routes.inputs import AnyRequest, route_on_raw_path
from feedloom.api.routes.listing import API_ROUTES
from feedloom.api.services import Services
from feedloom.schemas.fields import REQUEST_BYTES

_document = cache(build_document)


@get("/openapi.json", access=Access.ANYONE)
async def openapi_json() -> dict[str, Any]:
    return _document()


def build_app(services: Services, gate: Gate | None = None) -> ASGIApp:
    gate = gate or Gate(services.settings, services.clock)

    async def guard(request: AnyRequest) -> None:
        await gate.guard(request)
        await refuse_suspended_writer(request, services.user_actions)

    framework = Litestar(
        [*API_ROUTES, *pages.ROUTES, openapi_json],
        dependencies={"services": Provide(lambda: services, sync_to_thread=False)},
        before_request=guard,
        cors_config=_cors(gate.origins.allowed),
        exception_handlers={Exception: problem_response},
        request_max_body_size=REQUEST_BYTES,
        logging_config=None,
        openapi_config=None,
    )
    app: ASGIApp = DirectRoutes(private_by_default(route_on_raw_path(framework)), framework, services, guard)
    app = Shedding(app, services.settings, services.metrics, cors=bool(gate.origins.allowed))
    return answer_head_as_get(app)


def _cors(origins: list[str]) -> CORSConfig | None:
    sent = ["Authorization", "Content-Type", "Idempotency-Key", "If-None-Match", "Last-Event-ID"]
    return CORSConfig(origins, allow_headers=sent, expose_headers=["ETag", "Retry-After"]) if origins else None
