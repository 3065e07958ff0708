import pytest

from feedloom.schemas.settings import Settings
from tests.support.events import unique
from tests.support.sites import fresh_namespace, working_site

THRESHOLD = 3


@pytest.fixture(scope="session")
async def embedded_api(tmp_path_factory):
    settings = Settings(data_dir=str(tmp_path_factory.mktemp("site")), celebrity_threshold=THRESHOLD)
    async with working_site(settings, None) as api:
        yield api


@pytest.fixture(scope="session")
async def cluster_api(servers, tmp_path_factory):
    async with (
        fresh_namespace(servers, celebrity_threshold=THRESHOLD) as settings,
        working_site(settings, tmp_path_factory.mktemp("worker") / "log") as api,
    ):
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
    async with working_site(
        Settings(data_dir=str(tmp_path_factory.mktemp("site")), celebrity_threshold=THRESHOLD), None
    ) as api:
        yield api


@pytest.fixture(scope="module")
async def own_cluster_api(servers, tmp_path_factory):
    async with (
        fresh_namespace(servers, celebrity_threshold=THRESHOLD) as settings,
        working_site(settings, tmp_path_factory.mktemp("worker") / "log") as api,
    ):
        yield api


@pytest.fixture(params=["embedded", "cluster"])
def own_api(request):
    """A site that only this module's tests share, for those that look at all of it or damage it."""
    return request.getfixturevalue(f"own_{request.param}_api")
