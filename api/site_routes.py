"""Events in bulk, nodes for publishers, status, metrics and health."""

from litestar import get, post

from feedloom.api.access.gate import Access
from feedloom.api.inputs import AnyRequest, Limit, Site, read_bytes
from feedloom.schemas.fields import EVENTS_REQUEST_BYTES
from feedloom.schemas.views import Accepted, Health, ListedUser, NodeLease, Page, Status
from feedloom.storage.meter import MEDIA_TYPE


@post(
    "/v1/events",
    status_code=202,
    summary="Publish events, one a line",
    request_max_body_size=EVENTS_REQUEST_BYTES,
    opt={"body": str},
)
async def publish_events(site: Site, request: AnyRequest) -> Accepted:
    return Accepted(await site.committer.publish_lines(await read_bytes(request)))


@post("/v1/nodes", summary="Lease a node to mint post ids on for a minute")
async def lease_node(site: Site) -> NodeLease:
    return await site.minter.lend()


@get("/v1/status", summary="Report the lag and the main settings", access=Access.MONITOR)
async def status(site: Site) -> Status:
    return await site.status()


@get("/metrics", summary="Report metrics to Prometheus", access=Access.MONITOR, media_type=MEDIA_TYPE)
async def metrics(site: Site) -> str:
    return (await site.metrics()).decode()


@get("/v1/recent-authors", summary="List some users who have posted lately, to try things with")
async def recent_authors(site: Site, limit: Limit = 20) -> Page[ListedUser]:
    return await site.people.living(site.notices.recent_authors(limit))


@get("/healthz", summary="Answer while the process runs", access=Access.ANYONE)
async def healthz() -> Health:
    return Health()


@get("/readyz", summary="Answer while the store does", access=Access.ANYONE)
async def readyz(site: Site) -> Health:
    await site.check_ready()
    return Health()


ROUTES = (publish_events, lease_node, status, metrics, recent_authors, healthz, readyz)
