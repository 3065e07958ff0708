import pytest

from tests.support.events import unique
from tests.support.sites import new_site

THRESHOLD = 3


@pytest.fixture(scope="session")
async def embedded_api(tmp_path_factory):
    async with new_site(tmp_path_factory, celebrity_threshold=THRESHOLD) as api:
        yield api


@pytest.fixture(scope="session")
async def cluster_api(servers, tmp_path_factory):
    async with new_site(tmp_path_factory, servers, celebrity_threshold=THRESHOLD) as api:
        yield api


@pytest.fixture(params=["embedded", "cluster"])
def api(request):
    return request.getfixturevalue(f"{request.param}_api")


@pytest.fixture
def ann():
    return unique("ann")


@pytest.fixture
def bob():
    return unique("bob")


@pytest.fixture
def cy():
    return unique("cy")


@pytest.fixture(scope="module")
async def own_embedded_api(tmp_path_factory):
    async with new_site(tmp_path_factory, celebrity_threshold=THRESHOLD) as api:
        yield api


@pytest.fixture(scope="module")
async def own_cluster_api(servers, tmp_path_factory):
    async with new_site(tmp_path_factory, servers, celebrity_threshold=THRESHOLD) as api:
        yield api


@pytest.fixture(params=["embedded", "cluster"])
def own_api(request):
    """A site that only this module's tests share, for those that look at all of it or damage it."""
    return request.getfixturevalue(f"own_{request.param}_api")
