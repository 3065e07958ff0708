"""The two small applications for health checks: of a worker, and of a process that waits for its servers."""

from collections.abc import Awaitable, Callable

from litestar import Litestar, get
from litestar.types import ASGIApp, Receive, Scope, Send

from feedloom.api.access.gate import Access, Gate
from feedloom.api.middleware.head_requests import answer_head_as_get
from feedloom.api.problems import problem_response, send_json, send_unavailable
from feedloom.runtime.metrics import MEDIA_TYPE
from feedloom.schemas.settings import Settings
from feedloom.schemas.times import system_clock
from feedloom_client.views import Health


def worker_app(
    settings: Settings,
    check_health: Callable[[], object],
    check_ready: Callable[[], Awaitable[object]],
    render_metrics: Callable[[], Awaitable[bytes]],
) -> ASGIApp:
    @get("/healthz", access=Access.ANYONE)
    async def healthz() -> Health:
        check_health()
        return Health()

    @get("/readyz", access=Access.ANYONE)
    async def readyz() -> Health:
        await check_ready()
        return Health()

    @get("/metrics", access=Access.MONITOR, media_type=MEDIA_TYPE)
    async def metrics() -> bytes:
        return await render_metrics()

    app = Litestar(
        [healthz, readyz, metrics],
        before_request=Gate(settings, system_clock).guard,
        exception_handlers={Exception: problem_response},
        logging_config=None,
        openapi_config=None,
    )
    return answer_head_as_get(app)


async def waiting_app(scope: Scope, _: Receive, send: Send) -> None:
    """Healthy, since a restart would not help."""
    if scope["raw_path"] == b"/healthz":
        await send_json(send, 200, Health(), "application/json")
    else:
        await send_unavailable(send, "this process is waiting for its servers. Its log says which")
