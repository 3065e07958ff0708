"""Events in bulk, nodes for publishers, status and health."""

from litestar import get, post

from feedloom.api.inputs import AnyRequest, Site, read_bytes
from feedloom.schemas.fields import EVENTS_REQUEST_BYTES
from feedloom.schemas.views import Accepted, Health, NodeLease, Status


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


@get("/v1/status", summary="Report the lag and the main settings")
async def status(site: Site) -> Status:
    return await site.status()


@get("/healthz", summary="Answer while the process runs")
async def healthz() -> Health:
    return Health()


@get("/readyz", summary="Answer while the store does")
async def readyz(site: Site) -> Health:
    await site.check_ready()
    return Health()


ROUTES = (publish_events, lease_node, status, healthz, readyz)
