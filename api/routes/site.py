"""Events in bulk, nodes for publishers, status, metrics and health."""

from litestar import get, post

from feedloom.api.access.gate import Access
from feedloom.api.routes.inputs import AnyRequest, Injected, Limit, read_bytes
from feedloom.runtime.metrics import MEDIA_TYPE
from feedloom.schemas.fields import EVENTS_REQUEST_BYTES
from feedloom_client.views import Accepted, Health, ListedUser, NodeLease, Page, Status


@post(
    "/v1/events",
    status_code=202,
    summary="Publish events, one a line",
    request_max_body_size=EVENTS_REQUEST_BYTES,
    opt={"body": str},
)
async def publish_events(services: Injected, request: AnyRequest) -> Accepted:
    return Accepted(await services.committer.publish_lines(await read_bytes(request)))


@post("/v1/nodes", summary="Lease a node to mint post ids on for a minute")
async def lease_node(services: Injected) -> NodeLease:
    return await services.minter.lend()


@get("/v1/status", summary="Report the lag and the main settings", access=Access.MONITOR)
async def status(services: Injected) -> Status:
    return await services.status()


@get("/metrics", summary="Report metrics to Prometheus", access=Access.MONITOR, media_type=MEDIA_TYPE)
async def metrics(services: Injected) -> str:
    return (await services.render_metrics()).decode()


@get("/v1/recent-authors", summary="List some users who have posted lately, to try things with")
async def recent_authors(services: Injected, limit: Limit = 20) -> Page[ListedUser]:
    return await services.people.living(services.recent_changes.recent_authors(limit))


@get("/healthz", summary="Answer while the process runs", access=Access.ANYONE)
async def healthz() -> Health:
    return Health()


@get("/readyz", summary="Answer while the store does", access=Access.ANYONE)
async def readyz(services: Injected) -> Health:
    await services.check_ready()
    return Health()


ROUTES = (publish_events, lease_node, status, metrics, recent_authors, healthz, readyz)
